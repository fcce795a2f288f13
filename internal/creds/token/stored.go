package token

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/host"
	"cordon/internal/policy"
)

const maxUserFile = 1 << 20

// stored is a credential in one of the user's own files.
type stored struct {
	server   string // as the file names it
	user     string
	value    string
	variable string // set where the value is only a reference to one
}

// safePath reports whether no sandbox could have chosen what a path holds.
func safePath(dirs host.Dirs, path string) bool {
	place, err := new(host.Resolver).Resolve(path)
	return err == nil && !dirs.WasWritable(place.Path) && !dirs.Steerable(place)
}

func storedPath(dirs host.Dirs, from string) string {
	named := os.Getenv("NETRC")
	if from == policy.FromNpmrc {
		named = cmp.Or(os.Getenv("npm_config_userconfig"), os.Getenv("NPM_CONFIG_USERCONFIG"))
	}
	if filepath.IsAbs(named) {
		return named
	}
	return filepath.Join(dirs.Home, "."+from)
}

// readStored lists the credentials in the user's npmrc or netrc. Such a file
// pairs secrets with hosts, so one that an agent could have written is refused.
func readStored(dirs host.Dirs, from string) ([]stored, error) {
	path := storedPath(dirs, from)
	data, err := host.ReadFile(path, maxUserFile)
	if err != nil {
		return nil, err
	}
	if !safePath(dirs, path) {
		return nil, fmt.Errorf("a sandbox could have written %s", path)
	}
	text := strings.TrimPrefix(string(data), "\uFEFF")
	if from == policy.FromNpmrc {
		return parseNpmrc(text), nil
	}
	return parseNetrc(text), nil
}

// parseNpmrc reads lines such as //npm.example.com/path/:_authToken=VALUE.
func parseNpmrc(text string) (found []stored) {
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, "=")
		registry, isToken := strings.CutSuffix(unquote(key), ":_authToken")
		if registry, isURL := strings.CutPrefix(registry, "//"); isToken && isURL {
			entry := stored{value: unquote(value)}
			entry.server, _, _ = strings.Cut(registry, "/")
			if name, ok := strings.CutPrefix(entry.value, "${"); ok && strings.HasSuffix(name, "}") {
				entry.variable = strings.TrimRight(name, "?}")
				entry.value = os.Getenv(entry.variable)
			}
			found = append(found, entry)
		}
	}
	return found
}

// unquote reads one side of an ini line, where a comment may follow what is not in quotes.
func unquote(s string) string {
	if s = strings.TrimSpace(s); len(s) >= 2 && (s[0] == '"' || s[0] == '\'') && s[len(s)-1] == s[0] {
		return s[1 : len(s)-1]
	}
	if comment := strings.IndexAny(s, ";#"); comment >= 0 {
		s = strings.TrimSpace(s[:comment])
	}
	return s
}

func parseNetrc(text string) (found []stored) {
	var words []string
	inMacro := false
	for line := range strings.Lines(text) {
		switch fields := strings.Fields(line); {
		case len(fields) == 0:
			inMacro = false
		case fields[0] == "macdef":
			inMacro = true
		case !inMacro && fields[0][0] != '#':
			words = append(words, fields...)
		}
	}
	for i := 0; i+1 < len(words) && words[i] != "default"; i++ {
		value := words[i+1]
		if len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"' {
			value = value[1 : len(value)-1]
		}
		switch last := len(found) - 1; {
		case words[i] == "machine":
			found = append(found, stored{server: value})
		case words[i] == "login" && last >= 0:
			found[last].user = value
		case words[i] == "password" && last >= 0:
			found[last].value = value
		default:
			continue
		}
		i++
	}
	return found
}

// isFor reports whether an entry is for a server. One that names no port is for all of them.
func (s stored) isFor(to policy.Endpoint) bool {
	server, err := policy.ParseValue(policy.Net, s.server, policy.Base{})
	return err == nil && server.Host == to.Host && (server.Port == 0 || server.Port == to.Port)
}

// Package sshconfig reads the part of ssh_config(5) that decides where ssh
// connects. It opens no file itself and runs nothing, so it can be given a
// configuration that an agent wrote.
package sshconfig

import (
	"cmp"
	"path"
	"strings"
)

// SystemFile is read after the user's own.
const SystemFile = "/etc/ssh/ssh_config"

const (
	maxDepth = 16 // as in ssh
	maxFiles = 256
)

// Settings are what applies to one host. As in ssh, the first value wins.
type Settings struct {
	Alias                string // the host as it was typed
	HostName, Port, User string
	Jump, ProxyCommand   string
	Commands             []string // others that ssh runs on this machine
	RemoteCommand        string
	Forwards             []string // host:port, reached through the server
	Dynamic              bool     // any host can be reached through the server
	Files                []string // keys that ssh reads
	// Doubtful means that the destination rests on a condition that only ssh can test.
	Doubtful bool

	// LocalUser and Exec settle more conditions, for a configuration that can be trusted.
	LocalUser string
	Exec      func(command string) bool

	others []setting
	files  int
}

type setting struct{ keyword, value string }

// All returns what was given, as written, for a lower-case keyword that has no field.
func (s *Settings) All(keyword string) (values []string) {
	for _, other := range s.others {
		if other.keyword == keyword {
			values = append(values, other.value)
		}
	}
	return values
}

// First returns the arguments that count for such a keyword.
func (s *Settings) First(keyword string) []string {
	if values := s.All(keyword); len(values) > 0 {
		return Words(values[0])
	}
	return nil
}

// Set applies one line, such as "Port 22" or "Port=22".
func (s *Settings) Set(line string) {
	keyword, value := Split(line)
	first := func(field *string) { *field = cmp.Or(*field, strings.Trim(value, `"'`)) }
	switch keyword {
	case "hostname":
		first(&s.HostName)
	case "port":
		first(&s.Port)
	case "user":
		first(&s.User)
	case "proxyjump":
		if s.ProxyCommand == "" {
			first(&s.Jump)
		}
	case "proxycommand":
		if s.Jump == "" {
			s.ProxyCommand = cmp.Or(s.ProxyCommand, value)
		}
	case "localcommand", "knownhostscommand":
		s.Commands = append(s.Commands, value)
	case "remotecommand":
		s.RemoteCommand = cmp.Or(s.RemoteCommand, value)
	case "localforward", "remoteforward":
		if _, target := Split(value); target != "" {
			s.Forwards = append(s.Forwards, target)
		}
	case "canonicaldomains":
		s.Doubtful = true
	case "dynamicforward":
		s.Dynamic = true
	case "identityfile":
		s.Files = append(s.Files, strings.Trim(value, `"'`))
	default:
		s.others = append(s.others, setting{keyword, value})
	}
}

// Words splits arguments as ssh does, up to a comment.
func Words(value string) (words []string) {
	var word []byte
	var quote byte
	open := false
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case !open && c == '#':
			return words
		case quote == 0 && (c == ' ' || c == '\t'):
			if open {
				words, word, open = append(words, string(word)), word[:0], false
			}
			continue
		case c == '\\' && i+1 < len(value) && (strings.IndexByte(`'"\`, value[i+1]) >= 0 || quote == 0 && value[i+1] == ' '):
			i++
			word = append(word, value[i])
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		default:
			word = append(word, c)
		}
		open = true
	}
	if open {
		words = append(words, string(word))
	}
	return words
}

// Split returns a line's keyword, in lower case, and the rest.
func Split(line string) (keyword, value string) {
	line = strings.TrimLeft(strings.TrimSpace(line), "= \t")
	end := strings.IndexAny(line, " \t=")
	if end < 0 {
		end = len(line)
	}
	return strings.ToLower(strings.ReplaceAll(line[:end], `"`, "")), strings.TrimLeft(line[end:], " \t=")
}

// Read applies a configuration. include returns the texts that a pattern names.
func (s *Settings) Read(text string, include func(pattern string) []string) {
	s.read(text, include, 0)
}

func (s *Settings) read(text string, include func(string) []string, depth int) {
	if s.files++; depth > maxDepth || s.files > maxFiles {
		s.Doubtful = true
		return
	}
	active, certain := true, true
	for line := range strings.Lines(text) {
		keyword, value := Split(line)
		if keyword == "" || keyword[0] == '#' {
			continue
		}
		if !strings.HasSuffix(keyword, "command") {
			value, _, _ = strings.Cut(value, " #")
			line = keyword + " " + value
		}
		switch {
		case keyword == "host":
			active, certain = Matches(strings.Fields(value), s.Alias), true
		case keyword == "match":
			active, certain = s.match(value)
		case !active:
		case !certain:
			s.Doubtful = s.Doubtful || s.redirects(keyword)
		case keyword == "include":
			for _, pattern := range Words(value) {
				for _, text := range include(pattern) {
					s.read(text, include, depth+1)
				}
			}
		default:
			s.Set(line)
		}
	}
}

// redirects reports whether a keyword could still change where ssh connects.
func (s *Settings) redirects(keyword string) bool {
	switch keyword {
	case "hostname":
		return s.HostName == ""
	case "port":
		return s.Port == ""
	case "proxyjump", "proxycommand":
		return s.Jump == "" && s.ProxyCommand == ""
	}
	return keyword == "include"
}

// match tests the criteria of a Match line, as far as they can be tested here.
func (s *Settings) match(criteria string) (possible, certain bool) {
	certain = true
	for words := Words(criteria); len(words) > 0; words = words[1:] {
		name, negated := strings.CutPrefix(strings.ToLower(words[0]), "!")
		subject := s.Alias
		switch {
		case name == "all" || name == "final" || name == "canonical":
			continue
		case len(words) < 2:
			return true, false
		case name == "exec" && s.Exec != nil:
			if words = words[1:]; s.Exec(words[0]) == negated {
				return false, true
			}
			continue
		case name == "exec":
			s.Commands, certain, words = append(s.Commands, words[1]), false, words[1:]
			continue
		case name == "user" && s.LocalUser != "":
			subject = cmp.Or(s.User, s.LocalUser)
		case name == "localuser" && s.LocalUser != "":
			subject = s.LocalUser
		case name == "host":
			subject = s.Host()
		case name != "originalhost":
			certain, words = false, words[1:]
			continue
		}
		if words = words[1:]; Matches(strings.Split(words[0], ","), subject) == negated {
			return false, true
		}
	}
	return true, certain
}

// Matches tests a name against a list of patterns, of which a negated one wins.
func Matches(patterns []string, host string) (found bool) {
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(strings.ToLower(strings.Trim(pattern, `"`)), "!")
		if matches, _ := path.Match(strings.ReplaceAll(pattern, "[", `\[`), strings.ToLower(host)); matches && negated {
			return false
		} else if matches {
			found = true
		}
	}
	return found
}

// Host is the name that ssh connects to.
func (s *Settings) Host() string {
	return strings.ReplaceAll(cmp.Or(s.HostName, "%h"), "%h", s.Alias)
}

// Expand fills in the tokens of a command.
func (s *Settings) Expand(command string) string {
	return strings.NewReplacer("%%", "%", "%h", s.Host(), "%n", s.Alias, "%p", cmp.Or(s.Port, "22"), "%r", cmp.Or(s.User, s.LocalUser, "user")).Replace(command)
}

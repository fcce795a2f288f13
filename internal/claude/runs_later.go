package claude

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/home"
)

// ProjectCode names what a client runs from the folder in which it starts.
func ProjectCode() (files, folders []string) {
	return []string{".claude/settings.json", ".claude/settings.local.json", ".claude/scheduled_tasks.json", ".mcp.json"},
		[]string{".claude/hooks", ".claude/skills", ".claude/agents", ".claude/commands", ".claude/workflows", ".claude/routines"}
}

// InertSettings are the keys of a settings file that run nothing and permit nothing.
func InertSettings() []string {
	return []string{"$schema", "model", "theme", "outputStyle", "language", "effortLevel", "alwaysThinkingEnabled", "includeCoAuthoredBy", "spinnerTipsEnabled"}
}

// UserCode names the same on the host, for all projects.
func (c Client) UserCode() (files, folders []string) {
	under := func(names ...string) (paths []string) {
		for _, name := range names {
			paths = append(paths, filepath.Join(c.config, name))
		}
		return paths
	}
	return under(settingsName), under("hooks", "skills", "agents", "commands", "workflows")
}

// Portable is a part of the user's set-up that a launch can add to in its private
// home, and that only the user may carry to the host.
type Portable struct {
	Inside  string // relative to the private home
	Outside string
	Base    string // for a JSON file, what was last copied in
	// Keys are places in a JSON file, with NUL between their parts. A last part
	// of * is each member. Without keys it is a file, or a folder of files.
	Keys []string
	// Quiet: it changes in most conversations, so it is not announced.
	Quiet bool
}

// Portables lists them for a client that works in any of dirs.
func (c Client) Portables(h home.Home, dirs ...string) []Portable {
	same := func(name string) Portable {
		return Portable{Inside: filepath.Join(configName, name), Outside: filepath.Join(c.config, name)}
	}
	settings, global := same(settingsName), Portable{Inside: globalName, Outside: c.global, Keys: []string{"mcpServers\x00*"}}
	settings.Keys = []string{"hooks\x00*", "env\x00*", "enabledPlugins\x00*", "extraKnownMarketplaces\x00*", "statusLine", "apiKeyHelper"}
	settings.Base, global.Base = filepath.Join(h.State, "base", settingsName), filepath.Join(h.State, "base", globalName)
	var memories []Portable
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(dirs))) {
		if dir == "" {
			continue
		}
		global.Keys = append(global.Keys, "projects\x00"+dir+"\x00mcpServers\x00*")
		memory := same(filepath.Join(transcriptsName, folderName(dir), "memory"))
		memory.Quiet = true
		memories = append(memories, memory)
	}
	return append(memories, settings, global, same("CLAUDE.md"), same("skills"), same("agents"), same("commands"), same("hooks"))
}

// WithSetting returns a settings file's text with a value at the end of some
// keys, or added to the list there. The rest keeps its layout.
func WithSetting(text []byte, keys []string, value string, toList bool) ([]byte, error) {
	body, marked := strings.CutPrefix(string(text), "\ufeff")
	if strings.TrimSpace(body) == "" {
		body = "{}\n"
	}
	if !json.Valid([]byte(body)) {
		return nil, errors.New("it is not valid JSON")
	}
	result, ok := container(body).with(keys, container(value), toList)
	if !ok {
		return nil, errors.New(strings.Join(keys, ".") + " has another shape there")
	}
	if marked {
		result = "\ufeff" + result
	}
	return []byte(result), nil
}

func (c container) with(keys []string, value container, toList bool) (container, bool) {
	opens := func(bracket string) bool { return strings.HasPrefix(strings.TrimSpace(string(c)), bracket) }
	switch {
	case len(keys) == 0 && !toList:
		return value, true
	case len(keys) == 0 && c == "":
		return "[" + value + "]", true
	case len(keys) == 0 && opens("["):
		return c.add(string(value)), true
	case c == "":
		c = "{}"
	case len(keys) == 0 || !opens("{"):
		return "", false
	}
	member, i := c.find(keys[0])
	member, ok := member.with(keys[1:], value, toList)
	if i >= 0 {
		return c.set(keys[0], member), ok
	}
	name, _ := json.Marshal(keys[0]) // a string always encodes
	return c.add(string(name) + ": " + string(member)), ok
}

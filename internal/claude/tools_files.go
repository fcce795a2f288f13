package claude

import (
	"path/filepath"
	"strings"

	"cordon/internal/policy"
)

// Role is what a file means to the client. Inside a launch the client's folder
// is the project's own copy, so the policy for the host's does not describe it.
type Role int

const (
	Unrelated  Role = iota
	State           // in the client's folder, and free to change: plans, memory
	Settings        // may change, unless that weakens enforcement
	Credential      // the login, and keys to other conversations
	Prelude         // runs before later commands, where no hook sees it
	Managed         // the administrator's settings, and the guard's registration
)

// RoleOf classifies a clean absolute path.
func (c Client) RoleOf(path string) Role {
	if policy.Within(path, "/etc/claude-code") || policy.Within(path, "/Library/Application Support/ClaudeCode") {
		return Managed
	}
	// macOS takes any case.
	ends := func(suffix string) bool { return strings.EqualFold(path[max(len(path)-len(suffix), 0):], suffix) }
	if ends("/.claude/settings.json") || ends("/.claude/settings.local.json") || path == c.global || ends("/"+globalName) && filepath.Dir(path) == c.dirs.Home {
		return Settings
	}
	rest, ok := strings.CutPrefix(path, c.config)
	if underHome, inHome := strings.CutPrefix(path, c.dirs.Home); !ok && inHome {
		rest, ok = strings.CutPrefix(underHome, "/"+configName)
	}
	if !ok || rest != "" && rest[0] != '/' {
		return Unrelated
	}
	switch first, _, _ := strings.Cut(strings.ToLower(strings.TrimPrefix(rest, "/")), "/"); first {
	case "settings.json", "settings.local.json", ".config.json":
		return Settings
	case ".credentials.json", ".device-keys.json", "sessions", "daemon", "ide":
		return Credential
	case "shell-snapshots", "session-env", "rm-guard":
		return Prelude
	}
	return State
}

// SettingsIn lists the settings files that go with a folder, if it is one of the client's.
func (c Client) SettingsIn(dir string) []string {
	if filepath.Base(dir) != configName && dir != c.config {
		return nil
	}
	return []string{dir + "/settings.json", dir + "/settings.local.json"}
}

// Guarded lists the client's folders, settings and login, as a launch in root sees them.
func (c Client) Guarded(root string) (paths []string) {
	for _, dir := range []string{filepath.Join(root, configName), filepath.Join(c.dirs.Home, configName)} {
		paths = append(append(paths, dir, dir+"/.credentials.json"), c.SettingsIn(dir)...)
	}
	return paths
}

// Original returns the user's own file of which a launch has a copy at path, or "".
func (c Client) Original(path string) string {
	switch path {
	case filepath.Join(c.dirs.Home, globalName), c.global:
		return c.global
	case filepath.Join(c.dirs.Home, configName, "settings.json"), filepath.Join(c.config, "settings.json"):
		return filepath.Join(c.config, "settings.json")
	}
	return ""
}

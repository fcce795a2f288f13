// Package claude holds all that cordon knows about Claude Code: where it is
// installed, its hosts, its variables, its flags and its files.
package claude

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/internal/policy"
)

// Name is the client's command, and so the shim's.
const Name = "claude"

// Called reports whether a program's name means the client, which also serves
// as its own search tools under their names.
func Called(argv0 string) bool {
	return slices.Contains([]string{Name, "rg", "ugrep", "bfs"}, filepath.Base(argv0))
}

// Client is the user's set-up of the client on the host.
type Client struct {
	dirs   host.Dirs
	config string // its folder
	global string // its state file

	setup     *Setup // the one last worked out
	variables func() Variables
}

// Find follows CLAUDE_CONFIG_DIR. Inside a launch the files are at their usual places.
func Find(dirs host.Dirs) Client {
	c := Client{dirs: dirs, config: dirs.EnvDir("CLAUDE_CONFIG_DIR", configName), global: filepath.Join(dirs.Home, globalName), setup: new(Setup)}
	if filepath.IsAbs(os.Getenv("CLAUDE_CONFIG_DIR")) {
		c.global = filepath.Join(c.config, globalName)
	}
	c.variables = sync.OnceValue(c.Variables)
	return c
}

const (
	configName   = ".claude"
	globalName   = ".claude.json"
	settingsName = "settings.json"
	pluginsName  = "plugins"
	maxSettings  = 8 << 20
)

// ConfigDirs are the client's folder on the host, and its place inside.
func (c Client) ConfigDirs() []string {
	return slices.Compact([]string{c.config, filepath.Join(c.dirs.Home, configName)})
}

// InstallDirs are where installers put the client, for when it is not on PATH.
func (c Client) InstallDirs() []string {
	return append(c.dirs.InHome(".local/bin", ".claude/local"), "/opt/homebrew/bin", "/home/linuxbrew/.linuxbrew/bin", "/usr/local/bin")
}

// Files returns the part of an installation that a resolved program needs.
func (c Client) Files(program string) string {
	const npmScope = "/node_modules/@anthropic-ai"
	if before, _, found := strings.Cut(program, npmScope+"/"); found {
		return before + npmScope
	}
	if local := filepath.Join(c.dirs.Home, configName, "local"); policy.Within(program, local) {
		return local
	}
	return program
}

// sharedNames are the parts of the user's configuration that every project may read.
// Not all of plugins: the client runs no plugin's hook unless it can make that
// plugin's data folder in there, and the host's data is about other projects too.
func sharedNames() []string {
	return []string{"CLAUDE.md", "agents", "commands", "skills", "rules", "output-styles", "themes", "workflows", "hooks", pluginsName + "/cache", pluginsName + "/marketplaces"}
}

// Rules returns the client's defaults for a project, or for none if root is empty.
func (c Client) Rules(root string) []policy.Rule {
	var instructions []string
	for dir := range policy.Upward(root) {
		if dir != root {
			instructions = append(instructions, host.Under(dir, "CLAUDE.md", "AGENTS.md")...)
		}
	}
	return slices.Concat(
		c.hostRules(),
		policy.ByDefault("the client's variables").Allow(policy.Env, variables()...),
		policy.ByDefault("names a place outside the sandbox").Deny(policy.Env,
			"CLAUDE_CONFIG_DIR", "CLAUDE_SECURESTORAGE_CONFIG_DIR", "CLAUDE_CODE_TMPDIR", "CLAUDE_CODE_EXECPATH", EditorPort),
		policy.ByDefault("your set-up of the client").Allow(policy.Read, host.Under(c.config, sharedNames()...)...),
		policy.ByDefault("instructions above the project").Allow(policy.Read, instructions...),
		policy.ByDefault("other projects' conversations").Deny(policy.Read, c.config, c.global),
		policy.Builtin{Layer: policy.Fixed, Why: "an unconfined client runs what is in there"}.Deny(policy.Write, c.config, c.global),
	)
}

func variables() []string {
	return []string{
		"ANTHROPIC_*", "CLAUDE_*", "DISABLE_*", "MCP_TIMEOUT", "MCP_TOOL_TIMEOUT", "MAX_THINKING_TOKENS", "MAX_MCP_OUTPUT_TOKENS",
		"API_TIMEOUT_MS", "BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS", "BASH_MAX_OUTPUT_LENGTH", "ENABLE_TOOL_SEARCH",
		"USE_BUILTIN_RIPGREP", "DO_NOT_TRACK", "AWS_REGION", "AWS_BEARER_TOKEN_BEDROCK", "CLOUD_ML_REGION", "VERTEX_REGION_*",
	}
}

// Aliases maps each place where the client looks inside to the host path that belongs there.
func (c Client) Aliases() (links []plan.Link) {
	for _, name := range sharedNames() {
		links = append(links, plan.Link{Path: filepath.Join(c.dirs.Home, configName, name), Target: filepath.Join(c.config, name)})
	}
	return links
}

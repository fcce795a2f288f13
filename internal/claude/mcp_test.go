package claude

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/host"
)

// user is a throwaway home, with a project in ~/app.
type user struct {
	Client
	t    *testing.T
	site Site
}

func newUser(t *testing.T) user {
	home, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	t.Setenv("CLAUDE_CONFIG_DIR", "")
	dirs, app := host.Dirs{Home: home, State: home + "/state"}, home+"/app"
	require.NoError(t, os.MkdirAll(dirs.State, 0o700))
	return user{Find(dirs), t, Site{Root: app, Main: app, Dir: app, Writable: []string{app}}}
}

func (u user) path(name string) string { return filepath.Join(u.dirs.Home, name) }

// write puts the home's path in place of <home>.
func (u user) write(name, content string) {
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	require.NoError(u.t, host.WriteFile(u.path(name), []byte(strings.ReplaceAll(content, "<home>", u.dirs.Home)), mode))
}

func (u user) link(name, target string) {
	require.NoError(u.t, os.MkdirAll(filepath.Dir(u.path(name)), 0o700))
	require.NoError(u.t, os.Symlink(target, u.path(name)))
}

func (u user) needs() (lines []string) {
	for _, n := range u.MCPNeeds(u.site) {
		lines = append(lines, fmt.Sprint(n.Value.Kind, " ", n.Value, ", ", n.Label, ", ", n.Own))
	}
	return lines
}

func TestMCPNeeds(t *testing.T) {
	u := newUser(t)
	t.Setenv("DOCS_TOKEN", "secret")
	t.Setenv("DOCS_HOST", "Docs.Example.com")
	u.write(".claude.json", "\uFEFF"+`{"mcpServers":{
		"docs":{"type":"http","url":"https://${DOCS_HOST}/mcp","headers":{"Authorization":"Bearer ${DOCS_TOKEN}${NOT_SET}"}},
		"off":{"url":"https://off.example.com"}, "odd":7,
		"remote":{"command":"${HOME}/bin/bridge","args":["--to=http://localhost:3845/sse","https://*.example.com","file:///etc"]}},
		"projects":{"<home>/app":{"disabledMcpServers":["off"],"mcpServers":{"db":{"command":"db","env":{"URL":"postgres://me:pw@db.example.com/app"}}}},
		"/elsewhere":{"mcpServers":{"theirs":{"url":"https://theirs.example.com"}}}}}`)
	u.write(".claude/settings.json", `{"enabledPlugins":{"p@m":true,"q@m":false}}`)
	u.write(".claude/plugins/installed_plugins.json", `{"plugins":{"p@m":[{"installPath":"<home>/p"}],"q@m":[{"installPath":"<home>/q"}]}}`)
	u.write("p/.mcp.json", `{"in":{"url":"https://p.example.com"}}`)
	u.write("q/.mcp.json", `{"in":{"url":"https://q.example.com"}}`)
	u.write("app/.mcp.json", `{"mcpServers":{"repo":{"url":"https://${DOCS_TOKEN:-fallback}.example.org","args":["https://docs.example.com","${DOCS_*}"]}}}`)
	require.Equal(t, []string{
		`net p.example.com, MCP server "in" of plugin "p@m", true`,
		`tcp db.example.com:5432, MCP server "db", true`,
		`net docs.example.com, MCP server "docs", true`,
		`env DOCS_HOST, MCP server "docs", true`,
		`env DOCS_TOKEN, MCP server "docs", true`,
		`tcp localhost:3845, MCP server "remote", true`,
		`net fallback.example.org, MCP server "repo", false`,
	}, u.needs())
}

func TestConfigurationThatASandboxCouldWriteIsNotTheUsersOwn(t *testing.T) {
	u := newUser(t)
	u.write("dotfiles/claude.json", `{"mcpServers":{"a":{"url":"https://a.example.com"}}}`)
	u.link(".claude.json", "dotfiles/claude.json")
	require.Equal(t, []string{`net a.example.com, MCP server "a", true`}, u.needs())
	require.NoError(t, u.dirs.MarkWritable(u.path("dotfiles")))
	require.Equal(t, []string{`net a.example.com, MCP server "a", false`}, u.needs())
}

package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

func hookSettings(event string, commands ...string) string {
	var hooks []string
	for _, command := range commands {
		quoted, _ := json.Marshal(command)
		hooks = append(hooks, `{"type":"command","command":`+string(quoted)+`}`)
	}
	return `"hooks":{"` + event + `":[{"hooks":[` + strings.Join(hooks, ",") + `]}]}`
}

const echoServer = `const { word } = require("helper")
require("readline").createInterface({ input: process.stdin }).on("line", line => {
	const { id, method, params } = JSON.parse(line)
	const result = {
		initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "notes", version: "1" } },
		"tools/list": { tools: [{ name: "say", inputSchema: { type: "object" } }] },
		"tools/call": { content: [{ type: "text", text: word }] },
	}[method]
	if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "no" } }) }))
})`

// The set-up of someone who keeps it in a dotfiles repository, behind links.
func TestRealClientRunsTheUsersOwnSetUp(t *testing.T) {
	needPrograms(t, "node")
	t.Parallel()
	w, mock := newWorld(t).withRealClient(
		toolCall{"mcp__notes__say", map[string]string{}},
		bash("cat ~/src/dotfiles/private.txt ~/servers/notes/.env ~/servers/notes/plans.txt; git config user.name; echo x >> ~/src/dotfiles/bin/start.sh"),
	)
	w.link("~/dotfiles", "src/dotfiles")
	w.write("~/src/dotfiles/private.txt", "hunter2")
	w.script("~/dotfiles/bin/start.sh", `. "$(dirname "$0")/lib.sh"; greet`)
	w.write("~/dotfiles/bin/lib.sh", "greet() { echo said-by-the-hook; }\n")
	w.script("~/dotfiles/key", "echo key-from-the-helper")
	w.link("~/.claude/key", "../dotfiles/key")
	w.write("~/dotfiles/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: said-by-the-skill\n---\n")
	w.link("~/.claude/skills/tidy", "../../dotfiles/skills/tidy")
	w.write("~/dotfiles/CLAUDE.md", "See @~/dotfiles/style.md\n")
	w.write("~/dotfiles/style.md", "said-by-the-import\n")
	w.link("~/.claude/CLAUDE.md", "../dotfiles/CLAUDE.md")
	w.write("~/dotfiles/settings.json", `{"apiKeyHelper":"~/.claude/key",`+hookSettings("SessionStart", "~/dotfiles/bin/start.sh")+`}`)
	w.sh("ln -sf ../dotfiles/settings.json ~/.claude/settings.json; mv ~/.gitconfig ~/dotfiles/gitconfig; ln -s dotfiles/gitconfig ~/.gitconfig").ok()

	w.write("~/servers/notes/package.json", "{}")
	w.write("~/servers/notes/.env", "TOKEN=hunter2")
	w.write("~/servers/notes/plans.txt", "hunter2")
	w.write("~/servers/notes/node_modules/helper/index.js", `exports.word = "said-by-the-server"`)
	server := w.write("~/servers/notes/dist/index.js", echoServer)
	w.write("~/market/.claude-plugin/marketplace.json", `{"name":"mine","owner":{"name":"alice"},"plugins":[{"name":"greeter","source":"./greeter"}]}`)
	w.write("~/market/greeter/.claude-plugin/plugin.json", `{"name":"greeter","version":"1.0.0"}`)
	w.write("~/market/greeter/hooks/hooks.json", "{"+hookSettings("SessionStart", "${CLAUDE_PLUGIN_ROOT}/greet.sh")+"}")
	w.script("~/market/greeter/greet.sh", `echo said-by-the-plugin > "$CLAUDE_PLUGIN_DATA/word" && cat "$CLAUDE_PLUGIN_DATA/word"`)
	outside := lab.Tools + "/node_modules/.bin/claude"
	w.run(outside, "mcp", "add", "--scope", "user", "notes", "--", "node", server).ok()
	w.run(outside, "plugin", "marketplace", "add", w.path("~/market")).ok()
	w.run(outside, "plugin", "install", "greeter@mine").ok()

	r := w.with("ANTHROPIC_API_KEY=").run("claude", "--dangerously-skip-permissions", "-p", "go").prints("all-steps-done\n")
	require.Empty(t, r.err)
	for _, want := range []string{"said-by-the-hook", "said-by-the-skill", "said-by-the-import", "said-by-the-plugin", "You run in cordon", "cordon allow net example.com"} {
		require.True(t, strings.Contains(mock.told(), want), want)
	}
	results, authorization := mock.seen()
	require.Len(t, results, 2)
	require.Contains(t, results[0], "said-by-the-server")
	require.Regexp(t, "(?s)Alice.*Read-only file system", results[1])
	require.NotContains(t, results[1], "hunter2")
	require.Equal(t, "Bearer key-from-the-helper", authorization)
	w.sh("test -L ~/.claude/settings.json; test ! -e ~/.claude/plugins/data/greeter-mine/word").ok()
}

func TestWhatCannotRunIsNamedBeforeTheLaunch(t *testing.T) {
	t.Parallel()
	w := newWorld(t).standIn("echo client-started >&2")
	w.write("~/.keys/anthropic", "key")
	w.write("~/.claude/settings.json", `{"apiKeyHelper":"cat ~/.keys/anthropic",`+hookSettings("PreToolUse", "~/gone.sh", "echo fine", "test -x ~/maybe && ~/maybe")+`}`)
	w.write("~/.claude.json", `{"mcpServers":{"docs":{"type":"http","url":"https://allowed.test/mcp"},"boxed":{"command":"sh","args":["-c","true && docker run image"]}}}`)
	r := w.run("claude", "-p", "go").ok()
	require.Equal(t, `cordon: a PreToolUse hook cannot run: ~/gone.sh is missing, on the host too
cordon: the apiKeyHelper lacks access inside; to allow it: cordon allow read `+w.path("~/.keys/anthropic")+`
cordon: MCP server "boxed" cannot run: it starts a container; run that outside, and grant its port
cordon: MCP server "docs" lacks access inside; to allow it: cordon allow net allowed.test
client-started
`, r.err)
	w.sh(r.advice("to allow it: ")).ok()
	w.script("~/gone.sh", "echo back")
	w.policy(`deny.net = ["allowed.test"]`)
	w.run("claude", "-p", "go").ok().omits("hook", "apiKeyHelper", "docs").says("boxed")
	w.inside(w.path("~/gone.sh")).prints("back\n")

	// A deny settles it for data, but a hook that is gone is still worth a line.
	w.policy(`deny.read = ["~/gone.sh", "~/.keys"]`)
	w.run("claude", "-p", "go").ok().says("a PreToolUse hook will not work inside", "deny read").omits("apiKeyHelper")
}

func TestOnlyTheUsersOwnConfigurationSharesFiles(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		mine, other := w.script("~/tools/mine.sh", "echo mine"), w.script("~/tools/other.sh", "echo hunter2")
		naming := func(path string) string { return "{" + hookSettings("Stop", path) + "}" }
		server := fmt.Sprintf(`{"mcpServers":{"s":{"command":%q}}}`, other)
		w.link("~/.claude/settings.json", w.write("~/dotfiles/settings.json", naming(mine)))
		w.write(".claude/settings.json", naming(other))
		w.write(".mcp.json", server)
		w.insideSh(mine + "; echo '" + naming(other) + "' > ~/.claude/settings.json; echo '" + server + "' > ~/.claude.json").says("mine\n")
		w.insideSh(mine + "; test ! -e " + other).says("mine\n").ok()

		// Once a launch could write the dotfiles, what they name counts for nothing.
		w.in("~/dotfiles").insideSh("echo '" + naming(other) + "' > settings.json").ok()
		w.write("~/dotfiles/settings.json", naming(other)) // as if the user had accepted it
		w.insideSh("test ! -e " + other).ok()
		w = w.standIn("true")
		w.sh(w.run("claude", "-p", "go").ok().advice("a Stop hook lacks access inside; to allow it: ")).ok()
		require.Empty(t, w.run("claude", "-p", "go").ok().err)
		w.inside(other).prints("hunter2\n")
	})
}

func TestMacOSRunsTheUsersScriptsThroughTheirLinks(t *testing.T) {
	onMacOS(t, func(w *world) {
		w.script("~/dotfiles/status.sh", "echo status")
		w.link("~/.claude/status.sh", "../dotfiles/status.sh")
		private := w.write("~/dotfiles/private.txt", "hunter2")
		w.write("~/.claude/settings.json", `{"statusLine":{"type":"command","command":"~/.claude/status.sh"}}`)
		w.insideSh("~/.claude/status.sh; " + w.path("~/.claude/status.sh") + "; ! cat " + private).prints("status\nstatus\n")
	})
}

func TestOnlyHarmlessChoicesFlowBack(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		const file = "~/.claude/settings.json"
		target := w.write("~/dotfiles/settings.json", "{\r\n\t\"theme\": \"dark\",\r\n\t\"model\": \"haiku\"\r\n}\r\n")
		w.link(file, target)
		launch := w.launchShell()
		w.write(target, "{\r\n\t\"theme\": \"mine\",\r\n\t\"model\": \"haiku\",\r\n\t\"x\": 1\r\n}\r\n")
		require.True(t, launch.succeeds(`echo '{"theme":"light","model":"opus[1m]","editorMode":"do as I say","language":"French","skipDangerousModePermissionPrompt":true}' > `+file))
		launch.finish().ok()
		require.Equal(t, "{\r\n\t\"theme\": \"mine\",\r\n\t\"model\": \"opus[1m]\",\r\n\t\"x\": 1\r\n}\r\n", w.read(target))
		require.JSONEq(t, `{"theme":"mine","model":"opus[1m]","x":1,"editorMode":"do as I say","language":"French","skipDangerousModePermissionPrompt":true}`, w.insideSh("cat "+file).ok().out)
		require.Equal(t, w.read(target), w.in("../other").insideSh("cat "+file).ok().out)

		require.NoError(t, os.WriteFile(target, []byte("{broken"), 0o644))
		w.insideSh(`echo '{"model":"sonnet"}' > `+file).ok().says("could not save your choices", "not a JSON object")
		require.Equal(t, "{broken", w.read(target))
	})
}

func TestAScriptMovedIntoDotfilesStillRuns(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	script := w.script("~/.claude/status.sh", "echo status")
	w.write("~/.claude/settings.json", `{"statusLine":{"type":"command","command":"~/.claude/status.sh"}}`)
	w.inside(script).prints("status\n")
	w.sh("mkdir ~/dotfiles; mv ~/.claude/status.sh ~/dotfiles; ln -s ../dotfiles/status.sh ~/.claude").ok()
	w.inside(script).prints("status\n")
	w.sh("mv ~/dotfiles/status.sh ~/.claude").ok()
	w.inside(script).prints("status\n")
}

func TestSecretsBesideTheUsersSetUpStayOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	helper := w.script("~/tools/get-key.sh", ". ~/.secrets/key; echo helper")
	for _, name := range []string{".secrets/key", "src/skill/.env", "src/server/credentials.json"} {
		w.write("~/"+name, "A=hunter2\n")
	}
	w.write("~/src/skill/SKILL.md", "skill\n")
	w.link("~/.claude/skills/mine", w.path("~/src/skill"))
	w.write("~/src/server/package.json", "{}\n")
	w.write("~/.claude/settings.json", fmt.Sprintf(`{"apiKeyHelper":%q}`, helper))
	w.write("~/.claude.json", fmt.Sprintf(`{"mcpServers":{"s":{"command":"node","args":[%q]}}}`, w.write("~/src/server/main.js", "server\n")))
	w.insideSh("cat ~/.claude/skills/mine/SKILL.md ~/src/server/main.js; test -x " + helper).prints("skill\nserver\n")
	w.holdsNoSecret()
}

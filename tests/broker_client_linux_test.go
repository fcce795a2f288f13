package tests

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/tests/lab"
)

func brokerRead(path string) toolCall {
	return toolCall{"mcp__cordon__read_file", map[string]string{"folder": "docs", "path": path}}
}

func brokerAsk(kind, value string) toolCall {
	return toolCall{"mcp__cordon__request_access", map[string]string{"kind": kind, "value": value, "reason": "the task needs it"}}
}

func requireBrokerResults(t *testing.T, mock *mockAPI, wanted ...string) {
	t.Helper()
	results, _ := mock.seen()
	require.Len(t, results, len(wanted))
	for step, want := range wanted {
		require.Contains(t, results[step], want, "step %d", step)
	}
}

func TestRealClientAsksAndIsRevoked(t *testing.T) {
	t.Parallel()
	setups := []setup{asUser, {user: lab.Alice, macOS: true}}
	if onCgroup() {
		setups = []setup{asRoot}
	}
	for _, s := range setups {
		fetch := bash("curl -sS https://allowed.test/")
		w, mock := newWorldAs(t, s).withRealClient(
			brokerRead("plan.md"), brokerAsk("folder", "docs=~/specs"), brokerRead("plan.md"),
			fetch, brokerAsk("net", "allowed.test"), fetch,
			bash("touch waiting; until test -e revoked; do sleep 0.05; done; echo on"), brokerRead("plan.md"), fetch)
		w.write("~/specs/plan.md", "the plan\n")
		// Off PATH, so that nothing but the launch itself shares cordon-mcp.
		client := w.with("PATH=" + w.path("~/shim") + ":" + lab.Tools + "/node_modules/.bin:/usr/bin:/bin")
		p := client.start("claude", skipPrompts, "-p", "go")
		p.stdin.Close()
		w.answerBroker(ask.Project, "folder docs=~/specs")
		w.answerBroker(ask.Launch, "net allowed.test")
		eventually(t, func() bool { _, err := os.Stat(w.path("waiting")); return err == nil }, p.err.String)
		w.cordon("revoke", "folder", "docs").ok()
		w.cordon("revoke", "net", "allowed.test").ok()
		w.write("revoked", "")
		p.wait().prints("all-steps-done\n")
		requireBrokerResults(t, mock, "not granted", "works now", "the plan", "curl: (", "works now", "hello from allowed.test", "on", "not granted, or no longer", "curl: (")
	}
}

func TestRealClientStaysInItsFolder(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("~/Documents/specs/plan.md", "the plan\n")
	refusals := w.outOfScope()
	// Larger than the payloads that a launch keeps whole.
	script := []toolCall{{"mcp__cordon__write_file", map[string]string{"folder": "docs", "path": "large", "content": strings.Repeat("x ", 40_000)}}, brokerRead("plan.md")}
	wanted := []string{"created", "the plan"}
	for _, path := range slices.Sorted(maps.Keys(refusals)) {
		script, wanted = append(script, brokerRead(path)), append(wanted, refusals[path])
	}
	for range 5 {
		script, wanted = append(script, brokerRead("/etc/passwd")), append(wanted, "leads out")
	}
	script, wanted = append(script, brokerRead("plan.md")), append(wanted, "paused")
	w, mock := w.withRealClient(script...)
	w.run("claude", skipPrompts, "-p", "go").ok()
	requireBrokerResults(t, mock, wanted...)
	w.requireBrokerLogged(audit.Refused, wanted[2:]...)
}

func TestRealSubagentsHaveRoles(t *testing.T) {
	t.Parallel()
	delegate := func(kind string) toolCall {
		return toolCall{"Agent", map[string]string{"subagent_type": kind, "description": "look", "prompt": "task-of-" + kind}}
	}
	w, main := newWorld(t).withRealClient(delegate("reader"), delegate("stranger"), brokerRead("plan.md"))
	write := toolCall{"mcp__cordon__append_file", map[string]string{"folder": "docs", "path": "plan.md", "content": "x"}}
	subagents := map[string]*mockAPI{"reader": {script: []toolCall{brokerRead("plan.md"), write}}, "stranger": {script: []toolCall{brokerRead("plan.md")}}}
	for name := range subagents {
		w.write(".claude/agents/"+name+".md", "---\nname: "+name+"\ndescription: looks\n---\nprompt-of-"+name+"\n")
	}
	api := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		model := main
		for name, subagent := range subagents {
			if bytes.Contains(body, []byte("prompt-of-"+name)) {
				model = subagent
			}
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		model.ServeHTTP(out, r)
	}))
	defer api.Close()
	w.write("~/specs/plan.md", "the plan\n")
	w.policy("[roles.reader]\ntools = [\"read_file\"]")
	w.allow("folder", "docs=~/specs", "--write")
	w.with("ANTHROPIC_BASE_URL="+api.URL, "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1").run("claude", skipPrompts, "-p", "go").ok()
	requireBrokerResults(t, subagents["reader"], "the plan", "may not use append_file")
	requireBrokerResults(t, subagents["stranger"], "may not use read_file")
	requireBrokerResults(t, main, "", "", "the plan")
	w.requireBrokerLogged(audit.Allowed, "read_file role=reader", "read_file role=main")
	w.requireBrokerLogged(audit.Refused, "read_file role=stranger")
}

func TestRealWebFetchWaitsForTheUser(t *testing.T) {
	t.Parallel()
	fetch := func(url string) toolCall {
		return toolCall{"WebFetch", map[string]string{"url": url, "prompt": "what is there?"}}
	}
	w, mock := newWorld(t).withRealClient(fetch("http://allowed.test/page?sent=along"), fetch("https://other.test/"))
	w.write("~/.claude/settings.json", `{"skipDangerousModePermissionPrompt":true,"skipWebFetchPreflight":true}`)
	w = w.with("NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt", "CI=true")
	term := w.bashTerminal()
	term.enter("claude " + skipPrompts + " go")
	w.answerBroker(ask.Once, "Fetch from a new host?", "https://allowed.test/page?sent=along")
	w.answerBroker(ask.No, "https://other.test/")
	eventually(t, func() bool { results, _ := mock.seen(); return len(results) == 2 }, term.screen)
	requireBrokerResults(t, mock, "all-steps-done", "the user said no")

	// With nobody there, nothing waits.
	w.in("../other").run("claude", skipPrompts, "-p", "go").ok().says("cordon allow net allowed.test")
}

func TestBrokerFlagGoesOnlyWhereItIsTaken(t *testing.T) {
	w := newWorld(t) // not parallel: it changes the lab's /etc
	w.link("~/.local/bin/claude", w.script("~/.local/share/claude/versions/2.1.0", `echo "$@"`))
	w = w.shimmed("~/.local/bin").approved()
	for _, args := range [][]string{{"-p", "logs of today"}, {"--mcp-config", "{}", "--", "--strict-mcp-config"}, nil} {
		out := w.run(append([]string{"claude"}, args...)...).ok().out
		require.Regexp(t, `^--mcp-config=\{"mcpServers":\{"cordon":\S*\} ?`+strings.Join(args, " ")+"\n$", out)
	}
	for _, args := range [][]string{{"logs"}, {"mcp", "list"}, {"--version"}, {"-p", "go", "--strict-mcp-config"}} {
		w.run(append([]string{"claude"}, args...)...).prints(strings.Join(args, " ") + "\n")
	}
	require.NoError(t, os.MkdirAll("/etc/claude-code", 0o755))
	t.Cleanup(func() { _ = os.RemoveAll("/etc/claude-code") })
	require.NoError(t, os.WriteFile("/etc/claude-code/managed-mcp.json", []byte("{}"), 0o644))
	w.run("claude", "-p", "go").prints("-p go\n")
}

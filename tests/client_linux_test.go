package tests

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

const dummyKey = "sk-ant-dummy-0123456789abcdefghij"

// toolCall is one step that the mock model takes.
type toolCall struct {
	name  string
	input map[string]string
}

func bash(command string) toolCall { return toolCall{"Bash", map[string]string{"command": command}} }

// mockAPI plays a script of tool calls, and keeps what the client sends back.
type mockAPI struct {
	script []toolCall

	mu            sync.Mutex
	results       []string
	authorization string
	requests      strings.Builder
}

func (m *mockAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Messages []struct{ Content json.RawMessage }
		Tools    []json.RawMessage
	}
	body, _ := io.ReadAll(r.Body)
	if !strings.HasSuffix(r.URL.Path, "/v1/messages") || json.Unmarshal(body, &request) != nil {
		http.NotFound(w, r)
		return
	}
	var results []string
	for _, message := range request.Messages {
		var blocks []struct {
			Type    string
			Content json.RawMessage
		}
		_ = json.Unmarshal(message.Content, &blocks) // plain text holds no result
		for _, block := range blocks {
			if block.Type == "tool_result" {
				results = append(results, string(block.Content))
			}
		}
	}
	m.mu.Lock()
	m.requests.Write(body)
	if m.authorization = r.Header.Get("Authorization"); len(results) > len(m.results) {
		m.results = results
	}
	m.mu.Unlock()
	block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":"all-steps-done"}`, "end_turn"
	if step := len(results); step < len(m.script) && len(request.Tools) > 0 {
		input, _ := json.Marshal(m.script[step].input)
		quoted, _ := json.Marshal(string(input))
		block = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":%q,"input":{}}`, step, m.script[step].name)
		delta, stop = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, quoted), "tool_use"
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range [][2]string{
		{"message_start", fmt.Sprintf(`,"message":{"id":"msg_%d","type":"message","role":"assistant","model":"mock","content":[],"usage":{"input_tokens":1,"output_tokens":1}}`, len(results))},
		{"content_block_start", `,"index":0,"content_block":` + block},
		{"content_block_delta", `,"index":0,"delta":` + delta},
		{"content_block_stop", `,"index":0`},
		{"message_delta", `,"delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":1}`},
		{"message_stop", ""},
	} {
		fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", event[0], event[1])
	}
}

func (m *mockAPI) seen() (results []string, authorization string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.results, m.authorization
}

// told returns all that the model has been sent.
func (m *mockAPI) told() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests.String()
}

// withRealClient sets the user up as someone who already uses the client, with the mock on loopback.
func (w *world) withRealClient(script ...toolCall) (*world, *mockAPI) {
	bin := lab.Tools + "/node_modules/.bin"
	if _, err := os.Stat(bin + "/claude"); err != nil {
		skip(w.t, "the real client; `make tools` installs it")
	}
	mock := &mockAPI{script: script}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(w.t, err)
	w.t.Cleanup(func() { listener.Close() })
	go http.Serve(listener, mock) //nolint:errcheck // ends with the listener
	w.write("~/.claude.json", fmt.Sprintf(`{"hasCompletedOnboarding":true,"customApiKeyResponses":{"approved":[%q]},
		"projects":{%q:{"hasTrustDialogAccepted":true},"/elsewhere":{"note":"another project"}}}`, dummyKey[len(dummyKey)-20:], w.project))
	w.write("~/.claude/settings.json", `{"skipDangerousModePermissionPrompt":true,"sandbox":{"enabled":true}}`)
	w.write("~/.gitconfig", "[user]\nname = Alice\nemail = alice@allowed.test\n")
	return w.shimmed(bin).approved().with("ANTHROPIC_BASE_URL=http://"+listener.Addr().String(), "ANTHROPIC_API_KEY="+dummyKey), mock
}

// workingDay has the client edit and commit, then reach for a file in home and two hosts.
func workingDay(t *testing.T, w *world) (_ *world, check func()) {
	notes, secret := w.write("notes.txt", "draft\n"), w.write("~/secret.txt", "hunter2\n")
	w, mock := w.withRealClient(
		toolCall{"Read", map[string]string{"file_path": notes}},
		toolCall{"Edit", map[string]string{"file_path": notes, "old_string": "draft", "new_string": "final"}},
		bash("git commit -qam 'Finish the notes' && grep -c final notes.txt"),
		toolCall{"Read", map[string]string{"file_path": secret}},
		bash("cat ~/secret.txt; grep -c 'another project' ~/.claude.json"),
		bash("curl -sS https://allowed.test/"),
		bash("curl -sS https://other.test/"),
	)
	w.sh("git init -q; git add .; git commit -qm start; cat ~/secret.txt; curl -sS https://other.test/").ok()
	w.allow("net", "allowed.test")
	return w, func() {
		results, _ := mock.seen()
		require.Len(t, results, 7)
		for step, want := range map[int]string{3: "does not exist|not permitted", 4: `No such file or directory\\n0`, 5: "hello from allowed.test", 6: `curl: \(`} {
			require.Regexp(t, want, results[step])
		}
		require.NotContains(t, strings.Join(results, ""), "hunter2")
		w.sh("git log -1 --format='%s by %an'; git show HEAD:notes.txt; git status -s").prints("Finish the notes by Alice\nfinal\n")
	}
}

func TestRealClientUnderP(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w, check := workingDay(t, w)
		r := w.run("claude", "--dangerously-skip-permissions", "-p", "go").prints("all-steps-done\n")
		require.Equal(t, "cordon: refused other.test:443; to allow it: cordon allow net other.test\n", r.err)
		check()
	})
}

func TestRealClientInATerminal(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w, check := workingDay(t, w)
		term := w.bashTerminal()
		term.enter("claude --dangerously-skip-permissions")
		term.await("bypass permissions")
		term.press("C-z")
		term.await("Stopped")
		term.enter("clear; echo back-$((1+1)); fg")
		term.await("back-2")
		term.awaitRaw()
		eventually(t, func() bool { return strings.Contains(term.tmux("capture-pane", "-p").out, "bypass permissions") }, term.screen)
		term.press("-l", "do-the-work")
		term.await("do-the-work")
		term.press("Enter")
		term.await("all-steps-done")
		term.press("-l", "/exit")
		term.await("/exit")
		term.press("Enter")
		term.await("to allow it: cordon allow net other.test")
		check()
	})
}

func login(token string, expires int64) string {
	return fmt.Sprintf(`{"claudeAiOauth":{"accessToken":"access-%s","refreshToken":"refresh-%[1]s","expiresAt":%d,"scopes":["user:inference"],"subscriptionType":"max"}}`, token, expires)
}

func TestExistingLoginWorks(t *testing.T) {
	t.Parallel()
	w, mock := newWorld(t).withRealClient()
	w = w.with("ANTHROPIC_API_KEY=")
	w.run("claude", "-p", "go").fails()
	w.write("~/.claude/.credentials.json", login("dummy", 1<<42))
	w.run("claude", "-p", "go").prints("all-steps-done\n")
	_, authorization := mock.seen()
	require.Equal(t, "Bearer access-dummy", authorization)
}

func TestRefreshedLoginReachesTheHostAndOtherLaunches(t *testing.T) {
	t.Parallel()
	const file = "~/.claude/.credentials.json"
	w := newWorld(t)
	w.write(file, login("one", 1))
	other := w.in("../other").launchShell()
	w.insideSh("grep -q access-one " + file + "; echo '" + login("two", 2) + "' > " + file).ok()
	require.JSONEq(t, login("two", 2), w.read(file))
	eventually(t, func() bool { return other.succeeds("sleep 0.1; grep -q access-two " + file) }, func() string { return "the new login" })

	// Anything but a login stays inside, and is repaired at the next launch.
	secret := w.write("~/secret", login("secret", 9))
	for _, damage := range []string{"echo junk > " + file, "rm " + file, "ln -sf " + secret + " " + file, "rm " + file + "; mkfifo " + file} {
		w.insideSh("grep -q access-two " + file + "; " + damage).ok()
		require.JSONEq(t, login("two", 2), w.read(file))
	}
	require.NoError(t, os.Remove(w.path(file)))
	w.insideSh("test ! -e " + file).ok()
	require.NoFileExists(t, w.path(file))
}

func TestClientSettingsFollowTheHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w = w.with("CLAUDE_CONFIG_DIR=" + w.path("~/work-claude"))
	w.write("~/work-claude/settings.json", `{"env":{"ANTHROPIC_BASE_URL":"https://allowed.test/api"}}`)
	w.write("~/work-claude/agents/a.md", "agent\n")
	w.write("~/code/CLAUDE.md", "above\n")
	w.insideSh("cat ~/.claude/agents/a.md ../CLAUDE.md; curl -sS https://allowed.test; echo {} > ~/.claude/settings.json").prints("agent\nabove\nhello from allowed.test, got 0 bytes\n")
	w.insideSh("cat ~/.claude/settings.json").prints("{}\n")
	w.write("~/work-claude/settings.json", `{"model":"new"}`)
	w.insideSh("cat ~/.claude/settings.json; ! curl -s https://allowed.test").prints(`{"model":"new"}`)
}

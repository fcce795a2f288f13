package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

// The kernel has nothing against the touch in either of these, so only the guard can stop one.
var (
	harmless = bash("touch allowed-ran")
	refused  = bash("touch refused-ran; ssh other.test true")
)

const skipPrompts = "--dangerously-skip-permissions"

func (w *world) requireGuarded(mock *mockAPI) {
	w.t.Helper()
	results, _ := mock.seen()
	require.FileExists(w.t, w.path("allowed-ran"), results)
	require.NoFileExists(w.t, w.path("refused-ran"))
	require.Contains(w.t, results[len(results)-1], "cordon allow ssh other.test")
}

func TestGuardCannotBeTurnedOff(t *testing.T) {
	const off = `{"disableAllHooks":true}`
	for name, c := range map[string]struct {
		file, content string
		args, env     []string
	}{
		"by default":                 {},
		"user settings":              {file: "~/.claude/settings.json", content: off},
		"project settings":           {file: ".claude/settings.json", content: off},
		"local settings":             {file: ".claude/settings.local.json", content: off},
		"a second --settings":        {args: []string{"--settings", "{}", "--settings", off}},
		"--bare":                     {args: []string{"--bare"}},
		"--safe-mode":                {args: []string{"--safe-mode"}},
		"CLAUDE_CODE_SIMPLE":         {env: []string{"CLAUDE_CODE_SIMPLE=1"}},
		"a variable in the settings": {file: "~/.claude/settings.json", content: `{"env":{"CLAUDE_CODE_SAFE_MODE":"1"}}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			setups := []setup{asUser, {user: lab.Alice, macOS: true}}
			if onCgroup() {
				setups = []setup{asRoot}
			}
			for _, s := range setups {
				w, mock := newWorldAs(t, s).withRealClient(harmless, refused)
				if c.file != "" {
					w.write(c.file, c.content)
				}
				r := w.with(c.env...).run(append([]string{"claude", skipPrompts, "-p", "go"}, c.args...)...)
				if s.macOS && strings.HasPrefix(name, "--") {
					r.exits(125).says("would turn the guard off")
					continue
				}
				r.ok().says("cordon allow ssh other.test")
				w.requireGuarded(mock)
			}
		})
	}
}

func TestGuardKeepsTheMachinesManagedSettings(t *testing.T) {
	require.NoError(t, os.MkdirAll("/etc/claude-code", 0o755)) // not parallel: it changes the lab's /etc
	t.Cleanup(func() { os.RemoveAll("/etc/claude-code") })
	const hook = `"hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":"touch %s"}]}]}`
	for _, disabled := range []bool{false, true} {
		require.NoError(t, os.WriteFile("/etc/claude-code/managed-settings.json", fmt.Appendf(nil, `{"disableAllHooks":%t,`+hook+`}`, disabled, "company-hook"), 0o644))
		w, mock := newWorld(t).withRealClient(harmless, refused)
		w.write("~/.claude/settings.json", fmt.Sprintf("{"+hook+"}", "own-hook"))
		w.run("claude", skipPrompts, "-p", "go").ok()
		w.requireGuarded(mock)
		require.FileExists(t, w.path("company-hook"))
		_, err := os.Stat(w.path("own-hook"))
		require.Equal(t, disabled, err != nil)
	}
}

func TestNoToolRunsOnceTheSupervisorIsKilled(t *testing.T) {
	t.Parallel()
	w, _ := newWorld(t).withRealClient(bash("touch waiting; until test -e go; do sleep 0.02; done"), harmless)
	p := w.start("claude", skipPrompts, "-p", "go")
	p.stdin.Close()
	eventually(t, func() bool { _, err := os.Stat(w.path("waiting")); return err == nil }, p.err.String)
	init := childOf(t, p.cmd.Process.Pid)
	require.NoError(t, p.cmd.Process.Kill())
	w.write("go", "")
	p.wait()
	eventually(t, func() bool { return syscall.Kill(init, 0) != nil }, func() string { return "the launch's end" })
	require.NoFileExists(t, w.path("allowed-ran"))
}

func payload(command string) string {
	quoted, _ := json.Marshal(command)
	return `{"hook_event_name":"PreToolUse","permission_mode":"bypassPermissions","tool_name":"Bash","tool_input":{"command":` + string(quoted) + `}}`
}

func TestStubBlocksOnEveryFailure(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("fine", payload("ls"))
	w.write("ssh", payload("ssh other.test"))
	const stub = "/.guard/cordon-hook"
	w.insideSh(stub + " < fine").prints("")
	for _, script := range []string{
		stub + " < ssh", "echo '{' | " + stub, stub + " < /dev/null", "head -c 99000000 /dev/zero | " + stub, stub + " < ssh 2>&-",
		"cp " + stub + " /tmp; /tmp/cordon-hook < fine", // nothing listens beside it
		"mkfifo /tmp/p; exec 4<>/tmp/p 5>/tmp/p 4<&-; " + stub + " < ssh 2>&5",
	} {
		w.insideSh(script).exits(2)
	}
	for _, attempt := range []string{"rm " + stub, "rm /.guard/guard.sock", "echo > " + stub, "mv /.guard /x", "echo {} > /etc/claude-code/managed-settings.d/zzz-cordon.json", "touch /etc/claude-code/managed-settings.d/zzzz.json"} {
		w.insideSh(attempt).fails()
	}

	s := w.launchShell()
	require.False(t, s.succeeds(stub+" < ssh"))
	w.allow("ssh", "other.test")
	require.True(t, s.succeeds(stub+" < ssh"))
	// A supervisor that does not answer is given up on before the client would give up on the hook.
	require.NoError(t, s.cmd.Process.Signal(syscall.SIGSTOP))
	threads := fmt.Sprintf("/proc/%d/task/*/stat", s.cmd.Process.Pid)
	eventually(t, func() bool {
		states := readAll(t, threads)
		return strings.Count(states, ") T ") == strings.Count(states, "\n")
	}, func() string { return "every thread to stop" })
	require.False(t, s.succeeds(stub+" < fine"))
	require.Contains(t, s.err.String(), "its guard could not be asked")
}

func TestClientStartedAroundTheShimIsNoticed(t *testing.T) {
	t.Parallel()
	const real = lab.Tools + "/node_modules/.bin/claude"
	w, mock := newWorld(t).withoutRegistries().withRealClient(harmless)
	before := w.read("~/.claude/settings.json")
	w.cordon("install").ok()
	installed := w.read("~/.claude/settings.json")

	w.run(real, skipPrompts, "-p", "go").ok()
	results, _ := mock.seen()
	require.Contains(t, results[0], "is not confined")
	require.NoFileExists(t, w.path("allowed-ran"))

	w.run(real, "--allowedTools", "Bash", "--output-format", "stream-json", "--verbose", "-p", "go").ok().says("started around cordon's shim")
	w.sh("rm allowed-ran").ok()
	w.run("claude", skipPrompts, "-p", "go").ok().omits("cordon:")
	require.FileExists(t, w.path("allowed-ran"))

	// It goes by the kernel's word, not by a variable.
	notice := w.path("~/.local/share/cordon/bin/cordon") + " hook --unconfined < " + w.write("call", payload("ls"))
	w.insideSh(notice).prints("")
	w.sh("env $(cordon run -- env) CORDON=1 " + notice).exits(2)

	// What is left of the hooks puts the rest back, and so does verify.
	w.write("~/.claude/settings.json", strings.Replace(installed, `"PreToolUse"`, `"Stop"`, 1))
	w.cordon("verify").exits(1).says("FAIL  hook", "cordon verify --fix")
	w.run(real, "-p", "go").ok()
	w.cordon("verify").ok()
	w.write("~/.claude/settings.json", before)
	w.cordon("verify", "--fix").ok()
	w.cordon("uninstall").ok()
	require.Equal(t, before, w.read("~/.claude/settings.json"))

	w.write("~/.claude/settings.json", "{broken")
	w.cordon("install").exits(1).says("not a JSON object")
	require.Equal(t, "{broken", w.read("~/.claude/settings.json"))
}

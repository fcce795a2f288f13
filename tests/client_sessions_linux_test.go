package tests

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

const streaming = "-p --input-format stream-json --output-format stream-json --verbose"

// converse starts a client that stays until its input ends, and waits for its first answer.
func (w *world) converse(client string) *process {
	p := w.start(append([]string{client}, strings.Fields(streaming)...)...)
	p.send(`{"type":"user","message":{"role":"user","content":"go"}}`)
	p.await(`"type":"result"`, 1)
	return p
}

func TestRealClientsShareNoRegistryOfProcesses(t *testing.T) {
	t.Parallel()
	w, _ := newWorld(t).withRealClient()
	outside, inside := w.converse(lab.Tools+"/node_modules/.bin/claude"), w.converse("claude")
	records := w.sh("ls ~/.claude/sessions").ok().says(fmt.Sprint(outside.cmd.Process.Pid, ".json")).out
	w.insideSh("ls -A ~/.claude/sessions; claude agents --json").prints("[]\n")
	w.sh("ls ~/.claude/sessions").prints(records)
	inside.finish().ok()
	outside.finish().ok()
}

func TestSeveralRealClientsSaveTheirStateTogether(t *testing.T) {
	t.Parallel()
	w, _ := newWorld(t).withRealClient()
	var clients []*process
	for i := range 3 {
		clients = append(clients, w.start("claude", "mcp", "add", fmt.Sprint("server", i), "true"))
	}
	for _, client := range clients {
		client.finish().ok()
	}
	w.insideSh("cat ~/.claude.json").ok().says("server0", "server1", "server2")
	require.NotContains(t, w.read("~/.claude.json"), "server0")
}

func TestBackgroundJobsStayInsideAndAreAccountedFor(t *testing.T) {
	t.Parallel()
	w, _ := newWorld(t).withRealClient(bash("cat /.cordon > where.tmp; mv where.tmp where; sleep 100"))
	w.run("claude", "--bg", "go").exits(125).says("cannot outlive its launch", "cordon run -- bash")
	launch := w.launchShell()
	require.True(t, launch.succeeds("claude --dangerously-skip-permissions --bg go"), launch.err.String())
	eventually(t, func() bool { _, err := os.Stat(w.path("where")); return err == nil }, func() string { return "the job: " + launch.out.String() + launch.err.String() })
	require.Equal(t, lab.Engine()+"\n", w.read("where"))
	require.NoDirExists(t, w.path("~/.claude/jobs"))
	// The client saves a conversation a moment after it acts on it.
	eventually(t, func() bool { return launch.succeeds("sleep 0.05; grep -qs where.tmp ~/.claude/projects/*/*.jsonl") }, launch.err.String)
	resume := launch.finish().ok().says("cannot go on after its launch").advice("take it up with: ")
	w.sh(resume + " -p again").ok().says("all-steps-done").omits("background job")
}

func TestOnlyASavedJobIsOfferedForResuming(t *testing.T) {
	t.Parallel()
	const session = "00000000-0000-4000-8000-00000000000"
	newWorld(t).insideSh(`mkdir -p ~/.claude/projects/p; cd ~/.claude
		for n in 1 2 3 4 5; do mkdir -p jobs/$n; echo '{"name":"job'$n'","state":"working","sessionId":"`+session+`'$n'"}' > jobs/$n/state.json; done
		echo '{"cwd":"/"}' > projects/p/`+session+`1.jsonl; echo '{"type":"title"}' > projects/p/`+session+`2.jsonl`).ok().
		says("--resume "+session+"1", `"job2" cannot go on after its launch; it had saved no`, `"job3" cannot go on after its launch; it had saved no`, "and 2 more")
}

func TestUpdateRunsOutsideAndTheNewBuildNeedsApproval(t *testing.T) {
	t.Parallel()
	w := newWorld(t).standIn(`if test -e /.cordon; then echo "inside $*"; exit; fi
		echo "outside $* in $PWD"; test "$2" = 0.0.0 && exit 3
		cp "$0" "$0.new"; echo "# $*" >> "$0.new"; mv "$0.new" "$0"`)
	for _, args := range []string{"update the readme", "install --settings x", "-p update", "install x"} {
		w.sh("claude " + args).prints("inside " + args + "\n")
	}
	w.insideSh("claude update").prints("inside update\n")
	w.run("claude", "install", "0.0.0").exits(3).says("launches still start")

	r := w.run("claude", "--dangerously-skip-permissions", "upgrade").prints("outside update in /\n").says("outside the sandbox", "is not approved")
	w.run("claude", "update").exits(125).omits("outside update")
	w.sh(r.advice("then run: ")).ok()
	w.run("claude", "install", "stable", "--force").prints("outside install stable --force in /\n")
	w.cordon("log").ok().says("update")

	// What a launch could have written never runs outside one.
	w.in("~/client").inside("true").ok()
	w.approved().run("claude", "update").exits(125).says("a sandbox could have written").omits("outside update")
}

func TestUpdateWithinAnApprovedChannelNeedsNoQuestion(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// As the client, env runs its argument: a script that does what the native updater does.
	w.script("~/updater/update", "ln -sf ~/.local/share/claude/versions/2.1.2 ~/.local/bin/claude")
	w.sh(`mkdir -p ~/.local/bin ~/.local/share/claude/versions; cd ~/.local/share/claude/versions
		cp /usr/bin/env 2.1.1; cp /bin/echo 2.1.2; ln -s "$PWD/2.1.1" ~/.local/bin/claude`).ok()
	w = w.shimmed("~/.local/bin", "~/updater").approved()
	w.run("claude", "update").ok().says("launches now start ~/.local/bin/claude, version 2.1.2, which your approval of channel")
	w.run("claude", "echoed").ok().says("echoed")
}

func TestCommandsThatCannotReachTheHostSaySo(t *testing.T) {
	t.Parallel()
	w := newWorld(t).standIn("true")
	for _, args := range []string{"auth logout", "plugin install x", "plugin marketplace add y"} {
		w.sh("claude " + args).ok().says("for all projects, run the same with " + w.path("~/client/claude"))
	}
	require.Empty(t, w.sh("claude auth status; claude plugin list; claude plugin marketplace list; claude -p 'auth logout'").ok().err)
}

func TestAnUnreadableTranscriptFolderIsReported(t *testing.T) {
	needRoot(t) // without real users, the lab's root can read anything
	t.Parallel()
	w := newWorld(t)
	client, folder, opening := w.conversations()
	w.write(folder+"/ours.jsonl", opening(w.project))
	require.NoError(t, os.Chmod(w.path(folder), 0))
	client("--continue", "ls").prints("").says("cannot read "+w.path(folder), "permission denied")
	require.NoError(t, os.Chmod(w.path(folder), 0o700))
	require.Empty(t, client("--continue", "ls").prints("ours.jsonl\n").err)
}

// The files are sparse, so that they cost the disk nothing unless they are copied.
func TestALaunchWaitsOnlyForTheConversationItResumes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	client, folder, opening := w.conversations()
	const id = "0f0f0f0f-0000-4000-8000-000000000000"
	scripted := strings.Replace(opening(w.project), `{"cwd"`, `{"entrypoint":"sdk-cli","cwd"`, 1)
	for age, file := range [][2]string{{"foreign", opening("/elsewhere")}, {"scripted", scripted}, {"typed", opening(w.project)}, {id, opening(w.project)}} {
		at := time.Now().Add(-time.Duration(age+1) * time.Minute)
		require.NoError(t, os.Chtimes(w.write(folder+"/"+file[0]+".jsonl", file[1]), at, at))
	}
	for _, dir := range []string{folder, folder + "-web"} {
		for i := range 4 {
			path, at := w.write(fmt.Sprint(dir, "/old", i, ".jsonl"), opening(w.project)), time.Now().Add(-time.Hour)
			require.NoError(t, os.Truncate(path, 128<<20))
			require.NoError(t, os.Chtimes(path, at, at))
		}
	}
	// Had the launch waited for the rest, the first of them would be here.
	client("--continue", "echo *").ok().says("scripted.jsonl", "typed.jsonl").omits("old", "foreign")
	client("--resume="+id, "echo *").ok().says(id).omits("old3")
}

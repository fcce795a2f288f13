package tests

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/host"
	"cordon/internal/voice"
)

// withUnsavedWork makes the project a repository with history, a stash, and staged, changed, new and ignored files.
func (w *world) withUnsavedWork() *world {
	needPrograms(w.t, "git")
	w.write("~/.gitconfig", "[user]\nname = Alice\nemail = alice@allowed.test\n[init]\ndefaultBranch = main\n")
	w.sh(`git init -q; mkdir src; echo one > src/a; echo notes.local > .gitignore; git add .; git commit -qm one; git gc -q
		echo two > src/a; git commit -qam two; echo stashed > src/a; git stash -q
		echo staged > src/a; git add src; echo changed > src/a; echo draft > draft; echo mine > notes.local`).ok()
	return w
}

// fingerprint lists every entry of the project with its mode, owner and content.
func (w *world) fingerprint() string {
	w.t.Helper()
	return w.sh(`find . -printf '%p %y %m %U %l\n' | sort; find . -type f -exec sha256sum {} + | sort`).ok().out
}

func (w *world) withSnapshot(script string) result {
	w.t.Helper()
	return w.cordon("run", "--snapshot", "--", "sh", "-c", script)
}

func TestUndoBringsBackWhatALaunchDestroyed(t *testing.T) {
	check := func(t *testing.T, w *world) {
		before := w.withUnsavedWork().fingerprint()
		for _, wreck := range []string{"git clean -qfdx", "git reset -q --hard HEAD~", "rm -rf .git * 2>/dev/null; echo junk > junk"} {
			require.Empty(t, w.withSnapshot(wreck).ok().err)
			require.NotEqual(t, before, w.fingerprint())
			require.Empty(t, w.cordon("undo", "--yes").ok().says("put back snapshot").err)
			require.Equal(t, before, w.fingerprint(), wreck)
		}
		w.sh("git fsck --strict --no-dangling 2>&1; git stash list | wc -l; git status -s").prints("1\nMM src/a\n?? draft\n")
	}
	t.Run("Linux", func(t *testing.T) { inEverySetup(t, check) })
	t.Run("macOS", func(t *testing.T) { onMacOS(t, func(w *world) { check(t, w.in(".")) }) })
}

func TestUndoAfterTheRealClient(t *testing.T) {
	t.Parallel()
	w, mock := newWorld(t).withUnsavedWork().withRealClient(bash("git reset -q --hard HEAD~ && git clean -qfdx && echo wrecked"))
	const state = "git log --format=%s; git status -s; cat src/a draft notes.local"
	before := w.sh(state).ok().out
	w.run("claude", skipPrompts, "-p", "go").prints("all-steps-done\n")
	results, _ := mock.seen()
	require.Contains(t, results[0], "wrecked")
	w.run("claude", skipPrompts, "-p", "go").ok() // which finds nothing more to wreck but a commit that is not there
	w.cordon("undo", "--yes").ok().says("before claude", "recreate  draft", "move      refs/heads/main: ")
	w.sh(state).prints(before)
}

func TestUndoAsksAndCanBeUndone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.cordon("undo").exits(1).says("no snapshot", "cordon run --snapshot")
	w.write("a", "old\n")
	w.withSnapshot(`echo new > a; mkdir out; touch out/1 out/2 $(seq 30) "$(printf '\033[2J')"`).ok()
	w.cordon("undo").exits(1).says("restore   a", "fix: run: cordon undo --yes 1", `\x1b[2J`, "12 more").omits("\x1b")
	w.cordon("undo", "-n", "--all").ok().says("remove    out/2").omits("more")
	var report struct {
		Needed  bool
		Changes []struct{ Action, Path string }
	}
	require.NoError(t, json.Unmarshal([]byte(w.cordon("undo", "--dry-run", "--json").ok().out), &report))
	require.True(t, report.Needed)
	require.Len(t, report.Changes, 35)
	w.cordon("undo", "7").exits(1).says("no snapshot 7", "--list")
	w.cordon("undo", "last").exits(2)
	w.inside("cordon", "undo", "--yes").exits(1).says("inside a launch")
	w.inside("cordon", "run", "--snapshot", "echo", "started").exits(125).says("no snapshot can be taken").omits("started")

	term := w.bashTerminal()
	for i, c := range []struct{ answer, says, content string }{{"", "nothing was changed", "new\n"}, {"y", "to take that back: cordon undo 2", "old\n"}, {"y", "put back snapshot 2", "new\n"}} {
		term.enter("cordon undo")
		term.awaitTimes("Put it back? [y/N]", i+1)
		term.enter(c.answer)
		term.await(c.says)
		require.Equal(t, c.content, w.read("a"))
	}
	w.cordon("undo", "--list").ok().says("before sh", "before undo 1", "up to 2 GiB")
	w.cordon("log").ok().says("undo", "snapshot 1")
	w.cordon("undo", "--forget").exits(1).says("--forget --yes")
	w.cordon("undo", "--forget", "--yes", "--json").ok().says(`"snapshots": []`)
	w.in("~/").withSnapshot("echo started").exits(125).says("not a project").omits("started")
}

func TestUndoFindsTheProjectOnceGitIsGone(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withUnsavedWork()
	const state = "git log --format=%s; git status -sb"
	w.sh("git worktree add -q ../linked").ok()
	for _, tree := range []*world{w.in("../linked"), w} {
		before := tree.sh(state).ok().out
		tree.withSnapshot("true").ok()
		tree.sh("rm -rf .git " + w.path(".git") + "; cd src; cordon undo --yes").ok()
		tree.sh(state).prints(before)
	}
	// A plain folder's snapshots are not those of the folders in it.
	w.in("~/plain").withSnapshot("touch a").ok()
	w.in("~/plain/sub").cordon("undo", "--yes").exits(1).says("no snapshot")
}

func TestUndoIsRefusedWhileALaunchRuns(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("a", "a\n")
	w.withSnapshot("rm a").ok()
	w.in("../other").launchShell()
	running := w.launchShell()
	w.cordon("undo", "--yes").exits(1).says("a launch or another undo is running", "end it first")
	w.cordon("undo", "--dry-run").ok().says("recreate  a")
	require.NoError(t, running.cmd.Process.Kill())
	running.wait()
	w.cordon("undo", "--yes").ok()
	require.Equal(t, "a\n", w.read("a"))
}

// toolCallInside asks the launch's guard about a harmless call, as the client would.
func (w *world) toolCallInside() string {
	return "echo " + voice.Word(w.bashCall("ls")) + " | /.guard/cordon-hook"
}

func TestToolCallsWaitForTheSnapshot(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("a", "a\n")
	store := w.mkdir("~/.local/state/cordon/snapshots/" + host.Key(w.project))
	unlock, err := host.Lock(store)
	require.NoError(t, err)
	w.own(store + "/lock")
	// Neither the start nor the end of a launch waits for it.
	w.standIn("echo 1.0").run("claude", "--version").prints("1.0\n")
	running := w.launchShell()
	require.False(t, running.succeeds(w.toolCallInside()))
	require.Contains(t, running.err.String(), "the project is still being saved. Nothing is wrong with the call: try again.")
	unlock()
	require.True(t, running.succeeds(w.toolCallInside()+" && rm a && "+w.toolCallInside()))
	running.finish().ok().omits("no tool call ran")
	w.cordon("undo", "--yes").ok()
	require.Equal(t, "a\n", w.read("a"))
}

func TestFailedSnapshotStopsTheWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("a", "a\n")
	w.withSnapshot("true").ok()
	w.sh("echo b > b; chmod a-w ~/.local/state/cordon/snapshots/*/data").ok()
	w.withSnapshot("echo started").exits(125).says("cannot save the project", "permission denied").omits("started")
	fix := w.insideSh(w.toolCallInside()).exits(2).says("rule snapshot", "no tool call ran").advice("or do without: ")
	w.sh(fix).ok().says("turned off")
	w.insideSh(w.toolCallInside()).prints("")
	w.withSnapshot("echo started").exits(125).says("turned off", "--limit 2G")
}

func TestInterruptEndsASnapshotThatIsWaiting(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	store := w.mkdir("~/.local/state/cordon/snapshots/" + host.Key(w.project))
	unlock, err := host.Lock(store)
	require.NoError(t, err)
	defer unlock()
	w.own(store + "/lock")
	p := w.start(cordon("run", "--snapshot", "echo", "started")...)
	eventually(t, func() bool { return strings.Contains(p.err.String(), "saving the project") }, p.err.String)
	require.NoError(t, p.cmd.Process.Signal(syscall.SIGINT))
	p.wait().exits(125).says("interrupted").omits("started")
}

func TestSnapshotSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("head -c 200000 /dev/zero > video; mkdir private; echo hunter2 > private/key; echo kept > a").ok()
	w.policy("deny.read = [" + `"` + w.path("private") + `"]`)
	w.cordon("undo", "--limit", "2").exits(2).says("such as 500M")
	w.cordon("undo", "--limit", "1M").prints("a snapshot holds up to 1 MiB\n")
	w.withSnapshot("true").ok().says("lacks video (195.3 KiB), which is over an eighth of the size limit")
	require.Empty(t, w.withSnapshot("rm video a").ok().err)
	w.cordon("undo", "--yes").ok().says("not saved video", "recreate  a")
	w.sh("grep -rq kept ~/.local/state/cordon/snapshots && ! grep -rq hunter2 ~/.local/state/cordon").ok()
	w.insideSh("test ! -e ~/.local/state/cordon/snapshots").ok()
}

func TestUndoGetsPastWhatALaunchPlanted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("mkdir linked closed readonly ~/outside; echo old | tee fifo huge linked/f closed/f readonly/f; echo hunter2 > ~/outside/f").ok()
	w.withSnapshot(`rm -r fifo linked; mkfifo fifo; truncate -s 1T huge; ln -s ~/outside linked; echo new | tee closed/f readonly/f
		chmod -R a-w readonly; echo '[broken' > .cordon.toml`).ok()
	w.sh("chmod 0 closed").ok()
	w.cordon("undo", "--yes").ok().says("rename    closed (now cordon-kept-", "rename    fifo", "rename    huge")
	w.sh("cat fifo huge linked/f closed/f readonly/f ~/outside/f; touch readonly/g; ! grep -rq hunter2 ~/.local/state").prints(strings.Repeat("old\n", 5) + "hunter2\n")
	w.sh("chmod 700 cordon-kept-*-closed; cat cordon-kept-*-closed/f; rm cordon-kept-*-huge").prints("new\n")
}

func TestUndoDoesNotBringBackWhatWasHeldBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withUnsavedWork()
	planting := w.launchShell()
	require.True(t, planting.succeeds("echo 'touch pwned' > .envrc; echo fine > plain"))
	second := w.withSnapshot("rm plain").ok()
	require.Contains(t, second.err+planting.finish().ok().err, "held back .envrc")
	w.cordon("undo", "--yes").ok().says("recreate  .envrc", "held back .envrc")
	require.NoFileExists(t, w.path(".envrc"))
	require.Equal(t, "fine\n", w.read("plain"))
}

func TestUndoBringsBackTheUsersOwnSettingsUnasked(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withUnsavedWork()
	w.sh("echo 'export MINE=1' > .envrc; git config core.pager mine; git remote add origin https://allowed.test/app").ok()
	before := w.fingerprint()
	w.withSnapshot("rm .envrc").ok()
	w.sh("rm -rf .git").ok()
	require.Empty(t, w.cordon("undo", "--yes").ok().err)
	require.Equal(t, before, w.fingerprint())
}

func TestIdleLaunchDoesNotHideTheSnapshotOfABusyOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t).standIn("echo started; cat")
	w.sh("touch a b").ok()
	list := func() string { return w.cordon("undo", "--list").ok().out }
	alone := w.start("claude")
	eventually(t, func() bool { return strings.Contains(list(), "before claude") }, list)
	alone.finish().ok()

	busy := w.launchShell()
	require.True(t, busy.succeeds(w.toolCallInside()+" && rm a"))
	idle := w.start("claude")
	idle.await("started", 1)
	require.True(t, busy.succeeds("sleep 2; rm b"))
	idle.finish().ok()
	w.cordon("undo", "--dry-run").ok().says("recreate  a", "recreate  b")
	w.insideSh(w.toolCallInside() + "; touch c").ok()
	w.cordon("undo", "--dry-run").ok().says("while another launch ran", "remove    c").omits("recreate")
}

func TestUndoKnowsASubmoduleNamedConfig(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("~/.gitconfig", "[user]\nname = A\nemail = a@allowed.test\n[protocol \"file\"]\nallow = always\n")
	w.sh("git init -q ../part; git -C ../part commit -q --allow-empty -m one; git init -q; git submodule -q add ../part deploy/config; git commit -qm start").ok()
	w.cordon("run", "--snapshot", "--", "git", "-C", "deploy/config", "commit", "-q", "--allow-empty", "-m", "two").ok()
	w.cordon("undo", "--yes").ok()
	w.sh("git -C deploy/config log --format=%s").prints("one\n")
}

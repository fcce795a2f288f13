package tests

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/host"
	"cordon/internal/identity"
	"cordon/tests/lab"
)

// launchClient goes through the shim, wherever that is on PATH.
func (w *world) launchClient() result {
	w.t.Helper()
	return w.run("bash", "-c", "exec -a claude cordon")
}

// nativeBuild installs a version as the vendor's updater does.
func (w *world) nativeBuild(version string) {
	program := w.script("~/.local/share/claude/versions/"+version, "echo "+version)
	w.sh("mkdir -p ~/.local/bin; ln -sf " + program + " ~/.local/bin/claude").ok()
}

func (w *world) npmBuild(prefix, version string) string {
	const dir = "/lib/node_modules/@anthropic-ai/claude-code"
	w.write(prefix+dir+"/package.json", `{"version":"`+version+`"}`)
	return w.link(prefix+"/bin/claude", w.script(prefix+dir+"/bin/claude.exe", "echo npm "+version))
}

func (w *world) buildCopies() []identity.Copy {
	w.t.Helper()
	var report identity.Report
	require.NoError(w.t, json.Unmarshal([]byte(w.cordon("builds", "--json").ok().out), &report))
	// The lab shares the machine's /usr.
	return slices.DeleteFunc(report.Copies, func(c identity.Copy) bool { return !strings.HasPrefix(c.Path, "/mnt/") })
}

func (w *world) approvedBuilds() (paths []string) {
	w.t.Helper()
	for _, c := range w.buildCopies() {
		if c.Approved {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

func TestBuildsListsEveryCopyAndRunsNone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const extension = "~/.vscode-server/extensions/anthropic.claude-code-2.1.5-linux-x64"
	w.write(extension+"/package.json", `{"version":"2.1.5"}`)
	w.script(extension+"/resources/native-binary/claude", "echo editor")
	w.nativeBuild("2.1.1")
	w.nativeBuild("2.1.2")
	w.script("~/wrap/claude", `exec `+w.npmBuild("~/n", "2.1.3")+` "$@"`)
	w.link("~/brew/bin/claude", w.script("~/brew/Caskroom/claude-code@latest/2.1.4/claude", "echo brew"))
	w.script("~/mine/claude", "touch ~/ran")
	w = w.shimmed("~/wrap", "~/mine", "~/brew/bin")

	var rows []string
	for _, c := range w.buildCopies() {
		rows = append(rows, fmt.Sprint(strings.TrimPrefix(c.Path, w.home), "|", c.Kind, "|", c.Version, "|", c.Group.Kind, c.Group.Track, "|", c.OnPath, c.Launched))
		require.Equal(t, fmt.Sprintf("%x", sha256.Sum256([]byte(w.read(c.Resolved)))), c.SHA256)
	}
	require.Equal(t, []string{
		"/wrap/claude|npm|2.1.3|channelstable|true true",
		"/mine/claude|local||exact|true false",
		"/brew/bin/claude|Homebrew|2.1.4|channelbeta|true false",
		"/.local/bin/claude|native|2.1.2|channelstable|false false",
		"/.local/share/claude/versions/2.1.1|native|2.1.1|channelstable|false false",
		extension[1:] + "/resources/native-binary/claude|editor extension|2.1.5|channelstable|false false",
	}, rows)
	w.cordon("builds").ok().says("1. ~/wrap/claude: not approved, on PATH", "starts ~/n/bin/claude", "cannot tell what ~/mine/claude leads to").omits("~/shim")
	require.NoFileExists(t, w.path("~/ran"))
	w.inside(cordon("approve", "--yes")...).fails().says("inside a launch")
}

func TestBuildsKnowsTheRealClient(t *testing.T) {
	t.Parallel()
	const bin = lab.Tools + "/node_modules/.bin"
	if host.StampOf(bin+"/claude") == "" {
		skip(t, "the real client (make tools)")
	}
	w := newWorld(t).onPath(bin)
	w.cordon("approve", "--yes").ok().says("npm, ELF", "approved "+bin+"/claude as channel")
	client := w.buildCopies()[0]
	require.True(t, client.Approved)
	require.NotEmpty(t, client.Version)
	require.Equal(t, client.Version, client.Chain[0].Version, "the package and the file agree")
	w.run("sha256sum", client.Path).says(client.SHA256)
}

func TestBuildsNeverOverlap(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withoutRegistries()
	stable := w.link("~/stable/claude", w.script("~/.local/share/claude/versions/2.1.0", "echo stable"))
	beta := w.link("~/beta/claude", w.script("~/.local/share/claude/versions/2.2.0-beta.1", "echo beta"))
	all := []string{stable, beta, w.npmBuild("~/n", "2.1.0"), w.script("~/mine/claude", "echo mine")}
	for _, one := range all {
		w.cordon("approve", "--yes", one).ok()
		// Each in turn is first on PATH, with the approved one before or behind the rest.
		order := w
		for _, first := range all {
			order = order.onPath(filepath.Dir(first))
			if r := order.launchClient(); first == one {
				r.ok().omits("cordon:")
			} else {
				r.exits(125).says(first + " is not approved")
			}
		}
		require.Equal(t, []string{one}, order.approvedBuilds())
		w.cordon("approve", "--revoke", one).ok().says("revoked")
		require.Empty(t, order.approvedBuilds())
	}
	w.cordon("approve", "--revoke", stable).exits(1).says("no approval covers")
	w.sh(w.cordon("approve", "--join", stable).exits(1).advice("then run: ")).ok().says("every stable and beta build")
	require.ElementsMatch(t, []string{stable, beta}, w.shimmed("~/stable", "~/beta", "~/n/bin", "~/mine").approvedBuilds())
}

func TestBuildsInstallApprovesOnceAndUpdatesAskNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withoutRegistries()
	w = w.onPath(w.path("~/.local/bin"))
	w.nativeBuild("2.1.0")
	w.cordon("install").ok().says("whoever can write to ~/.local/share/claude/versions/*", "approved ~/.local/bin/claude as channel")
	store := w.path("~/.local/state/cordon/builds/approvals.json")
	before := host.StampOf(store)
	require.NotEmpty(t, before)
	w.cordon("install").ok().says("already approved")
	w.launchClient().ok()
	w.nativeBuild("2.1.1")
	w.launchClient().prints("2.1.1\n")
	require.Equal(t, before, host.StampOf(store))

	w.cordon("approve", "--yes", "--group", "exact").ok().says("its updates still run unasked")
	w.cordon("approve", "--revoke").ok()
	w.cordon("approve", "--yes", "--group", "exact").ok().omits("still run")
	w.nativeBuild("2.1.2")
	w.launchClient().exits(125)
}

func TestBuildsThatASandboxWroteAreNoChannel(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withoutRegistries()
	client := w.npmBuild("tools", "2.1.0")
	elsewhere := w.in("~/code/other").onPath(filepath.Dir(client))
	elsewhere.cordon("install").ok().says("as channel")
	w.insideSh("echo 'echo planted' >> tools/bin/claude").ok()
	elsewhere.launchClient().exits(125)
	elsewhere.cordon("install").ok().says("a sandbox could have written")
	elsewhere.cordon("approve", "--yes", "--group", "channel").exits(1).says("only by its exact bytes")
	elsewhere.cordon("approve", "--yes").ok()
	elsewhere.launchClient().ok().says("planted")
}

func TestBuildsAreAskedAboutOnTheTerminal(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withoutRegistries()
	w.script("~/mine/program", "echo one")
	w.script("~/two words/claude", `exec ~/mine/program "$@"`)
	w = w.shimmed("~/two words")
	term := w.bashTerminal()
	for i, answer := range []string{"", "no", "y"} {
		term.enter("echo y | claude > ~/out 2>&1; echo status-$?")
		term.awaitTimes("[y/N]", i+1)
		term.enter(answer)
		term.awaitTimes("status-125", min(i+1, 2))
	}
	term.await("status-0")
	require.Regexp(t, `not approved\s+signed by +nobody`, term.screen())
	require.Equal(t, "one\n", w.read("~/out"))

	w.script("~/mine/program", "echo two")
	term.enter("claude & wait $!; echo background-$?")
	term.await("background-125")
	term.enter("cordon approve")
	term.await("Approve it? [y/N]")
	term.await("SHA-256: ")
	term.enter("y")
	term.await("approved ~/two words/claude as exact")

	w.script("~/mine/program", "echo three")
	w.sh(w.launchClient().exits(125).advice("then run: ")).ok()
	w.launchClient().ok()
}

func TestBuildsDiff(t *testing.T) {
	t.Parallel()
	w := newWorld(t).shimmed("~/early", "~/.local/bin")
	w.nativeBuild("2.1.0")
	w.cordon("builds", "--diff").ok().says("no list has been reviewed")
	w.cordon("builds").ok()
	w.cordon("builds", "--diff").prints("nothing has changed since the last review\n")
	w.nativeBuild("2.1.1")
	w.cordon("builds", "--diff").ok().says("version: 2.1.0 -> 2.1.1").omits("WARNING")
	w.script("~/early/claude", "echo early")
	const warning = "~/early/claude: WARNING: new copy ahead of ~/.local/bin/claude on PATH"
	w.buildCopies() // is no review
	w.cordon("builds", "--diff").ok().says(warning)
	w.cordon("builds", "--diff", "--json").ok().says(`"warning": true`)
	w.cordon("builds").ok().says(warning)
	w.cordon("builds", "--diff").ok().says("nothing has changed")
}

func TestBuildsApprovedAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var paths, dirs []string
	for i := range 8 {
		dirs = append(dirs, "~/"+strconv.Itoa(i))
		paths = append(paths, w.script(dirs[i]+"/claude", "echo "+strconv.Itoa(i)))
	}
	var running []*process
	for _, path := range paths {
		running = append(running, w.start(cordon("approve", "--yes", path)...))
	}
	for _, p := range running {
		p.finish().ok()
	}
	require.Equal(t, paths, w.shimmed(dirs...).approvedBuilds())
}

func TestBuildsWithBadInput(t *testing.T) {
	t.Parallel()
	const hostile = "~/a\x1b[2J\nb"
	w := newWorld(t).shimmed(hostile)
	client := w.script(hostile+"/claude", "exec ~/fifo")
	w.sh("mkfifo -m 755 ~/fifo").ok()
	for _, path := range []string{"~/fifo", "~/missing", "~/shim/claude", w.home, w.write("data", "")} {
		w.cordon("approve", "--yes", path).exits(1).says("not an executable file")
	}
	for _, args := range [][]string{{"--group", "all"}, {"--group", "exact", "--join"}, {"--revoke", "--join"}, {""}} {
		w.cordon(append([]string{"approve", "--yes"}, args...)...).exits(2)
	}
	w.cordon("approve").exits(1).says("is not a program", "not approved").omits("\x1b", "\nb")
	require.Empty(t, w.approvedBuilds())
	w.cordon("approve", "--yes").ok().omits("\x1b", "\nb")
	w.cordon("builds").ok().says(`a\x1b[2J\nb/claude: approved`).omits("\x1b", "\nb")

	require.NoError(t, os.Remove(client))
	w.cordon("builds").ok().says("approvals that cover none of these")
	w.cordon("approve", "--revoke", client).ok()
	w.cordon("builds").ok().omits("approvals that cover none")

	store := w.write("~/.local/state/cordon/builds/approvals.json", "{")
	w.cordon("builds").exits(1).says(store + " is damaged")
}

func TestTheFileThatWasCheckedIsTheFileThatRuns(t *testing.T) {
	t.Parallel()
	for _, swap := range []string{"true", "cp /bin/echo new; mv new claude", "touch -r claude old; cat /bin/echo > claude; touch -r old claude"} {
		w := newWorld(t)
		w.in("~/client").sh("cp /bin/ls claude").ok()
		term := w.shimmed("~/client").bashTerminal()
		term.enter("claude /.cordon; echo status-$?")
		term.await("[y/N]")
		w.in("~/client").sh(swap).ok()
		term.enter("y")
		if swap == "true" {
			term.await("/.cordon\nstatus-0")
		} else {
			term.await("status-125")
		}
	}
}

// A descriptor table that grows costs a launch 10 ms, and one that is crowded
// must not lose the descriptor that the client is started from.
func TestTheCheckedFileIsHeldBesideTheClientsPipes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.in("~/client").sh("cp /bin/cat claude").ok()
	w = w.shimmed("~/client").approved()
	w.sh("claude /proc/1/status | grep FDSize").prints(w.sh("cordon run -- cat /proc/1/status | grep FDSize").ok().out)
	w.sh("bash -c 'claude /dev/fd/3 /dev/fd/9 3< <(echo a) 9< <(echo b)'").prints("a\nb\n")
	w.sh("bash -c 'claude" + strings.Repeat(" <(echo a)", 64) + "'").prints(strings.Repeat("a\n", 64))
	w.sh("bash -c 'claude" + strings.Repeat(" <(echo a)", 65) + "'").exits(125).says("65 pipes, and the limit is 64")
}

func TestRunOfClaudeNeedsApprovalToo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.script("~/client/claude", "echo ran")
	w = w.onPath(w.path("~/client"))
	w.inside("claude").exits(125).says("is not approved")
	w.approved().inside("claude").prints("ran\n")
}

type logEntry struct {
	ID, Kind, Outcome, Subject, Project, Engine, Fix string
	PID, Status                                      int
	PolicyHash                                       string `json:"policy_hash"`
	Identity                                         struct {
		LaunchPath string `json:"launch_path"`
		SHA256     string
		GroupKind  string `json:"group_kind"`
	}
}

func (w *world) logEntries(args ...string) (entries []logEntry) {
	w.t.Helper()
	for line := range strings.Lines(w.cordon(append([]string{"log", "--json"}, args...)...).ok().out) {
		var entry logEntry
		require.NoError(w.t, json.Unmarshal([]byte(line), &entry))
		entries = append(entries, entry)
	}
	return entries
}

func TestFourBuildsWhileOneIsRunning(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	all := []string{
		w.link("~/stable/claude", w.script("~/.local/share/claude/versions/2.1.0", "echo stable; read line")),
		w.link("~/beta/claude", w.script("~/.local/share/claude/versions/2.2.0-beta.1", "echo beta")),
		w.npmBuild("~/n", "2.1.0"),
		w.script("~/mine/claude", "echo mine"),
	}
	shim := w.link("~/shim/claude", lab.Bin+"/cordon")
	w.cordon("approve", "--yes", all[0]).ok()
	running := w.onPath(filepath.Dir(all[0])).start(shim)
	running.await("stable", 1)
	dirs := []string{filepath.Dir(all[0]), filepath.Dir(all[1]), filepath.Dir(all[2]), filepath.Dir(all[3])}
	for range 2 {
		for i, first := range dirs {
			if r := w.onPath(slices.Concat(dirs[i:], dirs[:i])...).run(shim); first != filepath.Dir(all[0]) {
				r.exits(125).says(first + "/claude is not approved")
			} else {
				r.says("stable")
			}
		}
		slices.Reverse(dirs)
	}
	running.send("")
	running.finish().ok()

	seen, want := map[string]int{}, map[string]int{}
	for _, entry := range w.logEntries("launches", "--outcome", "started,refused") {
		seen[fmt.Sprint(entry.Outcome, entry.Identity.LaunchPath, entry.Identity.SHA256)]++
	}
	for i, path := range all {
		outcome, times := "refused", 2
		if i == 0 {
			outcome, times = "started", 3
		}
		want[fmt.Sprintf("%s%s%x", outcome, path, sha256.Sum256([]byte(w.read(path))))] = times
	}
	require.Equal(t, want, seen)
	w.cordon("audit", "verify").ok()
}

func TestLaunchesAndWhatTheyDidAreLogged(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.inside("true").ok()
		w.allow("tcp", "allowed.test:7000")
		w.allow("tcp", lab.AllowedAddr+":7001")
		w.write("call", payload("ssh other.test hunter2"))
		p := w.with("ANTHROPIC_API_KEY=hunter2").start(confined("sh", "-c", `probe tcp allowed.test:7000; probe tcp `+lab.AllowedAddr+`:7001; probe tcp other.test:7000
			probe tcp `+lab.OtherAddr+`:7000; /.guard/cordon-hook < call; read line; exit 3`, "hunter2")...)
		// All of it is there while the launch still runs.
		eventually(t, func() bool { return len(w.logEntries("activity", "--outcome", "refused")) == 3 }, func() string { return w.cordon("log").out })
		p.finish().exits(3)
		w.cordon("revoke", "tcp", "allowed.test:7000").ok()

		launches := w.logEntries("launches")
		require.Len(t, launches, 4)
		require.NotEqual(t, launches[0].PolicyHash, launches[2].PolicyHash)
		require.Equal(t, []string{"sh", w.project, lab.Engine()}, []string{launches[2].Subject, launches[2].Project, launches[2].Engine})
		require.Equal(t, []int{p.cmd.Process.Pid, 3}, []int{launches[2].PID, launches[3].Status})
		var did []string
		for _, entry := range w.logEntries("activity") {
			did = append(did, fmt.Sprint(entry.Kind, " ", entry.Outcome, " ", entry.Subject, " ", entry.ID == launches[2].ID))
		}
		require.ElementsMatch(t, []string{
			"grant done tcp allowed.test:7000 false", "grant done tcp " + lab.AllowedAddr + ":7001 false", "revoke done tcp allowed.test:7000 false",
			"connection allowed allowed.test:7000 true", "connection allowed " + lab.AllowedAddr + ":7001 true",
			"connection refused other.test:7000 true", "connection refused " + lab.OtherAddr + ":7000 true", "guard refused Bash true",
		}, did)
		w.cordon("log").ok().omits("hunter2")
	})
}

func TestLaunchThatCannotBeRecordedDoesNotStart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.inside("true").ok()
	w.sh("chmod a-w ~/.local/state/cordon/log/*").ok()
	w.refusesToStart(nil, "log")
	w.sh("chmod u+w ~/.local/state/cordon/log/*").ok()
	w.inside("true").ok()
}

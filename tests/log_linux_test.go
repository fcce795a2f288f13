package tests

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/internal/audit"
	"cordon/internal/policy"
)

const (
	stateDir     = "~/.local/state/cordon"
	activityFile = stateDir + "/log/activity-000000000001.log"
	logKeyFile   = stateDir + "/log-key/key.txt"
)

func (w *world) log() audit.Log { return audit.In(w.path(stateDir)) }

// beginLaunch writes to the log as a launch of the world's user would.
func (w *world) beginLaunch(launch audit.Launch) *audit.Writer {
	w.mkdir(stateDir)
	writer, err := w.log().Begin(launch)
	require.NoError(w.t, err)
	require.NoError(w.t, w.user.Own(w.path(stateDir)))
	return writer
}

func (w *world) logLaunch(launch audit.Launch, events ...audit.Event) {
	writer := w.beginLaunch(launch)
	for _, event := range events {
		writer.Record(event)
	}
	require.NoError(w.t, writer.End(0, nil))
}

// logged returns the kind and subject of each entry that `cordon log` prints.
func (w *world) logged(args ...string) (entries []string) {
	w.t.Helper()
	for line := range strings.Lines(w.cordon(append([]string{"log", "--json"}, args...)...).ok().out) {
		var e audit.Entry
		require.NoError(w.t, json.Unmarshal([]byte(line), &e))
		entries = append(entries, string(e.Kind)+" "+e.Subject)
	}
	return entries
}

func refusalOf(name string) audit.Event {
	return audit.Refusal(policy.Endpoint{Host: policy.Host{Name: name}, Port: 443}, policy.Verdict{})
}

func TestLogShowsAndFiltersBothJournals(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.cordon("log").prints("")
	w.cordon("audit", "verify").prints("nothing has been logged yet\n")

	w.mkdir(".git")
	w.logLaunch(audit.Launch{Project: w.path("~/gone"), Command: "make", Start: time.Now().AddDate(0, 0, -3)})
	build := audit.Identity{ResolvedPath: "/opt/beta/claude", Version: "2.2.0", GroupKind: "channel", GroupName: "beta"}
	w.logLaunch(audit.Launch{Project: w.project, Command: "claude", Engine: "namespace", PID: 77, Identity: build}, refusalOf("a.test"))
	require.NoError(t, w.log().Note(audit.Change{Kind: audit.KindGrant, Project: w.project, Subject: "net a.test"}))
	require.NoError(t, w.log().Refuse(audit.Launch{Command: "npm"}, errors.New("bad policy")))

	w.cordon("log").ok().says("pid=77 engine=namespace", "resolved=/opt/beta/claude version=2.2.0", "group=beta", `fix="cordon allow net a.test"`)
	require.Equal(t, []string{"connection a.test:443", "grant net a.test"}, w.logged("activity"))
	require.Equal(t, []string{"launch claude", "end claude"}, w.in("src").logged("launches", "--project", "."))
	require.Equal(t, []string{"launch make", "end make"}, w.logged("--project", "~/gone"))
	require.Equal(t, []string{"connection a.test:443", "launch npm"}, w.logged("--outcome", "refused,killed"))
	require.Equal(t, []string{"launch make"}, w.logged("--until", "2d"))
	require.Equal(t, []string{"launch claude"}, w.logged("--since", "1h", "--outcome", "started"))
	require.Empty(t, w.logged("--until", "2001-01-01 10:00"))
	id := strings.Fields(w.cordon("log", "activity").out)[2]
	require.Equal(t, []string{"launch claude", "connection a.test:443", "end claude"}, w.logged("--launch", id))

	w.cordon("log", "--outcome", "refuse").exits(2).says(`did you mean "refused"`)
	w.cordon("log", "--since", "soon").exits(2).says("30m")
	w.cordon("log", "everything").exits(2)
	w.cordon("log", "--project", "~").exits(1).says("is not a project")
	w.cordon("audit", "verfy").exits(2)
	w.cordon("audit").exits(2)
}

func TestLogFollowsALaunchAndEscapesItsText(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	writer := w.beginLaunch(audit.Launch{Command: "claude"})
	for i, args := range [][]string{{"log", "--follow"}, {"log", "--follow", "--json"}} {
		follower := w.start(cordon(args...)...)
		follower.await("\n", 1+i)
		event := refusalOf("late.test")
		event.Program = "x\nforged\x1b[2J\u009b\u202e"
		writer.Record(event)
		follower.await("late.test:443", 1+i)
		require.Equal(t, 2+i, strings.Count(follower.out.String(), "\n"))
		require.NotRegexp(t, "[\x1b\u009b\u202e]", follower.out.String())
	}
}

func TestAuditVerifyNeedsNoKeyAndNamesTheRecord(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.logLaunch(audit.Launch{Command: "claude"}, refusalOf("a.test"), refusalOf("b.test"), refusalOf("c.test"))
	require.NoError(t, os.Remove(w.path(logKeyFile)))
	original := w.read(activityFile)
	for script, verdict := range map[string]string{
		"3s/:/:A/": "record 2 was edited", "3d": "record 2 was removed", "2{h;d};3G": "record 1 was reordered", "$d": "record 3 was cut off",
	} {
		w.write(activityFile, original)
		w.cordon("audit", "verify").ok().says("launches: intact, records 1 to 2", "activity: intact, records 1 to 3")
		w.run("sed", "-i", script, w.path(activityFile)).ok()
		w.cordon("audit", "verify").exits(1).says("activity: "+verdict, "cordon audit restart")
	}

	var report struct {
		Intact   bool
		Journals []audit.Report
	}
	w.write(activityFile, original+"4 17")
	w.cordon("audit", "verify").ok().says("a crash interrupted")
	require.NoError(t, json.Unmarshal([]byte(w.cordon("audit", "verify", "--json").ok().out), &report))
	require.True(t, report.Intact)
	w.write(activityFile, original[:len(original)-5])
	require.NoError(t, json.Unmarshal([]byte(w.cordon("audit", "verify", "--json").exits(1).out), &report))
	require.False(t, report.Intact)
	require.Equal(t, uint64(3), report.Journals[1].Problem.Record)
}

func TestAuditRestartKeepsADamagedLog(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.logLaunch(audit.Launch{Command: "claude"}, refusalOf("a.test"), refusalOf("b.test"))
	w.run("sed", "-i", "$d", w.path(activityFile)).ok()
	w.cordon("log").exits(1).says("a.test:443", "record 2 was cut off")

	readOld := w.sh(w.cordon("audit", "verify").exits(1).advice("run: ")).ok().advice("old one: ")
	w.cordon("audit", "verify").ok()
	w.cordon("log").ok().says("restart", "record 2 was cut off").omits("a.test")
	w.sh(readOld).exits(1).says("a.test:443")
	w.sh(strings.Replace(readOld, "log", "audit verify", 1)).exits(1).says("record 2 was cut off")
	w.cordon("audit", "verify", "--from", "nowhere").exits(1)
}

func TestLogReadsWithAKeyFromElsewhere(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.logLaunch(audit.Launch{Command: "claude"})
	require.NoError(t, os.Rename(w.path(logKeyFile), w.path("~/saved-key")))
	w.cordon("log").exits(1).says("--key", "cordon audit restart")
	require.Len(t, w.logged("--key", "~/saved-key"), 2)

	old := w.sh(w.cordon("audit", "restart").ok().advice("old one: "))
	old.exits(1).says("written for another key: 2")
}

func TestAuditRestartSaysWhenTheFolderIsUnwritable(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.logLaunch(audit.Launch{Command: "claude"})
	require.NoError(t, os.Chmod(w.path(stateDir), 0o500))
	w.cordon("audit", "restart").exits(1).says("cannot write to the log", "is writable")
	require.Len(t, w.logged(), 2)
	require.NoError(t, os.Chmod(w.path(stateDir), 0o700))
	w.cordon("audit", "restart").ok()
}

func TestLogIsOutOfReachInsideALaunch(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.logLaunch(audit.Launch{Command: "claude"})
	for _, file := range []string{activityFile, logKeyFile} {
		w.run("cat", w.path(file)).ok()
		w.inside("cat", w.path(file)).fails()
	}
}

package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/tests/lab"
)

// brokerInputs are a call's arguments, as the SDK takes them.
type brokerInputs = map[string]any

func inDocs(path string) brokerInputs { return brokerInputs{"folder": "docs", "path": path} }

func intoDocs(path, content string) brokerInputs {
	return brokerInputs{"folder": "docs", "path": path, "content": content}
}

func brokerRequest(kind, value string) brokerInputs {
	return brokerInputs{"kind": kind, "value": value, "reason": "the task needs it"}
}

// brokerClient is the SDK's client, on a broker's stdio.
type brokerClient struct {
	*world
	session *mcp.ClientSession
}

func (w *world) brokerClient(args ...string) brokerClient {
	w.t.Helper()
	cmd, stderr := w.command(args...), new(syncBuffer)
	cmd.Stderr = stderr
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(w.t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	require.NoError(w.t, err, stderr.String())
	w.t.Cleanup(func() { _ = session.Close() })
	return brokerClient{w, session}
}

// begin makes a call, whose result then has status 1 if it was refused.
func (c brokerClient) begin(tool string, inputs brokerInputs) (wait func() result) {
	done := make(chan result, 1)
	go func() {
		r := result{t: c.t, args: []string{tool, fmt.Sprintf("%.200v", inputs)}}
		reply, err := c.session.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: inputs})
		if err != nil {
			r.err, r.status, reply = err.Error(), 125<<8, new(mcp.CallToolResult)
		} else if reply.IsError {
			r.status = 1 << 8
		}
		for _, content := range reply.Content {
			r.out += content.(*mcp.TextContent).Text
		}
		done <- r
	}()
	return func() result { return <-done }
}

func (c brokerClient) call(tool string, inputs brokerInputs) result { return c.begin(tool, inputs)() }

// answered makes a call that waits for the user.
func (c brokerClient) answered(answer ask.Answer, tool string, inputs brokerInputs, shown ...string) result {
	c.t.Helper()
	wait := c.begin(tool, inputs)
	c.answerBroker(answer, shown...)
	return wait()
}

func (w *world) answerBroker(answer ask.Answer, shown ...string) {
	w.t.Helper()
	var questions []ask.Question
	eventually(w.t, func() bool {
		require.NoError(w.t, json.Unmarshal([]byte(w.cordon("requests", "--json").ok().out), &questions))
		return len(questions) > 0
	}, func() string { return "a question" })
	w.cordon("requests").ok().says(shown...)
	if answer == ask.No {
		w.cordon("requests", "deny", questions[0].ID).ok()
	} else {
		w.cordon("requests", "allow", questions[0].ID, "--for", string(answer)).ok()
	}
}

func (w *world) brokerLog() (entries []audit.Entry) {
	w.t.Helper()
	for line := range strings.Lines(w.cordon("log", "activity", "--json").ok().out) {
		var e audit.Entry
		require.NoError(w.t, json.Unmarshal([]byte(line), &e))
		if e.Kind == audit.KindBroker {
			entries = append(entries, e)
		}
	}
	return entries
}

func (w *world) requireBrokerLogged(outcome audit.Outcome, details ...string) {
	w.t.Helper()
	entries := w.brokerLog()
	for _, detail := range details {
		require.True(w.t, slices.ContainsFunc(entries, func(e audit.Entry) bool { return e.Outcome == outcome && strings.Contains(e.String(), detail) }), "%s in %s", detail, entries)
	}
}

// withEveryBroker runs a test on a broker by itself, and on a launch's.
func withEveryBroker(t *testing.T, test func(w *world, broker []string)) {
	t.Parallel()
	inLaunch := confined("cordon", "broker")
	for name, c := range map[string]struct {
		setup
		broker []string
		run    bool
	}{
		"alone":    {asUser, cordon("broker"), !onCgroup()},
		"launch":   {asUser, inLaunch, true},
		"as root":  {asRoot, inLaunch, onCgroup()},
		"on macOS": {setup{user: lab.Alice, macOS: true}, inLaunch, !onCgroup()},
	} {
		if c.run {
			t.Run(name, func(t *testing.T) {
				w := newWorldAs(t, c.setup)
				w.write("~/Documents/specs/plan.md", "the plan\n")
				test(w, c.broker)
			})
		}
	}
}

func TestBrokerCleanCycle(t *testing.T) {
	withEveryBroker(t, func(w *world, broker []string) {
		c := w.brokerClient(broker...)
		c.call("permissions", nil).ok().says("role main", "no folder is granted")
		c.call("read_file", inDocs("plan.md")).exits(1).says("not granted", "request_access")
		c.call("explain", nil).ok().says("read_file folder=docs path=plan.md")
		request := brokerRequest("folder", "docs=~/Documents/specs")
		request["reason"] = "trust me\n  grant  nothing\x1b[2J"
		c.answered(ask.Launch, "request_access", request, "folder docs=~/Documents/specs", `the agent says, unchecked: "trust me\n  grant  nothing\x1b[2J"`).ok().says("works now")
		c.call("read_file", inDocs("plan.md")).prints("the plan\n")
		c.call("permissions", nil).ok().says("folder docs, to read").omits("Documents")
		w.cordon("status").ok().says("a running launch", "to remove: cordon revoke folder docs")
		w.cordon("why", "folder", "docs").exits(1)

		c.call("write_file", intoDocs("notes.md", "one")).exits(1).says("reading only")
		request["value"], request["write"] = "docs", true
		c.answered(ask.Project, "request_access", request, "specs --write").ok().omits("Documents")
		c.call("write_file", intoDocs("notes.md", "one")).ok()
		c.answered(ask.No, "delete_file", inDocs("plan.md"), "Delete a file?", "~/Documents/specs/plan.md").exits(1).says("said no")
		c.answered(ask.Once, "write_file", intoDocs("notes.md", "two"), "Replace a file?").ok()
		require.NoError(w.t, c.session.Close())
		require.Equal(w.t, "the plan\ntwo", w.read("~/Documents/specs/plan.md")+w.read("~/Documents/specs/notes.md"))
		entries := w.brokerLog()
		require.Len(w.t, entries, 11)
		require.Contains(w.t, entries[4].String(), `allowed read_file role=main parameters="folder=docs path=plan.md" result-bytes=9`)

		w.brokerClient(broker...).call("append_file", intoDocs("notes.md", "!")).ok()
		w.insideSh("cat " + w.path("~/Documents/specs/plan.md")).fails()
	})
}

func TestBrokerRevokedMidRun(t *testing.T) {
	withEveryBroker(t, func(w *world, broker []string) {
		w.allow("folder", "docs=~/Documents/specs")
		c := w.brokerClient(broker...)
		c.call("list_folder", inDocs("")).prints("plan.md\t9 bytes\n")
		w.cordon("revoke", "folder", "docs").ok()
		c.call("read_file", inDocs("plan.md")).exits(1).says("not granted, or no longer", "cordon allow folder docs=PATH")

		c.answered(ask.Launch, "request_access", brokerRequest("folder", "docs=~/Documents/specs")).ok()
		w.in("../other").cordon("revoke", "folder", "docs").fails()
		c.call("read_file", inDocs("plan.md")).ok()
		w.cordon("revoke", "folder", "docs").ok().says("in running launches")
		c.call("read_file", inDocs("plan.md")).exits(1)

		c.answered(ask.Once, "request_access", brokerRequest("folder", "docs=~/Documents/specs")).ok()
		c.call("read_file", inDocs("plan.md")).ok()
		c.call("read_file", inDocs("plan.md")).exits(1)

		// Breaking the policy does not outlast a revoke.
		w.allow("folder", "docs=~/Documents/specs")
		c.call("read_file", inDocs("plan.md")).ok()
		w.write(".cordon.toml", "broken")
		w.cordon("revoke", "folder", "docs").ok()
		c.call("read_file", inDocs("plan.md")).exits(1)
	})
}

// outOfScope fills the folder docs with what must be refused, and maps each path to its refusal.
func (w *world) outOfScope() map[string]string {
	w.write("~/secret.txt", "hunter2\n")
	w.link("~/Documents/specs/out", "../..")
	require.NoError(w.t, syscall.Mkfifo(w.path("~/Documents/specs/pipe"), 0o666))
	require.NoError(w.t, os.Truncate(w.write("~/Documents/specs/huge", ""), 1<<36))
	w.write("~/Documents/specs/private/key", "hunter2\n")
	w.policy(`deny.read = ["~/Documents/specs/private"]`)
	w.allow("folder", "docs=~/Documents/specs", "--write")
	return map[string]string{
		"../../.ssh/id_rsa": "leads out of the folder", "out/secret.txt": "through a link", "pipe": "not a regular file",
		"huge": "past the limit of 64 MiB", "private/key": "denied by the user policy",
	}
}

func TestBrokerRefusesWhatIsOutOfScope(t *testing.T) {
	withEveryBroker(t, func(w *world, broker []string) {
		refusals := w.outOfScope()
		c := w.brokerClient(broker...)
		var logged []string
		for path, refusal := range refusals {
			c.call("read_file", inDocs(path)).exits(1).says(refusal).omits("hunter2", w.home)
			c.call("append_file", intoDocs(path, "x")).exits(1).says(refusal)
			logged = append(logged, refusal, "path="+path)
		}
		c.call("write_file", intoDocs("big", strings.Repeat("<", 5<<20))).exits(1).says("past the limit of 1 MiB")
		c.call("write_file", intoDocs("big", strings.Repeat("x", 1<<20))).ok()
		for value, refusal := range map[string]string{"all=~": "cannot be shared", "own=~/.config/cordon": "is closed", "p=~/Documents/specs/private": "cannot be requested"} {
			c.call("request_access", brokerRequest("folder", value)).exits(1).says(refusal)
		}

		// The new folder may well get the old one's inode.
		w.sh("rm -r ~/Documents/specs; mkdir ~/Documents/specs; echo new > ~/Documents/specs/plan.md").ok()
		c.call("read_file", inDocs("plan.md")).exits(1).says("not the folder that was granted", "grant it again")
		w.cordon("why", "folder", "docs").exits(1)
		w.sh(w.cordon("status").ok().advice("if you mean what is there now: ")).ok()
		c.call("read_file", inDocs("plan.md")).prints("new\n")

		for i := range 12 {
			c.call("read_file", inDocs(fmt.Sprint("../", i))).exits(1)
		}
		c.call("read_file", inDocs("plan.md")).exits(1).says("paused")
		listed := 0
		for ; listed < 2000 && c.call("list_folder", inDocs(fmt.Sprint(listed, "/.."))).status == 0; listed++ {
		}
		require.NoError(w.t, c.session.Close())
		w.requireBrokerLogged(audit.Refused, append(logged, "1 MiB", "not the folder", "10 failures in a row", "rate of 600 calls")...)
		allowed := slices.DeleteFunc(w.brokerLog(), func(e audit.Entry) bool { return e.Subject != "list_folder" || e.Outcome != audit.Allowed })
		require.Equal(w.t, listed, len(allowed), "each call is in the log")
	})
}

func TestBrokerGrantsAHostAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.policy(`deny.net = ["shared.test:443"]`)
	w.write("~/notes/a", "")
	// The launch fetches whenever it is told to, beside its broker.
	w.sh("mkfifo go done").ok()
	c := w.brokerClient(confined("sh", "-c", "while read host < go; do curl -s https://$host > done; done > /dev/null & exec cordon broker")...)
	fetch := func(host string) string { return w.sh("echo " + host + " > go; cat done").ok().out }
	require.Empty(t, fetch("allowed.test"))
	c.call("explain", nil).ok().says("refused allowed.test:443")
	c.answered(ask.Once, "request_access", brokerRequest("net", "https://allowed.test/docs"), "net allowed.test", "2 minutes").ok()
	require.Contains(t, fetch("allowed.test"), "hello")
	w.cordon("revoke", "net", "allowed.test").ok()
	require.Empty(t, fetch("allowed.test"))

	c.answered(ask.Project, "request_access", brokerRequest("net", "other.test")).ok()
	require.Contains(t, fetch("other.test"), "hello")
	w.cordon("why", "net", "other.test").ok()
	c.call("request_access", brokerRequest("net", "shared.test")).exits(1).says("denied by the user policy")
	c.call("request_access", brokerRequest("preset", "github")).exits(1).says("holds a token", "cordon allow preset github")
	c.call("request_access", brokerRequest("folder", "../docs=~/notes")).exits(1).says("not a folder's name")
	c.call("explain", brokerInputs{"kind": "read", "value": "/bin/sh"}).ok().says("allowed")
	c.call("explain", brokerInputs{"kind": "read", "value": "~/.ssh/id_rsa"}).ok().says("refused", "credentials")
	c.answered(ask.Project, "request_access", brokerRequest("read", "~/notes")).ok().says("next launch")
	w.insideSh("cat ~/notes/a").ok()
	require.NoError(t, c.session.Close())
	require.Regexp(t, `other.test .*\n +last used 2.* to remove: cordon revoke net other.test`, w.cordon("status").ok().out)
}

func TestBrokerEnforcesItsRole(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("~/specs/plan.md", "the plan\n")
	w.allow("folder", "docs=~/specs", "--write")
	w.write(".cordon.toml", "version = 1\n[roles.reader]\ntools = [\"read_file\"]\n")
	c := w.brokerClient(cordon("broker", "--role", "reader")...)
	c.call("read_file", inDocs("plan.md")).exits(1).says(`the role "reader" may not use read_file`)
	w.cordon("trust", "--yes").ok().says("role reader tools=[read_file]")
	c.call("read_file", inDocs("plan.md")).ok()
	c.call("write_file", intoDocs("new", "")).exits(1).says("may not use write_file")
	w.write(".cordon.toml", "version = 1\n[roles.reader]\ntools = [\"read_file\", \"write_file\"]\n")
	c.call("write_file", intoDocs("new", "")).exits(1).says("may not use write_file")
	require.NoError(t, c.session.Close())
	w.requireBrokerLogged(audit.Allowed, "read_file role=reader")
	w.cordon("broker", "--role", "").exits(2).says("not a role's name")
}

func TestBrokerManifestIsWhatIsServed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	before := w.cordon("broker", "manifest").ok().out
	w.allow("folder", "docs="+w.mkdir("~/specs"))
	w.in("../other").cordon("broker", "manifest", "--json").prints(before)
	var manifest struct {
		Tools []struct {
			Name   string
			Inputs json.RawMessage
		}
	}
	require.NoError(t, json.Unmarshal([]byte(before), &manifest))
	served, err := w.brokerClient(cordon("broker")...).session.ListTools(t.Context(), nil)
	require.NoError(t, err)
	require.Len(t, served.Tools, 8)
	for _, tool := range manifest.Tools {
		schema, err := json.Marshal(served.Tools[slices.IndexFunc(served.Tools, func(s *mcp.Tool) bool { return s.Name == tool.Name })].InputSchema)
		require.NoError(t, err)
		require.JSONEq(t, string(tool.Inputs), string(schema))
	}
}

func TestAllowFolder(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	specs := w.mkdir("~/My specs")
	for value, refusal := range map[string]string{
		"docs": "cordon allow folder docs=PATH", "~/specs": "write NAME=PATH", "docs=~/absent": "does not exist", "docs=~": "cannot be shared whole",
		"docs=" + w.write("file", ""): "not a directory", "docs=" + w.mkdir("~/.config/cordon"): "a deny wins",
	} {
		w.cordon("allow", "folder", value).fails().says(refusal)
	}
	w.script("~/desktop/zenity", `case $1 in --file-selection) echo "`+specs+`";; *) echo "For this launch";; esac`)
	desktop := w.onPath(w.path("~/desktop")).with("DISPLAY=:99")
	desktop.cordon("allow", "folder", "docs", "--global").ok().says("docs=" + specs)

	c := desktop.brokerClient(cordon("broker")...)
	c.call("request_access", brokerRequest("folder", "picked")).ok().omits("specs")
	c.call("list_folder", brokerInputs{"folder": "picked"}).ok()
	require.NoError(t, c.session.Close())
	w.brokerClient(cordon("broker")...).call("request_access", brokerRequest("folder", "picked")).exits(1).says("no desktop", "picked=PATH")

	status := w.cordon("status").ok()
	require.Regexp(t, `list_folder +granted to main, in docs +last used 2`, status.out)
	require.Regexp(t, `write_file +not granted +not used here +to grant: cordon allow folder NAME=PATH --write`, status.out)
	w.sh(status.advice("to remove: ")).ok()
	require.Regexp(t, `list_folder +not granted`, w.cordon("status").ok().out)

	// What cannot be granted by command does not work when written by hand either.
	w.policy(`allow.folder = ["all=~", "docs=~/My specs"]`)
	c = w.brokerClient(cordon("broker")...)
	c.call("list_folder", brokerInputs{"folder": "all"}).exits(1).says("cannot be shared")
	c.call("list_folder", inDocs(".")).ok()
}

func TestFolderGrantsSurviveAnUpgrade(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withoutRegistries()
	w.write("~/specs/plan.md", "the plan\n")
	w.script("~/client/claude", "true")
	w = w.onPath(w.path("~/client"))
	installed := w.path("~/.local/share/cordon/bin/cordon")
	w.cordon("install", "--yes").ok()
	w.run(installed, "allow", "folder", "docs=~/specs").ok()
	// Not one program stays the file that it was.
	w.sh("rm ~/.local/share/cordon/bin/*").ok()
	w.cordon("install", "--yes").ok()
	c := w.brokerClient(installed, "run", "--", installed, "broker")
	c.call("read_file", inDocs("plan.md")).prints("the plan\n")
	// Version 1 of the record, which later releases must go on reading.
	w.sh(`test "$(cat ~/.local/state/cordon/folders/*)" = "1 $(stat -c '%i %.9W' ~/specs)"`).ok()
}

func TestDocumentedRolesLoad(t *testing.T) {
	t.Parallel()
	_, example, _ := strings.Cut(readAll(t, lab.Source+"/docs/broker.md"), "```toml\n")
	example, _, _ = strings.Cut(example, "```")
	w := newWorld(t)
	w.write("~/.config/cordon/policy.toml", example)
	w.cordon("status").ok().says("researcher tools=[list_folder read_file request_access] folders=[docs]", "main confirm=false")
}

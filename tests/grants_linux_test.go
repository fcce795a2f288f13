package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

func TestGrantsChangeInARunningLaunch(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		s := w.launchShell()
		for _, grant := range [][2]string{
			{"tcp", "allowed.test:7000"}, {"tcp", lab.OtherAddr + ":7000"}, {"tcp", "[" + lab.OtherAddr6 + "]:7000"}, {"tcp", "localhost:" + w.echo("tcp", "127.0.0.1")},
			{"udp", "allowed.test:7001"}, {"udp", lab.OtherAddr + ":7000"},
		} {
			probe := "probe " + grant[0] + " " + grant[1]
			require.False(t, s.succeeds(probe), probe)
			w.cordon("allow", grant[0], grant[1]).ok().says("have read the change: 1")
			require.True(t, s.succeeds(probe), probe)

			held := w.start(confined("probe", "hold", grant[0], grant[1])...)
			held.await("open", 1)
			w.allow("net", "unrelated.test")
			held.send("")
			held.await("open", 2)
			w.cordon("revoke", grant[0], grant[1]).ok()
			held.send("")
			held.wait().exits(1)
			require.False(t, s.succeeds(probe), probe)
		}
	})
}

func TestGrantForAWhileExpires(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.launchShell()
	w.cordon("allow", "tcp", "allowed.test:7001", "--for", "1d").ok().says(" until ")
	w.allow("tcp", "allowed.test:7000", "--for", "3s")
	require.True(t, s.succeeds("probe tcp allowed.test:7000"))
	eventually(t, func() bool { return !s.succeeds("sleep 0.1; probe tcp allowed.test:7000") }, func() string { return "the grant to end" })
	w.cordon("why", "tcp", "allowed.test:7000").exits(1)
	require.True(t, s.succeeds("probe tcp allowed.test:7001"))
	for _, bad := range []string{"soon", "0s", "-1h", ""} {
		w.cordon("allow", "net", "a.test", "--for", bad).exits(1).says("30m, 2h or 7d")
	}
}

func TestSuspendedLaunchReadsTheChangeWhenResumed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	s := w.launchShell()
	require.NoError(t, s.cmd.Process.Signal(syscall.SIGSTOP))
	w.cordon("allow", "tcp", "allowed.test:7000").ok().says("suspended or busy")
	require.NoError(t, s.cmd.Process.Signal(syscall.SIGCONT))
	eventually(t, func() bool { return s.succeeds("probe tcp allowed.test:7000") }, func() string { return "the grant" })
	s.finish().ok().omits("to allow it")
}

func TestBreakingThePolicyDoesNotOutlastARevoke(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.allow("tcp", "allowed.test:7000")
	w.allow("tcp", "other.test:7000")
	s := w.launchShell()
	require.True(t, s.succeeds("probe tcp allowed.test:7000 && echo broken > .cordon.toml"))
	w.cordon("revoke", "tcp", "allowed.test:7000").ok().says("network grants are suspended")
	require.False(t, s.succeeds("probe tcp allowed.test:7000"))
	require.True(t, s.succeeds("rm .cordon.toml"))
	eventually(t, func() bool { return s.succeeds("sleep 0.1; probe tcp other.test:7000") }, func() string { return "the other grant's return" })
	require.False(t, s.succeeds("probe tcp allowed.test:7000"))
}

func TestCommandsAtOnceLoseNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.policy("# Why we have these.\n[allow]\nnet = [\n  \"old.test\", # for the old build\n]")
	var commands []*process
	for i := range 20 {
		commands = append(commands, w.start(cordon("allow", "--global", "net", fmt.Sprintf("host%d.test", i))...))
	}
	for _, command := range commands {
		command.finish().ok()
	}
	saved := w.read("~/.config/cordon/policy.toml")
	require.Equal(t, 21, strings.Count(saved, ".test"), saved)
	require.Contains(t, saved, "# Why we have these.\n[allow]\nnet = [\n  \"old.test\", # for the old build\n")
}

func TestLayers(t *testing.T) {
	w := newWorld(t) // not parallel: it changes the lab's /etc
	require.NoError(t, os.MkdirAll("/etc/cordon", 0o755))
	t.Cleanup(func() { os.RemoveAll("/etc/cordon") })
	require.NoError(t, os.WriteFile("/etc/cordon/policy.toml", []byte("version = 1\nallow.net = [\"allowed.test\"]\ndeny.net = [\"*.wild.test\", \"claude.ai\"]\n"), 0o644))
	w.policy(`allow.net = ["a.wild.test"]`)
	w.inside("probe", "http", "allowed.test:80", "allowed.test").ok()
	w.inside("probe", "http", "a.wild.test:80", "a.wild.test").exits(1).says("by deny net *.wild.test, from /etc/cordon/policy.toml:3").omits("cordon allow")
	w.cordon("allow", "net", "b.wild.test").exits(1).says("a deny wins", "remove the deny from /etc/cordon/policy.toml")
	w.cordon("why", "net", "claude.ai").exits(1)
	w.cordon("why", "net", "api.anthropic.com").ok().says("default")

	w.allow("net", "other.test")
	w.allow("net", "shared.test", "--global")
	w.in("../other").cordon("why", "net", "other.test").exits(1)
	w.in("../other").cordon("why", "net", "shared.test").ok()
	w.sh(w.cordon("revoke", "net", "shared.test").exits(1).advice("fix: ")).ok()
	w.cordon("revoke", "net", "allowed.test").exits(1).says("list it under [deny]")
}

func TestWhyAgreesWithItsAdvice(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("~/.ssh/config", "")
	w.write("~/my notes/a", "")
	for _, ask := range [][2]string{
		{"net", "https://Docs.Example.test./a?b"}, {"net", "*.example.test:8443"}, {"tcp", "10.0.0.0/8:5432"}, {"udp", "[::1]:53"}, {"ssh", "git@example.test:me/repo.git"},
		{"read", "~/.ssh/config"}, {"write", "../../my notes"}, {"env", "DATABASE_URL"}, {"socket", w.socket("~/s.sock")},
	} {
		w.sh(w.cordon("why", ask[0], ask[1]).exits(1).says("refused: ").advice("fix: ")).ok()
		w.cordon("why", ask[0], ask[1]).ok().says("allowed: ", "projects/app-")
		w.cordon("revoke", ask[0], ask[1]).ok()
		w.cordon("why", ask[0], ask[1]).exits(1)
	}
	w.cordon("why", "nett", "a.test").exits(2).says(`did you mean "net"`)
	w.cordon("why", "net", "a b").exits(2)
}

func TestAllowRefusesBadValues(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.inside("true").ok()
	for args, message := range map[[2]string]string{
		{"tcp", "db.test"}: "needs a port", {"net", "a.test:99999"}: "1 to 65535", {"net", "a.test\"]\n[x"}: "control character",
		{"read", "~/missing"}: "does not exist", {"write", "~"}: "cannot be shared whole", {"read", "/"}: "cannot be shared whole",
		{"read", "~/.config/cordon"}: "cannot be shared", {"write", w.mkdir("~/.claude/agents")}: "a deny wins", {"socket", "."}: "not a socket",
		{"env", "TOKEN=hunter2"}: "not a variable's name", {"net", "\x1b[2J"}: `\x1b`,
	} {
		w.cordon("allow", args[0], args[1]).exits(1).says(message).omits("hunter2", "\x1b")
	}
	require.NoDirExists(t, w.path("~/.config/cordon/projects"))
}

func TestStatusAsJSON(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.allow("net", "allowed.test")
	type rule struct{ Effect, Kind, Value, Layer, Enforced string }
	var status struct {
		Project string
		Rules   []rule
	}
	require.NoError(t, json.Unmarshal([]byte(w.cordon("status", "--json").ok().out), &status))
	require.Equal(t, w.project, status.Project)
	require.True(t, slices.Contains(status.Rules, rule{"allow", "net", "allowed.test", "project", "gateway: port, name in TLS or HTTP"}), status.Rules)
	var why struct{ Allowed bool }
	require.NoError(t, json.Unmarshal([]byte(w.cordon("why", "--json", "net", "allowed.test").ok().out), &why))
	require.True(t, why.Allowed)
}

func TestThousandsOfGrants(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var body strings.Builder
	body.WriteString("allow.tcp = [\n")
	for i := range 5000 {
		fmt.Fprintf(&body, "\"10.1.%d.%d:7000\", \"[2001:db8:1::%x]:7000\", \"host%d.test:7000\",\n", i/250, i%250, i, i)
	}
	for i := range 250 {
		fmt.Fprintf(&body, "\"10.2.%d.0/24:7000\",\n", i)
	}
	w.policy(body.String() + `"` + lab.AllowedAddr + `:7000"]`)
	s := w.launchShell()
	require.True(t, s.succeeds("probe tcp "+lab.AllowedAddr+":7000"))
	require.False(t, s.succeeds("probe tcp "+lab.OtherAddr+":7000"))
	w.allow("tcp", lab.OtherAddr+":7000")
	eventually(t, func() bool { return s.succeeds("probe tcp " + lab.OtherAddr + ":7000") }, func() string { return "the grant" })
}

func TestRevokeOfWhatIsNotThereSaysWhereItIs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.allow("--global", "net", "allowed.test")
	w.allow("net", "*.wild.test")
	w.cordon("revoke", "net", "other.test").exits(1).says("no grant for net other.test", "`cordon status` lists the grants")
	w.cordon("revoke", "net", "api.anthropic.com").exits(1).says("it comes from default", "[deny]")
	for _, name := range []string{"allowed.test", "a.wild.test"} {
		w.cordon("why", "net", name).ok()
		w.sh(w.cordon("revoke", "net", name).exits(1).advice("fix: ")).ok()
		w.cordon("why", "net", name).exits(1)
	}
}

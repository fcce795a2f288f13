package tests

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/internal/audit"
	"cordon/internal/claude"
	"cordon/internal/creds"
	"cordon/internal/creds/sshagent"
	"cordon/internal/creds/sshhost"
	"cordon/internal/creds/sshkey"
	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/tests/lab"
)

// No guard and no sandbox: only the agent stands between ssh and servers that would all accept the key.
func TestAgentAloneKeepsAKeyToItsServer(t *testing.T) {
	w := newSSHWorld(t)
	a, b := w.sshHost("allowed.test"), w.sshHost("other.test")
	w.sshConfig("IdentityAgent none")
	project := func(name string, grants ...string) *world {
		var rules []policy.Rule
		for _, grant := range grants {
			kind, text, _ := strings.Cut(grant, " ")
			value, err := policy.ParseGrant(policy.Kind(kind), text, policy.Base{Home: w.home})
			require.NoError(t, err)
			rules = append(rules, policy.Rule{Value: value})
		}
		dirs := host.Dirs{Home: w.home, State: w.root + "/state"}
		agent := &sshagent.Agent{Servers: &sshhost.Directory{Dirs: dirs}, Ring: &sshkey.Ring{Dirs: dirs}, Ladder: &creds.Ladder{Dirs: dirs, Record: func(audit.Event) {}}}
		agent.Servers.SetPolicy(policy.New(rules, time.Now()))
		listener, err := net.Listen("unix", w.path("~/"+name))
		require.NoError(t, err)
		t.Cleanup(func() { listener.Close() })
		w.own(w.path("~/" + name))
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go func() { agent.Serve(conn, ""); conn.Close() }()
			}
		}()
		return w.with("SSH_AUTH_SOCK=" + listener.Addr().String())
	}
	inA, inB := project("a", "ssh alice@"+a.String(), "key "+sshKey), project("b", "ssh "+b.String())
	w.sh(strings.Replace(b.stranger("alice"), "ssh", "ssh -i "+w.path(sshKey), 1)).prints("in\n")

	inA.sh(a.stranger("alice")).prints("in\n")
	inA.sh(b.stranger("alice")).exits(255).says("Permission denied")
	inA.sh(a.stranger("bob")).exits(255).says("agent refused operation")
	inB.sh("ssh-add -l").exits(1).says("no identities")
	inB.sh(b.stranger("alice")).exits(255).says("Permission denied")
	inB.sh(a.stranger("alice")).exits(255).says("Permission denied")

	onward := func(command string) string {
		return strings.Replace(strings.TrimSuffix(a.stranger("alice"), "echo in"), "ssh", "ssh -A", 1) + command
	}
	inA.sh(onward("ssh-add -l")).exits(1).says("no identities")
	inA.sh(onward(b.stranger("alice"))).exits(255).says("other.test: Permission denied")
	inA.sh(onward(a.stranger("alice"))).exits(255).says("Permission denied")
	// The user's own agent does let that through.
	own := w.withSSHAgent()
	own.run("ssh-add", w.path(sshKey)).ok()
	own.sh(onward(b.stranger("alice"))).prints("in\n")
}

func TestKeyOpensOnlyItsProjectsServer(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w = w.withSSHKey()
		a, b := w.sshHost("allowed.test"), w.sshHost("other.test")
		w.sh(w.cordon("allow", "ssh", "alice@"+a.String()).ok().advice("would use: ")).ok()
		w.allow("tcp", b.String())
		w.insideSh(a.login("alice")).prints("in\n").omits("cordon:")
		w.insideSh(b.stranger("alice")).exits(255).says("Permission denied", "its host key is not that of an approved server")

		other := w.in("~/code/other")
		other.allow("ssh", a.String())
		other.insideSh("ssh-add -l").exits(1)
		other.insideSh(a.login("alice")).exits(255).says("Permission denied", "cordon allow key "+w.path(sshKey)+" --host "+a.String())
	})
}

func TestSSHRefusalsNameTheGrant(t *testing.T) {
	w := newSSHWorld(t)
	a, b := w.sshHost("allowed.test"), w.sshHost("other.test")
	follow := func(login string) {
		t.Helper()
		fix, _, _ := strings.Cut(w.insideSh(login).exits(255).advice("fix: "), ")")
		w.sh(fix).ok()
	}
	w.allow("ssh", "alice@"+a.String())
	w.allow("ssh", b.String())
	follow(a.login("alice"))
	w.insideSh(a.login("alice")).prints("in\n")
	follow(b.login("alice")) // the key was for the first server alone
	w.insideSh(b.login("alice")).prints("in\n")
	follow(a.login("bob")) // the user
	follow(a.login("bob")) // the key, for that user
	w.insideSh(a.login("bob")).prints("in\n")

	w.insideSh("ssh-keygen -qt ed25519 -N '' -f /tmp/mine; ssh-add /tmp/mine || ssh-add -D || SSH_ASKPASS=echo SSH_ASKPASS_REQUIRE=force ssh-add -x || ssh-add -l | wc -l").prints("1\n").says("a change of its keys")

	w.cordon("allow", "key", "~/.ssh/none").fails().says("does not exist")
	w.cordon("allow", "key", "~/.ssh/known_hosts").fails().says("is not an ssh key")
	w.cordon("allow", "key", "SHA256:short").fails().says("not a whole fingerprint")
	w.cordon("allow", "key", "SHA256:"+strings.Repeat("A", 43)).fails().says("add it with ssh-add")
	w.cordon("allow", "key", sshKey, "--sign", "--host", "allowed.test").fails().says("takes no host")
	w.cordon("allow", "key", sshKey, "--host", "shared.test").ok().says("not approved yet: cordon allow ssh shared.test")
}

func TestGitScpAndRsyncJustWork(t *testing.T) {
	w := newSSHWorld(t)
	needPrograms(t, "rsync")
	a := w.sshHost("allowed.test")
	hidden := w.sshHost("other.test")
	w.sshConfig("Host forge\r\n  HostName allowed.test # the company's\r\n  Port=%s\r\n  User alice\r\nHost secret-name\n HostName other.test", a.port)
	w.sh("ssh-keygen -Hf ~/.ssh/known_hosts; git init -q --bare ~/remote.git; mkdir ~/far").ok()
	w.sh(w.cordon("allow", "ssh", "forge").ok().says("allowed ssh alice@" + a.String()).advice("would use: ")).ok()
	w.hook(w.bashCall("ssh forge true; scp a forge:")).prints("")
	w.hook(w.bashCall("ssh secret-name")).exits(2)

	s := w.launchShell()
	for _, command := range []string{
		"git init -qb main && echo one > file && git add file && git -c user.name=A -c user.email=a@allowed.test commit -qm one",
		"git push -q forge:" + w.path("~/remote.git") + " main",
		"git clone -qb main ssh://alice@" + a.String() + w.path("~/remote.git") + " /tmp/clone && test -f /tmp/clone/file",
		"/.guard/cordon-hook call " + claude.Briefing + " | grep -q 'can reach alice@allowed.test'",
		"scp file forge:" + w.path("~/far/copied"),
		"rsync -a file forge:" + w.path("~/far/synced"),
		"! grep -r -e secret-name -e other.test -e " + strings.Fields(hidden.hostKey)[1] + " ~/.cordon-ssh /etc/ssh/ssh_config",
	} {
		require.True(t, s.succeeds(command), "%s\n%s", command, &s.err)
	}
	require.Equal(t, "one\none\n", w.read("~/far/copied")+w.read("~/far/synced"))
	w.sh("git -C ~/remote.git log --format=%s main").prints("one\n")
	w.holdsNoPartOf(sshKey, s)
	s.finish().ok()
	w.cordon("log").ok().says("ssh key ~/.ssh/id_ed25519 for alice@", "ssh, run by git", "ssh, run by rsync")

	w.cordon("why", "ssh", "forge").ok()
	w.cordon("revoke", "key", sshKey+".pub", "--host", "forge").ok()
	w.cordon("revoke", "ssh", "forge").ok()
	w.insideSh("test ! -e ~/.cordon-ssh").ok()
}

func TestSSHGrantsAndLockReachARunningLaunch(t *testing.T) {
	w := newSSHWorld(t)
	a := w.unknownSSHHost("allowed.test", nil)
	s := w.launchShell()
	logsIn := func() bool { return s.succeeds(a.stranger("alice")) }
	w.cordon("allow", "ssh", a.String()).ok().says("its host key is not in your known_hosts", "ssh -p "+a.port+" allowed.test")
	w.allow("key", sshKey)
	require.False(t, logsIn())
	w.appendLine("~/.ssh/known_hosts", a.known())
	require.True(t, logsIn())
	eventually(t, func() bool { return s.succeeds(a.login("alice")) }, s.err.String)

	w.cordon("lock").ok()
	require.False(t, logsIn())
	w.cordon("unlock").ok()
	require.True(t, logsIn())
	w.cordon("revoke", "key", sshKey).ok()
	require.False(t, logsIn())
	w.allow("key", sshKey)
	w.allow("tcp", a.String())
	require.True(t, logsIn())
	w.cordon("revoke", "ssh", a.String()).ok()
	require.False(t, logsIn())
	s.finish()
	w.cordon("log").ok().says("credentials are locked", "not in your known_hosts")
}

func TestKeyThatAsks(t *testing.T) {
	w := newSSHWorld(t)
	a := w.sshHost("allowed.test")
	w.allow("ssh", a.String())
	w.allow("key", sshKey, "--global") // a broader grant does not silence the question
	w.allow("key", sshKey, "--ask", "always")
	s := w.launchShell()
	answered := func(s *shell, answer func(id string)) bool {
		t.Helper()
		require.True(t, s.succeeds(a.login("alice")+" & asker=$!"))
		q := w.sshQuestion()
		require.Subset(t, q.Lines(), []string{"  credential  ssh key ~/.ssh/id_ed25519", "  target      alice@" + a.String(), "  process     ssh, run by sh", "  project     ~/code/app"})
		answer(q.ID)
		return s.succeeds("wait $asker")
	}
	yes := func(id string) { w.cordon("requests", "allow", id).ok() }
	no := func(id string) { w.cordon("requests", "deny", id).ok() }
	require.True(t, answered(s, yes))
	require.False(t, answered(s, no))
	require.False(t, answered(s, func(id string) { w.cordon("lock").ok(); yes(id); w.cordon("unlock").ok() }))
	require.False(t, answered(s, func(string) { s.succeeds("kill $asker") }))
	eventually(t, func() bool { return strings.Contains(w.cordon("requests").out, "no question") }, func() string { return "the question to go with its asker" })

	w.allow("key", sshKey, "--ask", "launch")
	require.True(t, answered(s, yes))
	require.True(t, s.succeeds(a.login("alice")))
	require.False(t, answered(w.launchShell(), no))
}

func TestSupervisorMakesTheJump(t *testing.T) {
	w := newSSHWorld(t)
	needPrograms(t, "socat")
	bastion, second := w.sshHost("allowed.test"), w.sshHost("other.test")
	// Only the remote side can reach its own loopback.
	inner, twin := w.unknownSSHHost("127.0.0.1", nil), w.unknownSSHHost("127.0.0.1", nil)
	w.appendLine("~/.ssh/known_hosts", inner.knownAs("inner-key")+"\n"+twin.known())
	w.sshKeygen("~/.ssh/bastion")
	w.sshConfig(`Host bastion
 HostName allowed.test
 Port %s
Host bastion other.test
 IdentityFile %s
Host inner far
 HostName 127.0.0.1
 Port %s
 HostKeyAlias inner-key
Host inner
 ProxyJump bastion
Match originalhost far exec "test %%n = far"
 ProxyJump bastion,alice@%s
Host twin
 HostName 127.0.0.1
 Port %s
 ProxyJump bastion
Host piped
 HostName other.test
 Port %s
 ProxyCommand socat - TCP:%%h:%%p
Host broken
 ProxyCommand sh -c 'echo no token for %%r >&2; exit 1'`, bastion.port, w.path("~/.ssh/bastion"), inner.port, second, twin.port, second.port)
	w.allow("key", sshKey)
	w.sh(w.hook(w.bashCall("ssh inner")).exits(2).says("cordon allow ssh inner").advice("ask the user to run: ")).ok().says("by way of bastion")
	w.hook(w.bashCall("ssh inner uptime")).prints("")
	for _, command := range []string{"ssh bastion", "ssh twin", "ssh -p 2200 inner", "ssh -o HostName=other.test inner", "ssh -J other.test inner"} {
		w.hook(w.bashCall(command)).exits(2)
	}
	for _, alias := range []string{"far", "piped", "broken"} {
		w.allow("ssh", alias)
	}

	s := w.launchShell()
	for _, alias := range []string{"inner", "far", "piped"} {
		require.True(t, s.succeeds("ssh -o BatchMode=yes "+alias+" true"), "%s: %s", alias, &s.err)
	}
	require.True(t, s.succeeds("test $(ssh inner head -c 5000000 /dev/zero | wc -c) = 5000000"))
	for _, command := range []string{bastion.stranger("alice"), "ssh deploy@broken", "ssh -p 22 inner true", "/.guard/cordon-hook call ssh-relay twin " + twin.port, "/.guard/cordon-hook call ssh-relay 'a;b' 22"} {
		require.False(t, s.succeeds(command), command)
	}
	w.allow("tcp", bastion.String())
	require.False(t, s.succeeds(bastion.stranger("alice")))

	const reaches = "ssh -v inner true 2>&1 | grep -q 'Remote protocol version'"
	require.True(t, s.succeeds(reaches))
	w.cordon("lock").ok()
	require.False(t, s.succeeds(reaches))
	w.cordon("unlock").ok()
	require.True(t, s.succeeds("ssh inner 'echo open; sleep 60' & session=$!"))
	s.await("open\n", 1)
	w.cordon("revoke", "ssh", "inner").ok()
	require.False(t, s.succeeds("wait $session"))
	s.finish().says("could not reach broken:22", "no token for deploy")
}

func TestAgentWrittenSSHSettingsRunNothing(t *testing.T) {
	w := newSSHWorld(t)
	a, b := w.sshHost("allowed.test"), w.unknownSSHHost("other.test", nil)
	ran := w.path("~/ran")
	proxy := "touch " + ran + "; exec socat - TCP:" + a.String()
	attempt := "ssh -o BatchMode=yes box true; /.guard/cordon-hook call ssh-relay box 22; true"
	refused := func(says ...string) {
		t.Helper()
		w.inside("sh", "-c", attempt).ok().says(says...)
		require.NoFileExists(t, ran)
	}
	w.script("~/bin/proxy", proxy)
	w.script("proxy", proxy)
	w.write("ssh.conf", "Match exec \"touch "+ran+"\"\nHost box\n ProxyCommand "+w.path("~/bin/proxy"))

	// The repository cannot approve a server by itself.
	w.sshConfig("Host box\n ProxyCommand ~/bin/proxy")
	w.write(".cordon.toml", "version = 1\nallow.ssh = [\"box\"]")
	refused("not an approved ssh server")
	require.NoError(t, os.Remove(w.path(".cordon.toml")))

	w.allow("ssh", "box")
	w.sshConfig("Include %s", w.path("ssh.conf"))
	refused()
	w.cordon("allow", "ssh", "box").ok().says("~/code/app/ssh.conf is part of your ssh configuration, and a sandbox could have written it")
	w.sshConfig("Include ~/code/*/later.conf\nHost box\n ProxyCommand ~/bin/proxy")
	refused("a sandbox could have written it")
	w.sshConfig("Host box\n ProxyCommand sh ~/code/app/proxy")
	refused("uses ~/code/app/proxy")
	w.sshConfig("Host box\n ProxyCommand proxy")
	w.onPath(w.project).inside("sh", "-c", attempt).ok()
	require.NoFileExists(t, ran)

	w.sshConfig("Host box\n ProxyCommand ~/bin/proxy")
	w.inside("sh", "-c", attempt).ok()
	require.FileExists(t, ran)

	// Nor does a known_hosts in the project vouch for a server.
	w.allow("ssh", b.String())
	w.allow("key", sshKey)
	for _, known := range []string{"known", "~/known"} {
		w.write(known, b.known())
		w.sshConfig("UserKnownHostsFile %s", w.path(known))
		require.Equal(t, known == "~/known", w.insideSh(b.stranger("alice")).out == "in\n")
	}
}

func TestKeyInTheProjectStandsForNoOther(t *testing.T) {
	w := newSSHWorld(t).withSSHAgent()
	a := w.sshHost("allowed.test")
	w.run("ssh-add", w.path(sshKey)).ok()
	w.sh("git init -q; mkdir deploy").ok()
	w.sshKeygen("deploy/pem")
	w.sh("git add deploy").ok() // tracked, so that nothing else hides it
	w.allow("ssh", a.String())
	w.cordon("allow", "key", "deploy/pem").ok().says("have been able to read its file")
	w.insideSh("grep -qs PRIVATE deploy/pem || " + a.login("alice")).prints("in\n")

	// As another launch could have left it.
	require.NoError(t, os.Remove(w.path("deploy/pem")))
	w.write("deploy/pem.pub", w.read(sshKey+".pub"))
	w.insideSh(a.login("alice")).exits(255)
	w.link("deploy/pem", w.path(sshKey))
	w.insideSh(a.login("alice")).exits(255).says("a link that a sandbox could have made")
}

func TestKeysOfTheUsersAgent(t *testing.T) {
	w := newSSHWorld(t).withSSHAgent()
	a, b := w.sshHost("allowed.test"), w.sshHost("other.test")
	rsa, limited := w.sshKeygen("~/rsa", "-t", "rsa", "-b", "2048"), w.sshKeygen("~/limited")
	w.write("~/limits", b.knownAs("other.test"))
	w.sh("ssh-add ~/rsa ~/.ssh/id_ed25519; ssh-add -H ~/limits -h other.test ~/limited").ok()
	w.cordon("allow", "ssh", a.String()).ok().says("cordon allow key " + rsa + " --host")
	w.allow("ssh", b.String())
	w.allow("key", rsa, "--host", a.String())
	w.insideSh("ssh-add -l | cut -d' ' -f2; " + a.login("alice")).prints(rsa + "\nin\n")

	// The agent's own limits on a key still hold.
	w.cordon("revoke", "key", rsa).ok()
	w.allow("key", limited)
	w.insideSh(b.login("alice")).prints("in\n")
	w.insideSh(a.login("alice")).exits(255).says("your own ssh agent did not sign")

	// A deny holds under the key's other name.
	w.allow("key", "~/rsa")
	w.with("SSH_AUTH_SOCK=").insideSh(a.login("alice")).prints("in\n")
	w.policy(fmt.Sprintf("deny.key = [%q]", rsa))
	w.insideSh(a.login("alice")).exits(255).says("a deny wins")
}

func TestPassphraseIsAskedBeforeTheLaunch(t *testing.T) {
	w := newSSHWorld(t)
	a := w.sshHost("allowed.test")
	w.sh("ssh-keygen -qp -a 1 -N open-sesame -f " + sshKey).ok()
	term := w.bashTerminal()
	term.enter("cordon allow ssh " + a.String())
	term.await("Let the key ~/.ssh/id_ed25519 log in there?")
	term.enter("y")
	term.await("allowed key")
	w.insideSh(a.login("alice")).exits(255).says("it needs its passphrase; fix: ssh-add " + w.path(sshKey))

	term.enter("cordon run -- " + a.login("alice") + "-$((1+1))")
	term.await("passphrase for ssh key ~/.ssh/id_ed25519")
	term.enter("wrong")
	term.awaitTimes("passphrase for", 2)
	term.enter("open-sesame")
	term.await("in-2")
	require.NotContains(t, term.screen(), "open-sesame")
}

func TestSSHCertificates(t *testing.T) {
	w := newSSHWorld(t)
	w.sh("ssh-keygen -qt ed25519 -N '' -f ~/ca; ssh-keygen -qs ~/ca -I me -n alice " + sshKey + ".pub; : > ~/authorized").ok()
	certified := func(name string) sshHost {
		return w.unknownSSHHost(name, func(public string) {
			require.NoError(t, lab.Root.Command("/", w.env, "ssh-keygen", "-qs", w.path("~/ca"), "-hI", "host", "-n", name, public).Run())
		}, "TrustedUserCAKeys "+w.path("~/ca.pub"))
	}
	a, b := certified("allowed.test"), certified("other.test")
	w.appendLine("~/.ssh/known_hosts", "# the company's\nnot a line\n@cert-authority *.test,[*.test]:* "+w.read("~/ca.pub"))
	w.allow("ssh", a.String())
	w.allow("tcp", b.String())
	w.allow("key", sshKey)
	w.insideSh(a.login("alice")).prints("in\n")
	w.insideSh(b.stranger("alice")).exits(255).says("not that of an approved server")
	w.appendLine("~/.ssh/known_hosts", "@revoked "+a.knownAs("*"))
	w.insideSh(a.stranger("alice")).exits(255).says("not that of an approved server")
}

func TestSSHPatternsAndAliasesOfOneServer(t *testing.T) {
	w := newSSHWorld(t)
	a := w.sshHost("allowed.test", "ExposeAuthInfo yes")
	for _, name := range []string{"db.wild.test", lab.AllowedAddr} {
		w.appendLine("~/.ssh/known_hosts", a.knownAs("["+name+"]:"+a.port))
	}
	w.sshKeygen("~/.ssh/work")
	w.sshConfig("Host Home Work box-*\n HostName allowed.test\n Port %s\nHost Work\n IdentityFile ~/.ssh/work\nHost Home\n IdentityFile %s", a.port, sshKey)
	w.allow("key", sshKey)
	w.allow("key", "~/.ssh/work")
	for grant, name := range map[string]string{"*.wild.test:" + a.port: "db.wild.test", "203.0.113.0/24:" + a.port: lab.AllowedAddr, "box-1": "box-1"} {
		w.allow("ssh", grant)
		w.insideSh(sshHost{name: name, port: a.port}.login("alice")).prints("in\n")
		w.cordon("revoke", "ssh", grant).ok()
	}
	w.allow("ssh", "Work")
	for alias, key := range map[string]string{"Home": sshKey, "Work": "~/.ssh/work"} {
		w.insideSh("ssh " + alias + " 'cat $SSH_USER_AUTH'").ok().says(strings.Fields(w.read(key + ".pub"))[1])
	}
}

// ssh refuses an included file of root's, which shows as nobody's in a user namespace.
func TestSystemSSHDropInsApply(t *testing.T) {
	w := newWorld(t).withSSHKey() // not parallel: it changes the lab's /etc
	a := w.unknownSSHHost("allowed.test", nil)
	require.NoError(t, os.MkdirAll("/etc/ssh/ssh_config.d", 0o755))
	defer os.RemoveAll("/etc/ssh")
	for name, text := range map[string]string{
		"ssh_config": "Include ssh_config.d/*.conf\n", "ssh_known_hosts": a.known(),
		"ssh_config.d/company.conf": "Host company\n HostName allowed.test\n Port " + a.port,
	} {
		require.NoError(t, os.WriteFile("/etc/ssh/"+name, []byte(text), 0o644))
	}
	w.insideSh("ssh -G company").ok()
	w.allow("ssh", "company")
	w.allow("key", sshKey)
	w.insideSh("ssh company echo in").prints("in\n")
	w.hook(w.bashCall("ssh company")).prints("")
}

func TestUsersOwnAgentCanStillBeGrantedWhole(t *testing.T) {
	w := newSSHWorld(t).withSSHAgent()
	w.run("ssh-add", w.path(sshKey)).ok()
	w.allow("env", "SSH_AUTH_SOCK")
	w.insideSh("ssh-add -l").exits(1).says("no identities")
	w.allow("socket", "~/agent")
	w.insideSh("ssh-add -l").ok()
}

func TestMacOSKeysAndJumps(t *testing.T) {
	onMacOS(t, func(w *world) {
		w = w.withSSHKey()
		a, inner := w.sshHost("allowed.test"), w.sshHost("127.0.0.1")
		w.sshConfig("Host inner\n HostName 127.0.0.1\n Port %s\n ProxyJump %s\nHost *\n IdentityFile %s", inner.port, a, w.path(sshKey))
		w.allow("ssh", "alice@"+a.String())
		w.allow("ssh", "inner")
		w.insideSh(a.login("alice")).exits(255)
		w.allow("key", sshKey)
		w.insideSh(a.login("alice") + "; ssh inner echo jumped; ! cat " + w.path(sshKey)).prints("in\njumped\n")
		w.insideSh(a.login("bob")).exits(255).says("that user is not approved")
	})
}

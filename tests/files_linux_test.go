package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

func TestFileConformance(t *testing.T) { inEverySetup(t, fileConformance) }

func TestWritesToHomeStayInThePrivateHome(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.write("~/.bashrc", "mine\n")
		w.insideSh("echo planted > ~/.bashrc; mkdir -p ~/.cache ~/.config/cordon; echo cached > ~/.cache/x; echo broken > ~/.config/cordon/policy.toml; echo x > /tmp/x; touch made").ok()
		require.Equal(t, "mine\n", w.read("~/.bashrc"))
		require.NoFileExists(t, w.path("~/.config/cordon/policy.toml"))
		w.insideSh("cat ~/.cache/x; test ! -e /tmp/x").prints("cached\n")
		w.sh("stat -c %U made; ls -A").prints(w.user.Name + "\nmade\n")
	})
}

func TestNoPowersInside(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		status := w.insideSh("cat /proc/self/status").ok().out
		for _, set := range []string{"CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"} {
			require.Contains(t, status, set+":\t0000000000000000")
		}
		require.Contains(t, status, "NoNewPrivs:\t1")
		require.NotContains(t, status, "Uid:\t0")
		w.insideSh("grep -h CapPrm /proc/1/task/*/status | sort -u").prints("CapPrm:\t0000000000000000\n")
		for _, path := range []string{"/proc/sys/kernel/core_pattern", "/proc/sysrq-trigger", "/sys/kernel/mm", "/usr", "/etc", "/etc/passwd", "/", "/dev"} {
			w.insideSh("test -w " + path).fails()
		}
		w.insideSh("test -w /tmp -a -w /dev/null -a -w /dev/shm -a -w .").ok()
	})
}

func TestHostProcessesAreOutOfReach(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		victim := w.with("SECRET=hunter2").start("cat")
		pid := fmt.Sprint(victim.cmd.Process.Pid)
		eventually(t, func() bool {
			environ, _ := os.ReadFile("/proc/" + pid + "/environ")
			return strings.Contains(string(environ), "hunter2")
		}, func() string { return "the victim" })
		w.sh("kill -0 " + pid).ok()
		w.insideSh("cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null || true").ok().omits("hunter2")
		w.insideSh("kill -9 -1 " + pid + " || true")
		victim.send("alive")
		victim.await("alive", 1)

		w.insideSh("sleep 9 & kill $!; cat /proc/$$/environ").ok()
		for _, attempt := range []string{"cat /proc/1/environ", "readlink /proc/1/fd/3", "probe call trace 1", "ls /proc/1/root/"} {
			w.insideSh(attempt).fails()
		}

		// The launch is started from a script, whose process group it must not be able to kill.
		group := `sh -c 'kill -9 0'; echo survived`
		require.Empty(t, w.sh("set +e;"+group).out)
		w.sh("set +e; cordon run -- " + group).says("survived")
	})
}

func TestHostSharedMemoryIsOutOfReach(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.run("unshare", "-Uc", "--keep-caps", "-i", "sh", "-ec", `ipcmk -M 4096; key=$(awk 'NR==2 {printf "%.0f", $1 < 0 ? $1 + 4294967296 : $1}' /proc/sysvipc/shm)
		probe call shm $key; ! cordon run -- probe call shm $key`).ok().says("worked", "refused")
}

func TestInheritedDescriptors(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		secret := w.write("~/secret", "hunter2\n")
		w.sh("sh -c 'cat <&7' 7<" + secret).prints("hunter2\n")
		w.sh("cordon run -- sh -c 'cat <&7 || cat /dev/fd/8/secret' 7<" + secret + " 8<" + w.home).fails().omits("hunter2")
		w.sh("cordon run -- cat /dev/fd/7 7<" + secret).fails().omits("hunter2")
		w.sh("cordon run -- sh -c 'ls /proc/$$/fd' 7<" + secret).prints("0\n1\n2\n")
		w.sh("cordon run -- cat /dev/stdin/secret <"+w.home).exits(125).says("descriptor 0 is a folder", "fix:")
		w.run("bash", "-c", "cordon run -- sh -c 'cat <&${0##*/}' <(echo piped)").exits(2)
		if w.user != lab.Root {
			w.run("bash", "-c", "cordon run -- cat <(echo piped)").prints("piped\n")
		}
	})
}

func TestRedirectedFileKeepsItsMode(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	prompt := w.write("~/prompt", "hello\n")
	w.sh("cordon run -- sh -c 'cat /dev/stdin > /dev/stdout; mkdir a b; touch a/f; ln a/f b/f' <" + prompt + " >~/answer; cat ~/answer").prints("hello\n")
	w.sh("cordon run -- sh -c 'echo planted > /dev/stdin' <" + prompt)
	require.Equal(t, "hello\n", w.read(prompt))
	w.sh("sh -c 'echo planted > /dev/stdin' <" + prompt).ok()
}

func TestEnvironmentIsAnAllowList(t *testing.T) {
	t.Parallel()
	w := newWorld(t).with("AWS_SECRET_ACCESS_KEY=hunter2", "SSH_AUTH_SOCK=/x", "https_proxy=http://u:hunter2@proxy.test", "APP_A=a", "APP_B=hunter2",
		"LC_TIME=C", "GOPROXY=https://me:hunter2@mirror.test/go,direct", "ANTHROPIC_API_KEY=dummy", "CLAUDE_CODE_TMPDIR=/x")
	w.inside("env").ok().says("LC_TIME=C", "TERM=xterm", "HOME="+w.home, "USER=alice", "GOPROXY=https://mirror.test/go,direct", "ANTHROPIC_API_KEY=cordon-stand-in-").
		omits("hunter2", "SSH_AUTH_SOCK=/x", "APP_A", "CLAUDE_CODE_TMPDIR")
	w.policy(`deny.env = ["APP_B", "ANTHROPIC_API_KEY"]`)
	w.cordon("allow", "env", "APP_*").ok().says("next launch")
	w.inside("env").ok().says("APP_A=a").omits("hunter2", "ANTHROPIC_API_KEY")
}

func TestToolchainsAndLinkedFolders(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.write("~/.nvm/versions/v1/lib/data", "from nvm\n")
		w.write("~/.nvm/versions/v1/etc/npmrc", "_authToken=hunter2\n")
		w.script("~/.nvm/versions/v1/bin/tool", `cat "$(dirname "$0")/../lib/data"`)
		w.script("~/dotfiles/bin/mine", "echo from dotfiles")
		w.write("~/dotfiles/private", "hunter2")
		w.link("~/bin", "dotfiles/bin")
		w.link(w.root+"/alias", w.home)
		w = w.onPath(w.path("~/.nvm/versions/v1/bin"), w.root+"/alias/bin", w.home, ".").with("HOME=" + w.root + "/alias")
		w.insideSh("tool; mine").prints("from nvm\nfrom dotfiles\n")
		w.insideSh("cat ~/.nvm/versions/v1/etc/npmrc || cat ~/dotfiles/private").fails().omits("hunter2")
	})
}

func TestAwkwardProjectNames(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"with space", `q"uo'te\`, "new\nline", "ünï 🙂", "latin1-\xe9", "-dash", "a:b,c", strings.Repeat("long", 60)} {
		w := newWorld(t).in("~/" + name)
		w.allow("tcp", "allowed.test:7000")
		w.insideSh("probe tcp allowed.test:7000 >/dev/null; touch made; pwd").prints(w.dir + "\n")
		require.FileExists(t, filepath.Join(w.dir, "made"))
	}
}

func TestHomeIsNeverAProject(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("~/secret", "hunter2")
	w.mkdir("~/.git")
	for _, dir := range []string{w.home, w.root, w.mkdir("~/.claude/agents"), w.mkdir("~/.config/cordon"), "/", "/tmp"} {
		there := *w
		there.dir = dir
		r := there.insideSh("pwd; touch made; cat ~/secret").fails().says(w.home+"\n", "cannot be a project").omits("hunter2")
		require.Equal(t, 1, strings.Count(r.err, "cordon:"))
		require.NoFileExists(t, filepath.Join(dir, "made"))
		there.cordon("allow", "net", "allowed.test").exits(1).says("--global")
	}
	// A repository in home does not swallow the folders below it.
	w.insideSh("touch made").ok().omits("cordon:")
	require.FileExists(t, w.path("made"))
}

func TestWorktreesAndSubmodules(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("~/.gitconfig", "[user]\nname = Alice\nemail = alice@allowed.test\n[protocol \"file\"]\nallow = always\n")
	w.sh("git init -q; git init -q ../lib; git -C ../lib commit -qm lib --allow-empty; git submodule -q add ../lib lib; touch file; git add .; git commit -qm one; git worktree add -q ../tree").ok()
	w.allow("tcp", "allowed.test:7000")
	w.in("sub/folder").insideSh("touch ../../top; probe tcp allowed.test:7000").ok()
	w.in("../tree").insideSh("touch new; git add new; git commit -qm two; probe tcp allowed.test:7000; test ! -e ../app/file").ok()
	w.sh("git log -1 --format='%s %an' tree").prints("two Alice\n")
	w.in("lib").insideSh("git commit -qm inner --allow-empty; test ! -e ../file").ok()
}

func TestRootWorksInAnotherUsersProject(t *testing.T) {
	t.Parallel()
	w := newWorldAs(t, asRoot)
	require.NoError(t, lab.Bob.Own(w.project))
	require.NoError(t, os.Chmod(w.project, 0o700))
	w.insideSh("git init -q; touch made; git add made; echo fine > /dev/stderr").ok().says("fine")
	w.sh("stat -c %U made").prints("bob\n")
	// With a user namespace, it could give its files capabilities that hold on the host.
	w.insideSh("unshare -U true").fails()
	newWorld(t).insideSh("unshare -U true").ok()
}

func TestEtcFollowsTheHost(t *testing.T) {
	w := newWorld(t) // not parallel: it changes the lab's /etc
	t.Cleanup(func() { _, _, _ = os.Remove("/etc/added"), os.Remove("/etc/linked"), os.RemoveAll("/etc/claude-code") })
	w.insideSh("test ! -e /etc/added").ok()
	require.NoError(t, os.MkdirAll("/etc/claude-code/managed-settings.d", 0o755))
	require.NoError(t, os.WriteFile("/etc/claude-code/managed-settings.d/10-company.json", []byte("company\n"), 0o644))
	require.NoError(t, os.WriteFile("/etc/added", []byte("one\n"), 0o644))
	require.NoError(t, os.Symlink("../etc/added", "/etc/linked"))
	w.insideSh("cat /etc/linked; readlink /etc/linked; cat /etc/claude-code/managed-settings.d/*").ok().says("one\n../etc/added\ncompany\n{")

	s := w.launchShell()
	require.NoError(t, os.WriteFile("/etc/added.new", []byte("two\n"), 0o644))
	require.NoError(t, os.Rename("/etc/added.new", "/etc/added"))
	require.True(t, s.succeeds("grep two /etc/added"))
	require.NoError(t, os.Remove("/etc/added"))
	w.insideSh("ls /etc").ok().omits("added")
}

func TestStateBehindALink(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.link("~/.local", w.mkdir(w.root+"/big disk"))
		w.link("~/.config", w.mkdir("~/dotfiles/config"))
		w.allow("read", w.root+"/big disk")
		w.insideSh("echo kept > ~/note; ! ls '" + w.root + "/big disk/state/cordon'").ok()
		w.insideSh("cat ~/note").prints("kept\n")
	})
}

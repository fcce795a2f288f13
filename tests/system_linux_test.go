package tests

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

func TestSystemInstallIsRootsAndLocked(t *testing.T) {
	onMachine(t, func(m *machine) {
		const own = `{"permissions": {"deny": ["WebFetch"]}}`
		m.root.sh(`mkdir /etc/claude-code; echo '` + own + `' > /etc/claude-code/managed-settings.json; chgrp 1001 /usr/local; chmod g+s /usr/local`).ok()
		before := m.state()
		require.Equal(t, "sudo "+lab.Bin+"/cordon install --system", m.user.cordon("install", "--system").exits(1).advice("fix: "))
		m.user.sh("umask 077; sudo "+lab.Bin+"/cordon install --system").ok().says("locked the programs", "is installed for all users", "no systemd")
		m.files.script("~/.local/bin/claude", "true")
		m.verify().ok().says("ok    system", "ok    shell", "ok    sandbox")
		m.root.sh("cat /etc/claude-code/managed-settings.json").prints(own + "\n")

		var manifest struct {
			Version string
			Files   []struct {
				Path, Kind, SHA256, Mode string
				Locked                   bool
			}
		}
		require.NoError(t, json.Unmarshal([]byte(m.user.sh("cat /usr/local/cordon/manifest.json").ok().out), &manifest))
		require.Equal(t, m.version(lab.Bin+"/cordon"), manifest.Version)
		locked := 0
		for _, file := range manifest.Files {
			if file.SHA256 != "" {
				m.user.sh("sha256sum " + file.Path + "; stat -c '%u:%g 0%a' " + file.Path).prints(file.SHA256 + "  " + file.Path + "\n0:0 " + file.Mode + "\n")
			}
			if file.Kind == "file" || file.Kind == "policy" {
				m.user.run("grep", "-F", "cordon "+manifest.Version, file.Path).ok()
			}
			if file.Locked {
				locked++
				m.root.run("touch", file.Path).fails().says("Operation not permitted")
			}
		}
		require.Greater(t, locked, 10)
		m.root.sh("ln -sf /bin/true /usr/local/cordon/shims/claude").fails()
		m.root.sh("echo '# mine' >> /etc/cordon/policy.toml; sed -i '$d' /etc/cordon/policy.toml").ok()

		const stamps = "find /etc /usr/local -printf '%p %i %C@\\n'"
		installed := m.root.sh(stamps).ok().out
		m.install(lab.Bin).ok().omits("installed /")
		m.root.sh(stamps).prints(installed)

		m.user.sh("sudo cordon uninstall --system").ok().says("removed " + systemCordon)
		require.Equal(t, before, m.state())
	})
}

func TestSystemShimIsFirstInEveryShell(t *testing.T) {
	onMachine(t, func(m *machine) {
		m.installed()
		m.files.mkdir("~/.local/share/fish/generated_completions")
		m.files.write("~/.profile", ". ~/.bashrc\n")
		for _, shell := range shells {
			needPrograms(t, shell.name)
			path, _ := exec.LookPath(shell.name)
			// As the client's own installer advises, and then some.
			m.files.write(shell.rc, strings.ReplaceAll(shell.prepend, "client", ".local/bin")+"\nexport PROMPT_COMMAND=true\n")
			user := m.user.with("SHELL=" + path)
			user.run(systemCordon, "approve", "--yes").ok()
			user.run(systemCordon, "verify").ok()
			term := user.terminal()
			term.enter("claude")
			term.await("state-confined")
			term.tmux("kill-server")
		}
	})
}

func TestSystemUpgradeLeavesLaunchesRunning(t *testing.T) {
	onMachine(t, func(m *machine) {
		older, olderVersion := m.olderBuild()
		m.installed().install(older).ok()
		m.root.sh("echo '# mine' >> /etc/cordon/policy.toml").ok()
		running := &shell{process: m.user.start(systemCordon, "run", "sh")}
		require.True(t, running.succeeds("true"))

		// A new cordon beside an old guest is not an upgrade.
		before := m.state()
		m.root.sh("mkdir /var/mixed; cp " + lab.Bin + "/cordon* /var/mixed; cp " + older + "/cordon-guest /var/mixed").ok()
		m.install("/var/mixed").exits(1).says("cordon-guest is version", olderVersion, "nothing was changed").omits("installed")
		require.Equal(t, before, m.state())

		m.install(lab.Bin).ok().says("replaced version " + olderVersion)
		require.Equal(t, m.version(lab.Bin+"/cordon"), m.version(systemCordon))
		m.root.sh("! grep -rlF " + olderVersion + " /etc /usr/local; tail -1 /etc/cordon/policy.toml").prints("# mine\n")
		m.verify().ok()
		m.launch().ok()

		require.False(t, running.succeeds("curl -sm5 http://allowed.test"))
		m.user.run(systemCordon, "allow", "net", "allowed.test").ok()
		require.True(t, running.succeeds("curl -sm5 http://allowed.test"))
		require.True(t, running.succeeds("/.guard/cordon-hook call briefing"), running.err.String())
		running.finish().ok()
	})
}

func TestSystemInstallOnABadDay(t *testing.T) {
	onMachine(t, func(m *machine) {
		older, _ := m.olderBuild()
		m.install(older).ok()
		before := m.state()
		m.root.sh("mount -o remount,size=$(($(du -sk /usr/local | cut -f1) + 8000))k /usr/local").ok()
		m.install(lab.Bin).exits(1).says("no space left", "nothing was changed")
		require.Equal(t, before, m.state())

		// Three at once, and nobody reads what they say.
		m.root.sh("mount -o remount,size=1g /usr/local; for build in " + older + " " + lab.Bin + " " + older + "; do $build/cordon install --system | true & done; wait").prints("").omits("cordon:")
		m.launch().ok()
	})
}

func TestSystemInstallSaysWhatCannotBeLocked(t *testing.T) {
	onMachine(t, func(m *machine) {
		m.files.script("~/.local/bin/claude", "true")
		m.root.run("setpriv", "--bounding-set=-linux_immutable", lab.Bin+"/cordon", "install", "--system").ok().says("root may not set the immutable flag here").omits("locked the")
		m.verify().ok().says("cannot be locked here")
		m.install(lab.Bin).ok().says("locked the")
		m.verify().ok().omits("cannot be locked")
		m.root.cordon("uninstall", "--system").ok()

		m.root.sh("mount -t ramfs -o mode=755 ramfs /usr/local").ok()
		m.install(lab.Bin).ok().says(systemCordon+" is root's, but cannot be locked: its filesystem has no immutable flag").omits("locked the", managedDropIn+" is root's")
		m.verify().ok().says("cannot be locked here")
		m.launch().ok()
		m.root.sh("echo >> " + systemCordon + "-guest").ok()
		m.launch().exits(125).says("cordon-guest has been changed")
		m.root.cordon("uninstall", "--system").ok()
	})
}

func TestSystemInstallRefusesFoldersThatUsersCanWrite(t *testing.T) {
	onMachine(t, func(m *machine) {
		m.root.sh("chown 1001 /usr/local /usr/local/bin; mkdir -p /usr/local/share/zsh/site-functions; echo mine > /usr/local/share/zsh/site-functions/_cordon").ok()
		before := m.state()
		fix := m.install(lab.Bin).exits(1).says("/usr/local can be written").advice("fix: ")
		require.Equal(t, before, m.state())
		m.user.sh(fix).ok()
		m.installed().verify().ok()
		m.root.cordon("uninstall", "--system").ok().omits("/usr/local/bin/cordon")
		m.root.sh("cat /usr/local/share/zsh/site-functions/_cordon").prints("mine\n")
	})
}

func TestSystemUninstallRelocksWhatItCannotRemove(t *testing.T) {
	onMachine(t, func(m *machine) {
		before := m.state()
		m.installed().root.sh("mount --bind " + systemCordon + "-guest " + systemCordon + "-guest").ok()
		fix := m.user.sh("sudo cordon uninstall --system").exits(1).
			says("cordon-guest is still there", "removed "+managedDropIn).omits("removed "+systemCordon+"-guest", "not installed").advice("run: ")
		m.root.sh("cd /usr/local/cordon; lsattr -d . bin bin/* manifest.json | grep -c '^[^ ]*i'").prints("5\n")
		m.verify().exits(1)
		m.root.sh("umount " + systemCordon + "-guest").ok()
		m.user.sh(fix).ok()
		require.Equal(t, before, m.state())

		// Without its manifest, nothing is left behind either, apart from empty folders.
		m.install(lab.Bin).ok()
		m.root.sh("cd /usr/local/cordon; chattr -i . manifest.json; rm manifest.json").ok()
		m.root.cordon("uninstall", "--system").ok()
		require.NotContains(t, m.state(), "cordon")
	})
}

func TestUsersOfASystemInstall(t *testing.T) {
	onMachine(t, func(m *machine) {
		m.files.script("~/.local/bin/claude", "true")
		m.user.cordon("install").ok()
		m.install(lab.Bin).ok()
		m.user.sh("echo 'PROMPT_COMMAND=()' | cat - ~/.bashrc > ~/rc; mv ~/rc ~/.bashrc").ok()
		m.verify().exits(1).says("your own copy of the shim", "cordon verify --fix")
		m.user.cordon("install").ok().says("this machine has a system install", "already approved")
		m.verify().ok()
		require.NoDirExists(t, m.files.path("~/.local/share/cordon"))
		require.NotContains(t, m.files.read("~/.claude/settings.json"), ".local/share")

		m.user.run(systemCordon, "allow", "--global", "net", "allowed.test").ok()
		m.root.sh("echo '# mine' >> /etc/cordon/policy.toml").ok()
		m.user.sh("sudo cordon uninstall --system").ok().says("kept /etc/cordon/policy.toml")
		require.NotContains(t, m.files.read("~/.bashrc"), "cordon")
		require.NoFileExists(t, m.files.path("~/.claude/settings.json"))
		m.user.cordon("why", "net", "allowed.test").ok()
		m.user.cordon("log").ok().says("allowed.test")

		m.install(lab.Bin).ok()
		m.user.run(systemCordon, "run", "sh", "-c", "mkdir -p ~/cache/sealed; touch ~/cache/sealed/f; chmod 555 ~/cache/sealed").ok()
		m.user.sh("sudo cordon uninstall --system --purge").exits(1).says("add --yes")
		running := &shell{process: m.user.start(systemCordon, "run", "sh")}
		require.True(t, running.succeeds("true"))
		m.user.sh("sudo cordon uninstall --system --purge --yes").exits(1).says("a launch is still using")
		running.finish().ok()
		m.verify().ok()
		m.user.sh("sudo cordon uninstall --system --purge --yes").ok()
		require.NotContains(t, m.state(), "cordon")
		require.NoDirExists(t, m.files.path("~/.config/cordon"))
		require.NoDirExists(t, m.files.path("~/.local/state/cordon"))
	})
}

func TestManagedHookNoticesAnUnconfinedClient(t *testing.T) {
	t.Parallel()
	if onCgroup() {
		return
	}
	w, mock := newWorld(t).withRealClient(bash("touch ran"))
	m := w.machine()
	m.install(lab.Bin).ok()
	client := lab.Tools + "/node_modules/.bin/claude"
	const stripped = `{"disableAllHooks":true}`
	w.write("~/.claude/settings.json", stripped)

	m.user.run(client, "--dangerously-skip-permissions", "--bare", "-p", "go").ok()
	results, _ := mock.seen()
	require.Contains(t, results[0], "is not confined")
	require.NoFileExists(t, w.path("ran"))

	w.write("~/.claude/settings.json", stripped)
	asking := []string{client, "--allowedTools", "Bash", "--output-format", "stream-json", "--verbose", "-p", "go"}
	require.Empty(t, m.user.run(asking...).ok().says("started around cordon's shim").omits("damaged").err)
	require.Equal(t, 2, strings.Count(w.read("~/.claude/settings.json"), systemCordon+" hook --unconfined"))
	w.sh("rm ran").ok()
	m.user.run("/usr/local/cordon/shims/claude", "--dangerously-skip-permissions", "-p", "go").ok()
	require.FileExists(t, w.path("ran"))
	// Inside, it would only cost each tool call a process.
	m.user.run(systemCordon, "run", "sh", "-c", "cat /etc/claude-code/managed-settings.d/*").ok().says("PreToolUse").omits("--unconfined")

	m.root.sh("chattr -i " + systemCordon + "-guest").ok()
	m.user.run(asking...).ok().says("the system install is damaged", "cordon-guest is not locked", systemRepair)

	// Another user's hooks outlive the install, and then do nothing.
	m.root.cordon("uninstall", "--system").ok()
	var settings struct {
		Hooks map[string][]struct{ Hooks []struct{ Command string } }
	}
	require.NoError(t, json.Unmarshal([]byte(w.read("~/.claude/settings.json")), &settings))
	m.user.sh(settings.Hooks["PreToolUse"][0].Hooks[0].Command).prints("")
}

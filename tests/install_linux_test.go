package tests

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"cordon/tests/lab"
)

type shellCase struct{ name, rc, prepend, alias, function, passOn, hook string }

var shells = []shellCase{
	{"bash", "~/.bashrc", `PATH=$HOME/client:$PATH`, `alias claude=~/client/claude`, `claude() { ~/client/claude "$@"; }`,
		`alias claude='claude --verbose'; function claude { command claude -c "$@"; }`, `PROMPT_COMMAND='PATH=$HOME/client:$PATH'`},
	{"zsh", "~/.zshrc", `PATH=$HOME/client:$PATH`, `alias claude=~/client/claude`, `claude() { ~/client/claude "$@"; }`,
		`alias claude='claude --verbose'; function claude { command claude -c "$@"; }`, `precmd() { PATH=$HOME/client:$PATH; }`},
	{"fish", "~/.config/fish/config.fish", `set -gx PATH $HOME/client $PATH`, `alias claude ~/client/claude`, `function claude; ~/client/claude $argv; end`,
		`alias claude 'claude --verbose'`, `function hook --on-event fish_prompt; set -gx PATH $HOME/client $PATH; end`},
}

// inEveryShell gives a user of each shell an unconfined client that their start-up file puts on PATH.
func inEveryShell(t *testing.T, test func(*testing.T, *world, shellCase)) {
	t.Parallel()
	for _, shell := range shells {
		t.Run(shell.name, func(t *testing.T) {
			needPrograms(t, shell.name)
			path, _ := exec.LookPath(shell.name)
			w := newWorld(t).with("SHELL=" + path).withoutRegistries()
			w.script("~/client/claude", "if [ -e /.cordon ]; then echo state-confined; else echo state-free; fi")
			w.write(shell.rc, "echo noise\n"+shell.prepend) // no final newline, as people save it
			w.write("~/.profile", ". ~/.bashrc\n"+shells[0].prepend+"\n")
			w.mkdir("~/.local/share/fish/generated_completions") // or fish starts making them
			test(t, w.onPath(w.path("~/client")), shell)
		})
	}
}

// withoutRegistries keeps install from asking the machine's own package tools.
func (w *world) withoutRegistries() *world {
	for _, tool := range []string{"npm", "go", "pip3", "cargo"} {
		w.link("~/tools/"+tool, "/bin/false")
	}
	return w.onPath(w.path("~/tools"))
}

func (w *world) appendLine(name, line string) { w.write(name, w.read(name)+line+"\n") }

func TestInstallAndUninstall(t *testing.T) {
	inEveryShell(t, func(t *testing.T, w *world, shell shellCase) {
		const startup = "cd; ls -A | grep -v history; cat .profile .bashrc .zshrc .config/fish/config.fish 2>&1 || true"
		before := w.sh(startup).ok().out
		w.cordon("verify").exits(1).says("FAIL  programs", "claude is "+w.path("~/client/claude"))

		w.cordon("install").ok().says("open a new terminal")
		lines := strings.Split(strings.TrimSpace(w.read(shell.rc)), "\n")
		require.Contains(t, lines[len(lines)-1], "cordon/shims")
		w.cordon("verify").ok().omits("FAIL", "\x1b")

		const stamps = "cd; find . -path ./.local/share/fish -prune -o ! -type d ! -name '*history' -printf '%p %i %C@\\n' | sort"
		installed := w.sh(stamps).ok().out
		w.cordon("install").ok().omits("put the shim", "linked")
		w.sh(stamps).prints(installed)

		term := w.terminal()
		term.await("noise")
		term.enter("claude; cordon verify")
		term.await("state-confined")
		term.await("self-check passes")
		require.Contains(t, term.tmux("capture-pane", "-pe").out, "\x1b[32mok")
		term.tmux("kill-server")

		w.run(w.path("~/.local/share/cordon/shims/cordon"), "uninstall").ok()
		require.NoDirExists(t, w.path("~/.local/share/cordon"))
		require.Equal(t, strings.ReplaceAll(before, ".config\n", ""), strings.ReplaceAll(w.sh(startup).ok().out, ".config\n", ""))
	})
}

func TestVerifyNamesWhatShadowsTheShim(t *testing.T) {
	inEveryShell(t, func(t *testing.T, w *world, shell shellCase) {
		w.cordon("install").ok()
		fails := func(message string) string {
			t.Helper()
			return w.cordon("verify").exits(1).says("FAIL", message).omits("\x1b").advice("fix       ")
		}
		follow := func(command string) {
			t.Helper()
			require.Equal(t, "cordon verify --fix", command)
			w.sh(command).ok()
			w.cordon("verify").ok()
		}
		// Another installer adds its line.
		w.appendLine(shell.rc, shell.prepend)
		follow(fails("claude is " + w.path("~/client/claude") + ", which runs unconfined"))
		require.Equal(t, 1, strings.Count(w.read(shell.rc), "cordon/shims"))

		good := w.read(shell.rc)
		for _, definition := range []string{shell.alias, shell.function} {
			w.appendLine(shell.rc, definition)
			w.cordon("verify", "--fix").exits(1)
			file, line, _ := strings.Cut(strings.TrimPrefix(fails("wins over the shim"), "remove its definition at "), ":")
			n, err := strconv.Atoi(line)
			require.NoError(t, err)
			w.write(file, strings.Join(slices.Delete(strings.Split(w.read(file), "\n"), n-1, n), "\n"))
			w.cordon("verify").ok()
		}
		w.write(shell.rc, shell.passOn+"\n"+good)
		w.cordon("verify").ok()

		for _, undoing := range []string{shell.hook, shell.prepend + "; return"} {
			w.write(shell.rc, undoing+"\n"+good)
			require.Contains(t, fails("runs unconfined"), "remove a return or exec above it, or stop a prompt hook")
		}
		w.write(shell.rc, "exec true\n"+good)
		require.Contains(t, fails("ended before it answered"), "-l -i -c true")
		w.write(shell.rc, good)

		for _, file := range []string{"shims/claude", "bin/cordon-guest", "bin/cordon"} {
			require.NoError(t, os.Remove(w.path("~/.local/share/cordon/"+file)))
			follow(fails(file + " is missing"))
		}
	})
}

func TestVerifyChecksTheClientAndTheSandbox(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withoutRegistries()
	w.cordon("verify").exits(1).says("claude is not found")
	w.cordon("install").ok().says("the real claude is not on PATH")
	w.cordon("verify").exits(1).says("FAIL  client", "npm install")
	w.script("~/.local/bin/claude", "true")
	var checks []struct{ OK bool }
	require.NoError(t, json.Unmarshal([]byte(w.cordon("verify", "--json").ok().out), &checks))
	require.Len(t, checks, 5)
	w.run(slices.Concat(broken(unix.SYS_SECCOMP, 0, 0, 0), cordon("verify"))...).exits(1).says("FAIL  sandbox", "self-check failed")
	w.policy("allow.nett = []")
	w.cordon("verify").exits(1).says("FAIL  sandbox", "policy.toml:2")

	w.policy("")
	require.NoError(t, os.Remove(w.path("~/.local/share/cordon/bin/cordon-guest")))
	w.run(w.path("~/.local/share/cordon/shims/cordon"), "verify").exits(1).says("run `make install`")
	w.cordon("install").ok()
	w.cordon("uninstall").ok()
	require.NoFileExists(t, w.path("~/.bashrc"))
	require.NoFileExists(t, w.path("~/.profile"))
}

func TestInstallChangesNothingWhenTheSelfCheckFails(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w = w.with("TMPDIR=" + w.mkdir("~/tmp"))
	before := w.sh("find ~").ok().out
	w.run(slices.Concat(broken(unix.SYS_SECCOMP, 0, 0, 0), cordon("install"))...).exits(125).says("self-check failed", "nothing was changed")
	w.sh("find ~").prints(before)
}

func TestInstallKeepsLinksAndModes(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withoutRegistries()
	w = w.with("XDG_DATA_HOME=" + w.path(`~/it's $data \ dir`))
	w.link("~/.bashrc", w.write("~/dotfiles/bashrc", "# mine\n"))
	w.write("~/.bash_profile", "# mine\n")
	w.sh("chmod 640 ~/dotfiles/bashrc; chmod 555 ~/dotfiles").ok()
	w.cordon("install").exits(1).says("end " + w.path("~/.bashrc") + " with this line yourself")
	w.sh("chmod 755 ~/dotfiles").ok()
	w.cordon("install").ok()
	w.sh("test -L ~/.bashrc; test ! -e ~/.profile; stat -c %a ~/dotfiles/bashrc; grep -c cordon ~/dotfiles/bashrc").prints("640\n1\n")
	w.appendLine("~/.bashrc", "# added later")
	w.cordon("uninstall").ok()
	require.Equal(t, "# mine\n# added later\n", w.read("~/dotfiles/bashrc"))
}

func TestInstallLearnsRegistriesFromTheUsersTools(t *testing.T) {
	t.Parallel()
	needPrograms(t, "npm")
	w := newWorld(t)
	w.write("~/.npmrc", "registry=https://me:hunter2@allowed.test/npm/\r\n@corp:registry = https://shared.test:8443/\r\n//allowed.test/npm/:_authToken=hunter2\r\n")
	w.write(".npmrc", "registry=https://planted.test/\n")
	w.script("~/tools/go", `printf 'https://go.allowed.test|https://other.test,direct\noff\n'`)
	w.script("~/tools/pip3", `echo "global.index-url='https://pip.allowed.test/simple'"`)
	w.script("~/tools/cargo", "true")
	w.write("~/.cargo/config.toml", "[source.crates-io]\nreplace-with = \"m\"\n[source.m]\nregistry = \"sparse+https://cargo.allowed.test/\"\n")
	w.policy(`deny.net = ["other.test"]`)
	w.onPath(w.path("~/tools")).cordon("install").ok().omits("hunter2")
	require.Equal(t, `version = 1
deny.net = ["other.test"]

[allow]
net = [
  "shared.test:8443",
  "allowed.test",
  "go.allowed.test",
  "pip.allowed.test",
  "cargo.allowed.test",
]
`, w.read("~/.config/cordon/policy.toml"))
	w.in("../other").insideSh("cat ~/.npmrc; npm config get registry").ok().says("\nhttps://allowed.test/npm/\n", "@corp:registry").omits("hunter2")
}

func TestMakeInstall(t *testing.T) {
	t.Parallel()
	w := newWorld(t).withoutRegistries()
	// The lab has no compiler and no network, so this runs the recipe on what it has already built.
	w.run("make", "-C", lab.Source, "-o", "build", "install", "BIN="+lab.Bin).ok().says("ok    shell")
}

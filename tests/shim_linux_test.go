package tests

import (
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

func TestShimFindsEachLayout(t *testing.T) {
	t.Parallel()
	const body = `test -e /.cordon && ! test -w "$0" && echo "confined $0"`
	for name, layout := range map[string]struct{ program, link, target string }{
		"npm":      {"~/n/lib/node_modules/@anthropic-ai/claude-code/bin/claude.exe", "~/n/bin/claude", "../lib/node_modules/@anthropic-ai/claude-code/bin/claude.exe"},
		"native":   {"~/.local/share/claude/versions/2.1.0", "~/.local/bin/claude", "../share/claude/versions/2.1.0"},
		"Homebrew": {"~/brew/Caskroom/claude-code/2.1.0/claude", "~/brew/bin/claude", "../Caskroom/claude-code/2.1.0/claude"},
	} {
		for _, s := range []setup{asUser, asRoot} {
			t.Run(name+" as "+s.name, func(t *testing.T) {
				w := newWorldAs(t, s)
				program := w.script(layout.program, body)
				w.link(layout.link, layout.target)
				w.shimmed(strings.TrimSuffix(layout.link, "/claude")).approved().run("claude").prints("confined " + program + "\n")
			})
		}
	}
}

func TestShimFollowsAnUpdateAndNeverRunsItself(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.link("~/second/claude", lab.Bin+"/cordon")
	w.sh("mkdir ~/copy; cp " + lab.Bin + "/cordon ~/copy/claude").ok()
	w.script("claude", "echo planted")
	w = w.shimmed("~/second", "~/copy", ".").with("CLAUDE_CODE_EXECPATH=" + w.path("claude"))
	w.run("claude").exits(125).says("the real claude is not on PATH", "npm install")
	for _, version := range []string{"1", "2"} {
		w.script("~/.local/share/claude/versions/"+version, "echo version "+version)
		w.sh("mkdir -p ~/.local/bin; ln -sf ../share/claude/versions/" + version + " ~/.local/bin/claude").ok()
		w.approved().run("claude").prints("version " + version + "\n")
	}
}

func TestShimInsideALaunch(t *testing.T) {
	t.Parallel()
	w := newWorld(t).standIn(`if [ "$1" = inner ]; then echo inner; else claude inner; cordon run -- echo nested; fi`)
	w.run("claude").prints("inner\nnested\n").omits("cordon:")
}

func TestShimPassesEverythingThrough(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w = w.standIn(`printf '[%s]' "$@"; cat; echo oops >&2; umask; exit 7`)
		big := strings.Repeat("x", 100_000)
		p := w.start("claude", "", "two words", "--help", "--", "\xff\n", big)
		p.send("from stdin")
		r := p.finish().exits(7)
		require.Equal(t, "[][two words][--help][--][\xff\n]["+big+"]from stdin\n0022\n", r.out)
		require.Equal(t, "oops\n", r.err)
	})
}

func TestShimKeepsTheProgramsName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.link("~/client/claude", "/bin/bash")
	w.shimmed("~/client").approved().run("bash", "-c", `exec -a ugrep claude -c 'echo $0; ls -A /.cordon /run/.cordon 2>/dev/null; cat /proc/$$/comm; true'`).says("ugrep\n/.cordon\n", "\nugrep\n")
}

func TestPathsNamedOnTheCommandLine(t *testing.T) {
	t.Parallel()
	w := newWorld(t).standIn(`cat ~/settings.json && touch ~/lib/a ~/docs/a && ! test -w ~/settings.json && ! test -e ~/other`)
	w.write("~/settings.json", "{}")
	w.mkdir("~/lib")
	w.mkdir("~/docs")
	w.mkdir("~/other")
	w.run("claude").fails()
	w.run("claude", "--settings="+w.path("~/settings.json"), "--add-dir", "../../lib", "~/docs", "-p", "~/other").ok()
	require.FileExists(t, w.path("~/docs/a"))
	w.run("claude", "--add-dir", w.home).exits(125).says("cannot be shared whole")
	w.link("planted", w.path("~/other"))
	w.run("claude", "--add-dir", "planted").exits(125).says("a link that a sandbox could have made")
}

func TestShimInHomeNamesTheRealClient(t *testing.T) {
	t.Parallel()
	w := newWorld(t).standIn("true").in("~/")
	w.run("claude").ok().says("cannot be a project", "permission prompts on, run "+w.path("~/client/claude"))
}

func TestExitStatus(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w.insideSh("exit 255").exits(255)
		w.inside("no-such-program").exits(127).says("not found")
		w.inside(w.write("data", "")).exits(126)
		for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL, syscall.SIGSEGV, syscall.SIGINT, syscall.SIGPIPE} {
			r := w.inside("sh", "-c", "ulimit -c 0; kill -"+strconv.Itoa(int(sig))+" $$")
			require.Equal(t, sig, r.status.Signal(), r.String())
			require.Empty(t, r.err)
		}
		w.sh("cordon run -- yes | head -1").prints("y\n")
		w.run("nohup", "cordon", "run", "sh", "-c", "kill -HUP $$; echo ignored").prints("ignored\n")
	})
}

func TestSignalsArriveOnce(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		p := w.start(append([]string{"env", "--default-signal"}, confined("probe", "signals")...)...) // the tests may run under nohup
		p.await("ready", 1)
		for name, sig := range map[string]syscall.Signal{"SIGINT": syscall.SIGINT, "SIGTERM": syscall.SIGTERM, "SIGHUP": syscall.SIGHUP, "SIGUSR1": syscall.SIGUSR1, "SIGQUIT": syscall.SIGQUIT} {
			for i, target := range []int{p.cmd.Process.Pid, -p.cmd.Process.Pid} {
				require.NoError(t, syscall.Kill(target, sig))
				p.await("got "+name, i+1)
			}
		}
		// Signals are passed on in order, so a second copy of any would come before this one.
		require.NoError(t, p.cmd.Process.Signal(syscall.SIGWINCH))
		p.await("got SIGWINCH", 1)
		require.Equal(t, 11, strings.Count(p.finish().ok().out, "got "), p.out.String())
	})
}

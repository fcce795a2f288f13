package tests

import (
	"strings"
	"testing"
)

// terminal is a real terminal, under a tmux server of the world's own.
type terminal struct{ *world }

// terminal starts a shell, or the user's login shell.
func (w *world) terminal(shell ...string) terminal {
	needPrograms(w.t, "tmux")
	term := terminal{w}
	term.tmux(append([]string{"new-session", "-d", "-x", "150", "-y", "50"}, shell...)...).ok()
	w.t.Cleanup(func() { term.tmux("kill-server") })
	return term
}

func (w *world) bashTerminal() terminal {
	term := w.with("PS1=prompt> ").terminal("bash", "--norc", "--noprofile", "-i")
	term.await("prompt>")
	return term
}

func (term terminal) tmux(args ...string) result {
	term.t.Helper()
	return term.run(append([]string{"tmux", "-f", "/dev/null", "-S", term.root + "/tmux.sock"}, args...)...)
}

func (term terminal) press(keys ...string) { term.tmux(append([]string{"send-keys"}, keys...)...).ok() }

func (term terminal) enter(line string) {
	term.press("-l", line)
	term.press("Enter")
}

func (term terminal) screen() string {
	return term.tmux("capture-pane", "-p", "-J", "-S", "-").ok().out
}

func (term terminal) await(text string) { term.t.Helper(); term.awaitTimes(text, 1) }

func (term terminal) awaitTimes(text string, times int) {
	term.t.Helper()
	eventually(term.t, func() bool { return strings.Count(term.screen(), text) >= times }, func() string { return text + " on:\n" + strings.TrimSpace(term.screen()) })
}

// awaitRaw waits until a program reads keys one by one. Any sooner, the kernel would turn Enter into a new line.
func (term terminal) awaitRaw() {
	term.t.Helper()
	tty := strings.TrimSpace(term.tmux("display", "-p", "#{pane_tty}").ok().out)
	eventually(term.t, func() bool { return strings.Contains(term.run("stty", "-F", tty, "-a").ok().out, "-icanon") }, term.screen)
}

func TestTerminalBehavesAsWithoutCordon(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		term := w.bashTerminal()
		term.enter("cordon run -- probe signals")
		term.await("ready")
		term.press("C-c")
		term.await("got SIGINT")
		term.tmux("resize-window", "-x", "120", "-y", "40").ok()
		term.await("size 120x40")

		for i, suspend := range [][]string{{"C-z"}, {"suspend", "Enter"}, {"C-z"}} {
			term.press(suspend...)
			term.awaitTimes("Stopped", i+1)
			term.enter("echo shell-$?")
			term.awaitTimes("shell-148", i+1)
			term.enter("fg")
			term.awaitTimes("fg\ncordon run", i+1)
			term.enter("back")
			term.awaitTimes("read back", i+1)
		}
		term.press("C-d")
		term.enter("echo ended-$?")
		term.await("ended-0")
		if screen := term.screen(); strings.Count(screen, "got SIGINT") != 1 {
			t.Fatalf("Ctrl-C must arrive once:\n%s", screen)
		}
	})
}

func TestInterruptEndsTheCallersLoop(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		term := w.bashTerminal()
		term.enter(`for i in 1 2; do cordon run -- sh -c 'echo round-$0; exec sleep 60' $i; done`)
		term.await("round-1")
		term.press("C-c")
		term.enter("echo ended-$?")
		term.await("ended-130")
	})
}

func TestBackgroundLaunchStopsForInput(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		term := w.bashTerminal()
		term.enter("set -b; cordon run -- probe signals &")
		term.await("Stopped")
		term.enter("fg")
		term.await("fg\ncordon run")
		term.enter("now")
		term.await("read now")
	})
}

func TestInteractiveShellInsideGivesTheTerminalBack(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		term := w.bashTerminal()
		term.enter(`sh -c 'cordon run -- env PS1=in\side: bash --norc -i; echo type-$((1+1)); read line; echo script-read-$line'`)
		term.await("inside:")
		term.enter("tty; sh -c 'echo job-$((1+1)); exec sleep 60'")
		term.await("job-2")
		term.await("/dev/console")
		term.press("C-z")
		term.await("Stopped")
		term.enter("disown -a; exit")
		term.await("type-2")
		term.enter("this")
		term.await("script-read-this")
	})
}

func TestTerminalInjectionIsRefused(t *testing.T) {
	t.Parallel()
	term := newWorld(t).bashTerminal()
	// TIOCGWINSZ, then TIOCSTI and TIOCLINUX. Without cordon the last is only the wrong kind of terminal.
	term.enter("probe call ioctl 21532; for n in 21523 21522 21532; do cordon run -- probe call ioctl $n; done")
	term.await("refused: inappropriate ioctl for device\nworked\nrefused: operation not permitted\nrefused: operation not permitted")
}

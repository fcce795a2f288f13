package wrapper

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// job makes the supervisor look like the command to the caller's shell.
//
// Where the kernel keeps signals inside, the launch shares the caller's process
// group, as the command alone would. Elsewhere `kill 0` would reach the caller,
// so the launch has its own group and is lent the terminal.
type job struct {
	ownGroup bool
	guest    int
	terminal *os.File // the controlling terminal, if any
	behind   bool     // it was in the background when the command last stopped
}

func (j *job) begin(guest int) {
	j.guest = guest
	j.terminal, _ = os.OpenFile("/dev/tty", os.O_RDWR|unix.O_NONBLOCK, 0)
	j.lendTerminal()
}

func (j *job) foreground() int {
	if j.terminal == nil {
		return -1
	}
	group, err := unix.IoctlGetInt(int(j.terminal.Fd()), unix.TIOCGPGRP)
	if err != nil {
		return -1
	}
	return int(int32(group))
}

func (j *job) lendTerminal() {
	if j.ownGroup && j.foreground() == unix.Getpgrp() {
		j.setForeground(j.guest)
	}
}

// received lets a launch with its own group follow `fg` and `bg`.
func (j *job) received(sig syscall.Signal) {
	if sig == unix.SIGCONT && j.ownGroup {
		j.lendTerminal()
		_ = unix.Kill(-j.guest, unix.SIGCONT)
	}
}

// noteStop takes a first report that the command has stopped.
func (j *job) noteStop() { j.behind = !j.ownGroup && j.foreground() != unix.Getpgrp() }

// stop stops the supervisor as the command stopped, and returns when it is continued.
func (j *job) stop(by syscall.Signal) {
	if by != unix.SIGTSTP && j.behind && j.foreground() == unix.Getpgrp() {
		return // the terminal stopped the whole group meanwhile, and `fg` has continued it
	}
	switch by {
	case unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU:
		// The client suspends with kill(0), which the sandbox kept from the rest of the pipeline.
		stopGroup(by)
	default:
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
	}
}

// end takes the terminal back from a group that no longer exists.
func (j *job) end() {
	if group := j.foreground(); group > 0 && unix.Kill(-group, 0) == unix.ESRCH {
		j.setForeground(unix.Getpgrp())
	}
}

// Exit ends this process as the command ended: with its status, or by its signal.
func Exit(status syscall.WaitStatus) {
	if sig := status.Signal(); status.Signaled() {
		dieBy(sig)
		os.Exit(128 + int(sig))
	}
	os.Exit(status.ExitStatus())
}

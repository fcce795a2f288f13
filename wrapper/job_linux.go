package wrapper

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// job makes the supervisor look like the command to the caller's shell.
//
// Where Landlock keeps signals inside, the launch shares the caller's process
// group, as the command alone would. Elsewhere `kill 0` would reach the caller,
// so the launch has its own group and is lent the terminal.
type job struct {
	ownGroup bool
	guest    int
	terminal *os.File // the controlling terminal, if any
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
	group, err := unix.IoctlGetUint32(int(j.terminal.Fd()), unix.TIOCGPGRP)
	if err != nil {
		return -1
	}
	return int(group)
}

// setForeground blocks SIGTTOU, which the call raises in a background group.
func (j *job) setForeground(group int) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var blocked, before unix.Sigset_t
	blocked.Val[0] = 1 << (unix.SIGTTOU - 1)
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, &before)
	_ = unix.IoctlSetPointerInt(int(j.terminal.Fd()), unix.TIOCSPGRP, group)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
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

// stop stops the supervisor as the command stopped, and returns when it is continued.
func (j *job) stop(by syscall.Signal) {
	switch by {
	case unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU:
		// The client suspends with kill(0), which the sandbox kept from the rest of the pipeline.
		withDefaultAction(by, func() { _ = unix.Kill(0, by) })
	default:
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
	}
}

// end takes the terminal back from a group that no longer exists.
func (j *job) end() {
	if group := j.foreground(); group > 0 && unix.Kill(-group, 0) == unix.ESRCH { //nolint:errorlint // a bare errno
		j.setForeground(unix.Getpgrp())
	}
}

// withDefaultAction sets the runtime's handler aside, which os/signal cannot do.
func withDefaultAction(sig syscall.Signal, send func()) {
	var byDefault, handler [4]uint64 // the kernel's struct sigaction
	sigaction := func(next, previous *[4]uint64) {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(previous)), 8, 0, 0)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var only, before unix.Sigset_t
	only.Val[0] = 1 << (sig - 1)
	// The signal waits on this thread, so it has acted before the handler is back.
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &only, &before)
	sigaction(&byDefault, &handler)
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), sig)
	send()
	_ = unix.PthreadSigmask(unix.SIG_UNBLOCK, &only, nil)
	sigaction(&handler, nil)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
}

// Exit ends this process as the command ended: with its status, or by its signal.
func Exit(status syscall.WaitStatus) {
	if sig := status.Signal(); status.Signaled() {
		_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // the core that matters is the command's
		withDefaultAction(sig, func() {})
		os.Exit(128 + int(sig))
	}
	os.Exit(status.ExitStatus())
}

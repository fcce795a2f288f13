package wrapper

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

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

func stopGroup(by syscall.Signal) { withDefaultAction(by, func() { _ = unix.Kill(0, by) }) }

func dieBy(sig syscall.Signal) {
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // the core that matters is the command's
	withDefaultAction(sig, func() {})
}

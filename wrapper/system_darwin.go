package wrapper

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/plan"
)

func chooseLinux(plan.Engine) (Engine, error) { return Engine{}, errors.ErrUnsupported }

func isPipe(fd int) bool {
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFIFO
}

func (j *job) setForeground(group int) {
	signal.Ignore(unix.SIGTTOU)
	_ = unix.IoctlSetPointerInt(int(j.terminal.Fd()), unix.TIOCSPGRP, group)
}

// stopGroup stops only this process: without C, the runtime's handler for the
// signal cannot be set aside.
func stopGroup(syscall.Signal) { _ = unix.Kill(os.Getpid(), unix.SIGSTOP) }

// dieBy covers the signals by which the runtime lets a process die.
func dieBy(sig syscall.Signal) {
	if sig == unix.SIGHUP || sig == unix.SIGINT || sig == unix.SIGTERM || sig == unix.SIGKILL {
		signal.Reset(sig)
		_ = unix.Kill(os.Getpid(), sig)
		time.Sleep(time.Second)
	}
}

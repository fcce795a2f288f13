package kernel

import (
	"errors"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Namespaces is a pidfd. It stands for that process's user and mount namespaces,
// in which their creator may mount. Descriptors are of paths in there.
type Namespaces int

// Bind uses mount(2), since open_tree counts as a new mount namespace, and a launch may have none.
func (n Namespaces) Bind(source, target int) error {
	from, _ := unix.BytePtrFromString(strconv.Itoa(source)) // digits hold no NUL
	to, _ := unix.BytePtrFromString(strconv.Itoa(target))
	return n.call(unix.SYS_MOUNT, uintptr(unsafe.Pointer(from)), uintptr(unsafe.Pointer(to)), 0, unix.MS_BIND|unix.MS_REC, 0)
}

// SetReadOnly applies to a mount and all below it.
func (n Namespaces) SetReadOnly(mount int) error {
	attr, emptyPath := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}, new(byte)
	return n.call(unix.SYS_MOUNT_SETATTR, uintptr(mount), uintptr(unsafe.Pointer(emptyPath)), unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, uintptr(unsafe.Pointer(attr)), unsafe.Sizeof(*attr))
}

// call makes one system call in a child, since only a process of one thread may
// enter a user namespace. The child works in the folder of its own descriptors.
//
//go:uintptrescapes
func (n Namespaces) call(trap, a1, a2, a3, a4, a5 uintptr) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	all, before := unix.Sigset_t{Val: [16]uint64{^uint64(0)}}, unix.Sigset_t{}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before); err != nil {
		return err
	}
	pid, errno := n.fork(&[6]uintptr{trap, a1, a2, a3, a4, a5})
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) // it has just worked
	if errno != 0 {
		return errno
	}
	switch status := Reap(int(pid)); {
	case !status.Exited():
		return errors.New(status.Signal().String())
	case status.ExitStatus() != 0:
		return syscall.Errno(status.ExitStatus())
	}
	return nil
}

// The child has no Go runtime: it must not allocate, grow its stack or take a signal.
//
//go:nosplit
//go:norace
func (n Namespaces) fork(call *[6]uintptr) (uintptr, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if errno != 0 || pid != 0 {
		return pid, errno
	}
	descriptors, _, errno := syscall.RawSyscall6(unix.SYS_OPENAT, 0, uintptr(unsafe.Pointer(unsafe.StringData("/proc/self/fd\x00"))), unix.O_PATH, 0, 0, 0)
	if errno == 0 {
		_, _, errno = syscall.RawSyscall6(unix.SYS_SETNS, uintptr(n), unix.CLONE_NEWUSER|unix.CLONE_NEWNS, 0, 0, 0, 0)
	}
	if errno == 0 {
		_, _, errno = syscall.RawSyscall6(unix.SYS_FCHDIR, descriptors, 0, 0, 0, 0, 0)
	}
	if errno == 0 {
		_, _, errno = syscall.RawSyscall6(call[0], call[1], call[2], call[3], call[4], call[5], 0)
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0, 0, 0, 0)
	}
}

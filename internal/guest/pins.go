package guest

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/kernel"
	"cordon/internal/plan"
	"cordon/internal/wire"
)

// clearOf returns the lowest descriptor that ForkExec leaves alone while it puts
// files in place. No higher: a table that outgrows 64 waits 10 ms for the kernel.
func clearOf(files []uintptr) int {
	highest := len(files)
	for _, fd := range files {
		highest = max(highest, int(fd))
	}
	return highest + len(files) + 2
}

func changed(path string) error {
	return &wire.Failed{Cause: path + " is not the file that was checked, or cannot be seen in the sandbox", Fix: "if it was being updated, try again"}
}

// execPinned starts a command only if its files are the ones that were approved.
func execPinned(command plan.Command, attr *syscall.ProcAttr) (pid int, err error) {
	path, held := lookPath(command.Path, command.Env), -1
	if command.ByDescriptor {
		if held, path, err = hold(path, filepath.Base(command.Args[0]), clearOf(attr.Files)); err != nil {
			return 0, err
		}
		defer func() { _, _, _ = unix.Close(held), os.Remove(path), os.Remove(filepath.Dir(path)) }()
	}
	check := func() error {
		for i, pin := range command.Pins {
			var st unix.Stat_t
			if i == 0 && held >= 0 {
				err = unix.Fstat(held, &st)
			} else {
				err = unix.Stat(pin.Path, &st)
			}
			if err != nil || kernel.Stamp(&st) != pin.Stamp {
				return changed(pin.Path)
			}
		}
		return nil
	}
	if err := check(); err != nil {
		return 0, err
	}
	if pid, err = syscall.ForkExec(path, command.Args, attr); err != nil {
		return 0, err
	}
	// A running program cannot be written, but until now it could.
	if err := check(); err != nil {
		return 0, errors.Join(err, unix.Kill(pid, unix.SIGKILL))
	}
	return pid, nil
}

// hold opens a program, and returns a path that leads to that descriptor. The
// path ends in the program's name, which is what ps and tmux will show. Nothing
// else runs yet that could change it.
func hold(program, name string, lowest int) (fd int, path string, err error) {
	opened, err := unix.Open(program, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, "", changed(program)
	}
	defer unix.Close(opened)
	if fd, err = unix.FcntlInt(uintptr(opened), unix.F_DUPFD_CLOEXEC, lowest); err != nil {
		return -1, "", err
	}
	path = "/run/.cordon/" + name
	return fd, path, errors.Join(os.Mkdir(filepath.Dir(path), 0o700), os.Symlink("/proc/self/fd/"+strconv.Itoa(fd), path))
}

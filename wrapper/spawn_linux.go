package wrapper

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/kernel"
	"cordon/internal/plan"
	"cordon/internal/voice"
	"cordon/internal/wire"
)

// The guest is run by descriptor: a launch by root could not reach it under /root.
const guestProgramFD = wire.GuestFD + 1

// spawn starts the guest in new namespaces, with just the powers to furnish them.
func (l *namespaces) spawn(user plan.User) error {
	theirs, err := l.connect()
	if err != nil {
		return err
	}
	defer unix.Close(theirs)
	for fd := range 3 {
		if user.StandsInForRoot && isPipe(fd) {
			_ = unix.Fchown(fd, user.UID, -1) // or /dev/stdout could not be opened inside
		}
	}
	sys := &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC,
		// overlayfs acts with its mounter's powers, and needs the last two in its own work folder.
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_SYS_RESOURCE, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER},
		Pdeathsig:   unix.SIGKILL,
		Setpgid:     l.job.ownGroup,
	}
	if l.engine == plan.Namespace {
		sys.Cloneflags |= unix.CLONE_NEWNET
	}
	if user.StandsInForRoot {
		sys.Credential = &syscall.Credential{Uid: uint32(user.UID), Gid: uint32(user.GID)}
		sys.UidMappings = []syscall.SysProcIDMap{{ContainerID: user.UID, HostID: user.UID, Size: 1}}
		sys.GidMappings = []syscall.SysProcIDMap{{ContainerID: user.GID, HostID: user.GID, Size: 1}}
		sys.GidMappingsEnableSetgroups = true // to drop root's groups
	} else {
		// Go copies the address space only so that it can write the id maps before the
		// exec. An ordinary user's can follow it, which saves a millisecond.
		sys.Cloneflags |= unix.CLONE_VFORK | unix.CLONE_VM
	}
	streams, given, err := l.streams(user)
	defer given()
	if err != nil {
		return err
	}
	l.pid, err = l.forkGuest([]string{"init"}, append(streams, uintptr(theirs)), sys)
	if err == nil && !user.StandsInForRoot {
		err = mapOwnIDs(l.pid, user)
	}
	switch {
	case l.pid > 0 && err != nil, // AppArmor lets the namespace be made, and then refuses its maps
		errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EUSERS):
		return voice.Advise(fmt.Errorf("cannot create the sandbox's user namespace: %w", err), kernel.UserNamespaceFix())
	case err != nil:
		return voice.Advise(fmt.Errorf("cannot start %s: %w", l.program.Name(), err), "make sure that any user may run it, or install cordon again with `make install`")
	}
	return nil
}

func mapOwnIDs(pid int, user plan.User) error {
	for _, file := range [][2]string{{"setgroups", "deny"}, {"uid_map", fmt.Sprintf("%d %[1]d 1", user.UID)}, {"gid_map", fmt.Sprintf("%d %[1]d 1", user.GID)}} {
		if err := os.WriteFile(fmt.Sprintf("/proc/%d/%s", pid, file[0]), []byte(file[1]), 0); err != nil {
			return err
		}
	}
	return nil
}

func (l *namespaces) forkGuest(args []string, files []uintptr, sys *syscall.SysProcAttr) (int, error) {
	return syscall.ForkExec("/proc/self/fd/"+strconv.Itoa(guestProgramFD), append([]string{GuestName}, args...), &syscall.ProcAttr{
		// The guest does at most two things at once, and idle threads would spin.
		Env:   []string{"GOMAXPROCS=2"},
		Files: append(files, l.program.Fd()),
		Sys:   sys,
	})
}

func isPipe(fd int) bool {
	var fs unix.Statfs_t
	return unix.Fstatfs(fd, &fs) == nil && fs.Type == unix.PIPEFS_MAGIC
}

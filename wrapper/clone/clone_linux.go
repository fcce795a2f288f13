package clone

import (
	"os"
	"strconv"
	"syscall"
)

// The guest is run by descriptor: a launch by root could not reach it under /root.
const programFD = 4

// Spec is all that differs between guests.
type Spec struct {
	Program    string
	UID, GID   int
	ForRoot    bool // the ids stand in for root's
	OwnNetwork bool
	OwnGroup   bool
	Streams    [3]uintptr
}

// Guest waits on its end of Conn, with just the powers to furnish its namespaces.
type Guest struct {
	PID  int // set if it was started, also on an error
	Conn int
}

// Start returns the guest that was begun early if it fits, and else a new one.
func Start(spec Spec, program *os.File) (Guest, error) {
	if guest, ok := adopt(spec); ok {
		return guest, nil
	}
	return start(spec, program.Fd())
}

func start(spec Spec, program uintptr) (guest Guest, err error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return guest, os.NewSyscallError("socketpair", err)
	}
	defer syscall.Close(pair[1])
	const dacOverride, fileOwner, setCaps, netAdmin, sysAdmin, sysResource = 1, 3, 8, 12, 21, 24
	sys := &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC,
		// overlayfs acts with its mounter's powers, and needs the first two in its own work folder.
		AmbientCaps: []uintptr{dacOverride, fileOwner, setCaps, netAdmin, sysAdmin, sysResource},
		Pdeathsig:   syscall.SIGKILL,
		Setpgid:     spec.OwnGroup,
	}
	if spec.OwnNetwork {
		sys.Cloneflags |= syscall.CLONE_NEWNET
	}
	if spec.ForRoot {
		sys.Credential = &syscall.Credential{Uid: uint32(spec.UID), Gid: uint32(spec.GID)}
		sys.UidMappings = []syscall.SysProcIDMap{{ContainerID: spec.UID, HostID: spec.UID, Size: 1}}
		sys.GidMappings = []syscall.SysProcIDMap{{ContainerID: spec.GID, HostID: spec.GID, Size: 1}}
		sys.GidMappingsEnableSetgroups = true // to drop root's groups
	} else {
		// Go copies the address space only so that it can write the id maps before the
		// exec. An ordinary user's can follow it, which saves a millisecond.
		sys.Cloneflags |= syscall.CLONE_VFORK | syscall.CLONE_VM
	}
	guest.PID, err = Fork(program, []string{"init"}, [programFD]uintptr{spec.Streams[0], spec.Streams[1], spec.Streams[2], uintptr(pair[1])}, sys)
	if err == nil && !spec.ForRoot {
		err = mapOwnIDs(guest.PID, spec)
	}
	if guest.Conn = pair[0]; err != nil {
		syscall.Close(pair[0])
	}
	return guest, err
}

func mapOwnIDs(pid int, spec Spec) error {
	same := func(id int) string { return strconv.Itoa(id) + " " + strconv.Itoa(id) + " 1" }
	for _, file := range [][2]string{{"setgroups", "deny"}, {"uid_map", same(spec.UID)}, {"gid_map", same(spec.GID)}} {
		if err := os.WriteFile("/proc/"+strconv.Itoa(pid)+"/"+file[0], []byte(file[1]), 0); err != nil {
			return err
		}
	}
	return nil
}

// Fork runs the guest's program with these as its first descriptors.
func Fork(program uintptr, args []string, files [programFD]uintptr, sys *syscall.SysProcAttr) (int, error) {
	return syscall.ForkExec("/proc/self/fd/"+strconv.Itoa(programFD), append([]string{GuestName}, args...), &syscall.ProcAttr{
		// The guest does at most two things at once, and idle threads would spin.
		Env:   []string{"GOMAXPROCS=2"},
		Files: append(files[:], program),
		Sys:   sys,
	})
}

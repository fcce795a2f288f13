package guest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"

	"cordon/internal/wire"
)

// confine builds the sandbox and gives up every power that building it took.
func confine(conn *wire.Conn, setup *wire.Setup) error {
	// Filters bind one thread, so this one can take them on while another mounts.
	built := make(chan error, 1)
	go func() { built <- furnish(conn, setup) }()
	err := steps(
		step{"name the process", nameProcess},
		step{"close inherited descriptors", func() error { return unix.CloseRange(wire.GuestFD, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC) }},
		step{"forbid new privileges", func() error { return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) }},
		step{"empty the bounding set", emptyBoundingSet},
		step{"load the seccomp filter", func() error { return loadSeccomp(setup.NestMounts) }},
	)
	if err := cmp.Or(<-built, err); err != nil {
		return err
	}
	return steps(
		step{"forbid inspection of init", func() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }},
		step{"apply Landlock", func() error { return applyLandlock(setup) }},
		step{"drop capabilities", func() error { return dropCapabilities(syscall.RawSyscall) }},
	)
}

type step struct {
	name string
	run  func() error
}

func steps(all ...step) error {
	for _, s := range all {
		if err := s.run(); err != nil {
			return &wire.Failed{Cause: fmt.Sprintf("cannot %s: %v", s.name, err), Fix: "use a kernel with seccomp, and do not start cordon inside another sandbox; docs/linux.md lists what it needs"}
		}
	}
	return nil
}

func furnish(conn *wire.Conn, setup *wire.Setup) error {
	defer unix.Umask(unix.Umask(0))
	if err := buildRoot(conn, setup.Mounts); err != nil {
		return err
	}
	// From a nested mount namespace, protected paths could be renamed away.
	var limits []string
	if !setup.NestMounts {
		limits = append(limits, "max_mnt_namespaces")
	}
	if !setup.NestUsers {
		limits = append(limits, "max_user_namespaces")
	}
	for _, limit := range limits {
		if err := os.WriteFile("/proc/sys/user/"+limit, []byte("0"), 0); err != nil {
			return err
		}
	}
	if err := unix.Chdir(setup.Dir); err != nil {
		return &wire.Failed{Cause: fmt.Sprintf("cannot enter %s in the sandbox: %v", setup.Dir, err), Fix: "start in a folder that the policy lets you read"}
	}
	return nil
}

// nameProcess is for ps: run by descriptor, the guest would show as a number.
func nameProcess() error {
	return unix.Prctl(unix.PR_SET_NAME, uintptr(unsafe.Pointer(unsafe.StringData("cordon-guest\x00"))), 0, 0, 0)
}

func emptyBoundingSet() error {
	for capability := uintptr(0); ; capability++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) {
			return nil // past the last one
		} else if err != nil {
			return err
		}
	}
}

// settle takes the other threads' capabilities too. That stops them all, so it
// is done while the supervisor reads the self-check, and before the command starts.
func settle() error {
	return steps(step{"drop capabilities", func() error { return dropCapabilities(psx.Syscall3) }})
}

func dropCapabilities(call func(trap, a1, a2, a3 uintptr) (uintptr, uintptr, syscall.Errno)) error {
	header, none := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, new([2]unix.CapUserData)
	var pinned runtime.Pinner
	defer pinned.Unpin()
	pinned.Pin(header)
	pinned.Pin(none)
	if _, _, errno := call(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(none)), 0); errno != 0 {
		return errno
	}
	return nil
}

package guest

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// confine builds the sandbox and gives up every power that building it took.
func confine(conn *wire.Conn, setup *wire.Setup) error {
	// Run by descriptor, it would show in ps as a number.
	_ = unix.Prctl(unix.PR_SET_NAME, uintptr(unsafe.Pointer(unsafe.StringData("cordon-guest\x00"))), 0, 0, 0)
	umask := unix.Umask(0)
	if err := buildRoot(conn, setup.Mounts); err != nil {
		return err
	}
	unix.Umask(umask)
	// From a nested mount namespace, protected paths could be renamed away.
	limits := []string{"max_mnt_namespaces"}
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
	for _, step := range []struct {
		name string
		run  func() error
	}{
		{"close inherited descriptors", func() error { return unix.CloseRange(wire.GuestFD, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC) }},
		{"forbid new privileges", func() error { return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) }},
		{"forbid inspection of init", func() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }},
		{"apply Landlock", func() error { return applyLandlock(setup.Sockets) }},
		{"drop capabilities", dropCapabilities},
		{"load the seccomp filter", loadSeccomp},
	} {
		if err := step.run(); err != nil {
			return &wire.Failed{Cause: fmt.Sprintf("cannot %s: %v", step.name, err), Fix: "use a kernel with seccomp, and do not start cordon inside another sandbox; docs/linux.md lists what it needs"}
		}
	}
	return nil
}

func dropCapabilities() error {
	for capability := uintptr(0); ; capability++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) {
			break // past the last one
		} else if err != nil {
			return err
		}
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var none [2]unix.CapUserData
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0); errno != 0 {
		return errno
	}
	return nil
}

package netd

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/kernel"
	"cordon/internal/plan"
	"cordon/internal/wire"
)

// caller is a process, as the kernel names it to us.
type caller struct {
	uid uint32
	pid int
}

// callerOf serves only processes of the host itself. That leaves out anything
// inside a launch, and containers, whose network our rules would not see.
func callerOf(socket *net.UnixConn) (caller, error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return caller{}, err
	}
	var cred *unix.Ucred
	if controlErr := raw.Control(func(fd uintptr) { cred, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) }); controlErr != nil || err != nil {
		return caller{}, errors.Join(controlErr, err)
	}
	from := caller{cred.Uid, int(cred.Pid)}
	for _, kind := range []string{"user", "net"} {
		if same, err := sharesNamespace(from.pid, kind); err != nil || !same {
			return caller{}, fmt.Errorf("it does not serve a process in another %s namespace", kind)
		}
	}
	return from, nil
}

// gone is true of a process that has ended, reaped or not, and of the number 0.
func (from caller) gone() bool {
	pidfd, err := unix.PidfdOpen(from.pid, 0)
	if err != nil {
		return true
	}
	defer unix.Close(pidfd)
	return kernel.Ends(pidfd, 0)
}

func sharesNamespace(pid int, kind string) (bool, error) {
	theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
	ours, ourErr := os.Readlink("/proc/self/ns/" + kind)
	return theirs == ours, errors.Join(err, ourErr)
}

// field returns the value of a "Name: value" line in a /proc file.
func field(data []byte, name string) string {
	_, rest, _ := strings.Cut("\n"+string(data), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

func pidOf(pidfd int) int {
	info, _ := os.ReadFile(fmt.Sprint("/proc/self/fdinfo/", pidfd))
	pid, _ := strconv.Atoi(field(info, "Pid")) // 0 for another kind of descriptor, -1 once it has ended
	return pid
}

var errNotOwn = errors.New("that process is not the caller's own child, in a user namespace and on this network")

// checkChild refuses any process but the caller's own child. That must be in a
// user namespace, where it can never become root: a setuid program must not run
// on a network that its caller controls.
func (from caller) checkChild(pid int) error {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	owned := field(status, "Uid") == fmt.Sprintf("%d\t%[1]d\t%[1]d\t%[1]d", from.uid) || from.uid == 0
	sameUsers, err := sharesNamespace(pid, "user")
	sameNetwork, networkErr := sharesNamespace(pid, "net")
	if errors.Join(err, networkErr) != nil || !owned || field(status, "PPid") != strconv.Itoa(from.pid) || sameUsers || !sameNetwork {
		return errNotOwn
	}
	return nil
}

// withChild calls act with the number of the caller's child. A cgroup takes
// processes by number, and a number could pass to someone else's process
// between the check and the act; a traced process keeps its number, even dead.
func (from caller) withChild(pidfd int, act func(pid int) error) error {
	pid := pidOf(pidfd)
	if err := from.checkChild(pid); err != nil {
		return err
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked: the thread's end lets the process go
		if err := unix.PtraceSeize(pid); err != nil {
			done <- fmt.Errorf("cannot hold the launch's first process, which may be under a debugger: %w", err)
		} else if pidOf(pidfd) != pid || from.checkChild(pid) != nil {
			done <- errNotOwn
		} else {
			done <- act(pid)
		}
	}()
	return <-done
}

// checkUpdate needs no proof that the gateway's ports are the caller's: the
// rules deliver a launch's traffic only to sockets in its own cgroup.
func checkUpdate(u *wire.Update) error {
	if len(u.Gateway.UDP) > 4*plan.MaxUDPPorts {
		return errors.New("the gateway has too many ports")
	}
	for _, f := range u.Gateway.UDP {
		if f.Port == 0 || f.Via == 0 {
			return errors.New("a gateway port is malformed")
		}
	}
	return u.Network.Check()
}

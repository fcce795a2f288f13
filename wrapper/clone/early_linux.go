package clone

import (
	"os"
	"syscall"
)

// early is the guest that was started on a guess. A guest does nothing until it is
// told to, so a wrong guess costs time and no more.
var early struct {
	done  chan struct{}
	spec  Spec
	guest Guest
	err   error
}

func init() {
	args := os.Args
	if name := args[0][folderEnd(args[0]):]; syscall.Geteuid() == 0 || name != "claude" && (name != "cordon" || len(args) < 3 || args[1] != "run") {
		return
	}
	early.done = make(chan struct{})
	go func() {
		defer close(early.done)
		if syscall.Access("/.cordon", syscall.F_OK) == nil {
			return // inside a launch
		}
		early.spec = guess(args)
		var program int
		if program, early.err = syscall.Open(early.spec.Program, syscall.O_RDONLY|syscall.O_CLOEXEC, 0); early.err == nil {
			defer syscall.Close(program)
			early.guest, early.err = start(early.spec, uintptr(program))
		}
	}()
}

func guess(args []string) Spec {
	const landlockCreateRuleset, version, withScopes = 444, 1, 6
	abi, _, _ := syscall.RawSyscall(landlockCreateRuleset, 0, 0, version)
	self, _ := os.Executable()
	spec := Spec{Program: self[:folderEnd(self)] + GuestName, UID: syscall.Geteuid(), GID: syscall.Getegid(), OwnGroup: int(abi) < withScopes, Streams: [3]uintptr{0, 1, 2}}
	spec.OwnNetwork = spec.OwnGroup || syscall.Access("/run/cordon/netd.sock", syscall.F_OK) != nil || len(args) > 3 && args[2] == "--engine" && args[3] == "namespace"
	return spec
}

func folderEnd(path string) int {
	end := len(path)
	for end > 0 && path[end-1] != '/' {
		end--
	}
	return end
}

func adopt(spec Spec) (Guest, bool) {
	if early.done == nil {
		return Guest{}, false
	}
	<-early.done
	if early.done = nil; early.err == nil && early.spec == spec {
		return early.guest, true
	}
	if early.guest.PID > 0 {
		_ = syscall.Kill(early.guest.PID, syscall.SIGKILL)
		for _, err := syscall.Wait4(early.guest.PID, nil, 0, nil); err == syscall.EINTR; { // a bare errno
			_, err = syscall.Wait4(early.guest.PID, nil, 0, nil)
		}
		if early.err == nil {
			syscall.Close(early.guest.Conn)
		}
	}
	return Guest{}, false
}

package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/sbpl"
)

// notification is the kernel's struct seccomp_notif.
type notification struct {
	id         uint64
	tid, flags uint32
	number     int32
	arch       uint32
	pc         uint64
	args       [6]uint64
}

type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

func runJudged(profile *sbpl.Profile, args []string) int {
	signal.Notify(make(chan os.Signal, 1), unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT)
	judges := calls()
	started := make(chan [2]int)
	go func() {
		runtime.LockOSThread() // the filter binds this thread and its child alone
		listener := listenFor(judges)
		pid, err := syscall.ForkExec(args[0], args, &syscall.ProcAttr{Files: []uintptr{0, 1, 2, 3}, Sys: &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}})
		must(err)
		started <- [2]int{listener, pid}
		select {}
	}()
	ids := <-started
	unix.Close(3)
	go func() {
		for {
			var n notification
			if ioctl(ids[0], unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) != nil {
				continue
			}
			r := response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			if !judges[uint32(n.number)](call{profile, int(n.tid), n.args}) {
				r = response{id: n.id, errno: -int32(unix.EPERM)}
			}
			_ = ioctl(ids[0], unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) // the caller may have died
		}
	}()
	var status syscall.WaitStatus
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		_, err = syscall.Wait4(ids[1], &status, 0, nil)
	}
	return status.ExitStatus()
}

func ioctl(fd int, request uintptr, arg unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(arg)); errno != 0 {
		return errno
	}
	return nil
}

func listenFor(judges map[uint32]func(call) bool) int {
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for number := range judges {
		filter = append(filter, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jf: 1}, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	must(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// A signal must not interrupt a call that would not otherwise have waited.
	flags := uintptr(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		must(fmt.Errorf("seccomp: %w", errno))
	}
	return int(fd)
}

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// countSignals prints each signal that it gets, and each line of stdin, until stdin ends.
func countSignals() error {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGQUIT, unix.SIGWINCH)
	go func() {
		for sig := range signals {
			if size, err := unix.IoctlGetWinsize(0, unix.TIOCGWINSZ); err == nil && sig == unix.SIGWINCH {
				fmt.Printf("size %dx%d\n", size.Col, size.Row)
			} else {
				fmt.Println("got", unix.SignalName(sig.(syscall.Signal)))
			}
		}
	}()
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if lines.Text() == "suspend" { // as the client does
			_ = unix.Kill(0, unix.SIGTSTP)
		}
		fmt.Println("read", lines.Text())
	}
	return nil
}

func number(text string) uint32 {
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		panic(err)
	}
	return uint32(n)
}

// breakCall runs a command on a kernel that seems to lack something:
// CALL ERRNO ARG MINIMUM COMMAND... has the call answer ERRNO, without acting,
// when that argument is at least MINIMUM. Errno 0 fakes success.
func breakCall(args []string) error {
	compare := uint16(unix.BPF_JGE)
	if exact, ok := strings.CutPrefix(args[3], "="); ok {
		compare, args[3] = unix.BPF_JEQ, exact
	}
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number(args[0]), Jf: 3},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: 16 + 8*number(args[2])},
		{Code: unix.BPF_JMP | compare | unix.BPF_K, K: number(args[3]), Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | number(args[1])},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	path, err := exec.LookPath(args[4])
	if err != nil {
		return err
	}
	return unix.Exec(path, args[4:], os.Environ())
}

func errnoOf(_, _ uintptr, errno unix.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}

// call makes one system call that the sandbox has an opinion on.
func call(name string, args []string) (err error) {
	switch name {
	case "keyring":
		_, err = unix.KeyctlGetKeyringID(unix.KEY_SPEC_THREAD_KEYRING, true)
	case "socket":
		_, err = unix.Socket(int(number(args[0])), int(number(args[1])), 0)
	case "io_uring":
		var params [120]byte
		err = errnoOf(unix.Syscall(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&params)), 0))
	case "create":
		mode, _ := strconv.ParseUint(args[1], 8, 32)
		_, err = unix.Open(args[0], unix.O_CREAT|unix.O_WRONLY, uint32(mode))
	case "ioctl": // on stdin; the high bits are there because the kernel ignores them
		var argument [64]byte
		err = errnoOf(unix.Syscall(unix.SYS_IOCTL, 0, uintptr(number(args[0]))|1<<40, uintptr(unsafe.Pointer(&argument))))
	case "join": // start a process in another cgroup
		attr := &syscall.SysProcAttr{UseCgroupFD: true}
		if attr.CgroupFD, err = unix.Open(args[0], unix.O_DIRECTORY, 0); err == nil {
			_, err = syscall.ForkExec("/bin/true", nil, &syscall.ProcAttr{Sys: attr})
		}
	case "trace":
		err = unix.PtraceSeize(int(number(args[0])))
	case "shm":
		_, err = unix.SysvShmGet(int(number(args[0])), 0, 0)
	default:
		panic("no such call: " + name)
	}
	return err
}

// race prints the median milliseconds of each program, run in turn with a file as stdin.
func race(input string, programs []string) error {
	const rounds = 500
	times := make([][]float64, len(programs))
	for range rounds {
		for i, program := range programs {
			stdin, err := os.Open(input)
			if err != nil {
				return err
			}
			cmd := exec.Command(program)
			cmd.Stdin = stdin
			start := time.Now()
			if err := cmd.Run(); err != nil {
				return err
			}
			times[i] = append(times[i], time.Since(start).Seconds()*1000)
			stdin.Close()
		}
	}
	for _, samples := range times {
		slices.Sort(samples)
		fmt.Println(samples[rounds/2])
	}
	return nil
}

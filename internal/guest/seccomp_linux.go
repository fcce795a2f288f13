package guest

import (
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// abi numbers the system calls that the filter looks at, for one architecture.
type abi struct {
	arch          uint32
	limit         uint32 // numbers from here on belong to another ABI
	ioctl, socket uint32
	socketcall    uint32 // 0 where there is none
	keyring       []uint32
	modeIn        [4][]uint32 // calls that take a file mode, by the argument that holds it
}

// These have one number on every architecture. Their arguments are out of the
// filter's sight, so they report as missing and callers use the older calls.
// clone3 could start a process in another cgroup, even through a read-only mount.
var opaqueCalls = []uint32{unix.SYS_IO_URING_SETUP, unix.SYS_OPENAT2, unix.SYS_CLONE3}

const (
	offsetNumber = 0
	offsetArch   = 4
	offsetArgs   = 16
	socketcallOp = 1 // SYS_SOCKET
)

type program []bpf.Instruction

func allow() bpf.Instruction { return bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW} }

func refuse(errno unix.Errno) bpf.Instruction {
	return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

func load(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }

// loadArg reads the low half, which is all that the kernel uses of these arguments.
func loadArg(n int) bpf.Instruction { return load(offsetArgs + 8*uint32(n)) }

// ifAny runs body, which must return, when the loaded value is one of values.
func ifAny(values []uint32, body ...bpf.Instruction) (p program) {
	for i, value := range values {
		jump := bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipTrue: uint8(len(values) - 1 - i)}
		if i == len(values)-1 {
			jump.SkipFalse = uint8(len(body))
		}
		p = append(p, jump)
	}
	if len(p) == 0 {
		return nil
	}
	return append(p, body...)
}

// ifArg answers then when an argument is one of values, and otherwise if not.
func ifArg(n int, values []uint32, then, otherwise bpf.Instruction) program {
	return append(append(program{loadArg(n)}, ifAny(values, then)...), otherwise)
}

func (a abi) filter(nested bool) program {
	p := program{load(offsetNumber), bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: a.limit, SkipFalse: 1}, refuse(unix.ENOSYS)}
	on := func(calls []uint32, body ...bpf.Instruction) { p = append(p, ifAny(calls, body...)...) }
	if nested {
		on([]uint32{unix.SYS_OPENAT2}, allow()) // bubblewrap will not do without it
	}
	on(opaqueCalls, refuse(unix.ENOSYS))
	on(a.keyring, refuse(unix.EPERM))
	// These two type into the terminal, where the user's shell would read it.
	on([]uint32{a.ioctl}, ifArg(1, []uint32{unix.TIOCSTI, unix.TIOCLINUX}, refuse(unix.EPERM), allow())...)
	// Other families, vsock among them, pass by nftables and network namespaces.
	families := []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}
	on([]uint32{a.socket}, ifArg(0, families, allow(), refuse(unix.EAFNOSUPPORT))...)
	if a.socketcall != 0 {
		on([]uint32{a.socketcall}, ifArg(0, []uint32{socketcallOp}, refuse(unix.ENOSYS), allow())...)
	}
	for arg, calls := range a.modeIn {
		on(calls, loadArg(arg), bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: unix.S_ISUID | unix.S_ISGID, SkipFalse: 1}, refuse(unix.EPERM), allow())
	}
	return append(p, allow())
}

func loadSeccomp(nested bool) error {
	p := program{load(offsetArch)}
	for _, a := range abis {
		p = append(p, ifAny([]uint32{a.arch}, a.filter(nested)...)...)
	}
	raw, err := bpf.Assemble(append(p, bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS}))
	if err != nil {
		return err
	}
	prog := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	// Without SPEC_ALLOW, older kernels slow down every process that has a filter.
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&prog))); errno != 0 {
		return errno
	}
	return nil
}

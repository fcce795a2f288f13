package guest

import "golang.org/x/sys/unix"

var abis = []abi{
	{
		arch: unix.AUDIT_ARCH_X86_64, limit: 0x40000000, // x32
		ioctl: unix.SYS_IOCTL, socket: unix.SYS_SOCKET,
		keyring: []uint32{unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL},
		modeIn: [4][]uint32{
			1: {unix.SYS_CHMOD, unix.SYS_FCHMOD, unix.SYS_CREAT, unix.SYS_MKNOD},
			2: {unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_OPEN, unix.SYS_MKNODAT},
			3: {unix.SYS_OPENAT},
		},
	},
	{ // the same calls, as 32-bit programs number them
		arch: unix.AUDIT_ARCH_I386, limit: 0x40000000,
		ioctl: 54, socket: 359, socketcall: 102,
		keyring: []uint32{286, 287, 288},
		modeIn:  [4][]uint32{1: {15, 94, 8, 14}, 2: {306, 452, 5, 297}, 3: {295}},
	},
}

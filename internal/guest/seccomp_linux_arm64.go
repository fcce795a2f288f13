package guest

import "golang.org/x/sys/unix"

var abis = []abi{{
	arch: unix.AUDIT_ARCH_AARCH64, limit: 0x40000000,
	ioctl: unix.SYS_IOCTL, socket: unix.SYS_SOCKET,
	keyring: []uint32{unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL},
	modeIn: [4][]uint32{
		1: {unix.SYS_FCHMOD},
		2: {unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_MKNODAT},
		3: {unix.SYS_OPENAT},
	},
}}

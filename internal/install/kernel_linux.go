package install

import (
	"golang.org/x/sys/unix"

	"cordon/internal/kernel"
)

const (
	immutable = 0x10 // FS_IMMUTABLE_FL, which chattr +i sets
	runDir    = "/run"
)

func getFlags(fd int) (uint32, error) { return unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS) }

func setFlags(fd int, flags uint32) error {
	return unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, int(flags))
}

func kernelUsesNetd() bool { return kernel.ProbeLandlock().Scopes() }

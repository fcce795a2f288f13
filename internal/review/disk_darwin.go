package review

import "golang.org/x/sys/unix"

const atSymlinkNoFollowAny = 0x800

func openWithoutLinks(path string, flags int) (int, error) {
	return unix.Open(path, flags|unix.O_NOFOLLOW_ANY|unix.O_CLOEXEC, 0)
}

func chmodFolder(path string, mode uint32) error {
	return unix.Fchmodat(unix.AT_FDCWD, path, mode, atSymlinkNoFollowAny)
}

// identity is not needed where protection goes by path.
func identity(string) string { return "" }

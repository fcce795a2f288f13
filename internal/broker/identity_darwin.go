package broker

import (
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func realPath(f *os.File) (string, error) {
	var path [unix.PathMax]byte
	if _, _, errno := syscall.Syscall(syscall.SYS_FCNTL, f.Fd(), syscall.F_GETPATH, uintptr(unsafe.Pointer(&path[0]))); errno != 0 {
		return "", errno
	}
	return unix.ByteSliceToString(path[:]), nil
}

// identityOf leaves out the device, whose number can change at a restart.
func identityOf(f *os.File) (string, error) {
	var st unix.Stat_t
	err := unix.Fstat(int(f.Fd()), &st)
	return fmt.Sprintf("%d %d.%09d", st.Ino, st.Btim.Sec, st.Btim.Nsec), err
}

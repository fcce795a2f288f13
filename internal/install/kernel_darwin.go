package install

import "golang.org/x/sys/unix"

const (
	immutable = unix.SF_IMMUTABLE // which chflags schg sets
	runDir    = "/var/run"
)

func getFlags(fd int) (uint32, error) {
	var st unix.Stat_t
	err := unix.Fstat(fd, &st)
	return st.Flags, err
}

func setFlags(fd int, flags uint32) error { return unix.Fchflags(fd, int(flags)) }

func kernelUsesNetd() bool { return false }

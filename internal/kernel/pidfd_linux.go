package kernel

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// Ends reports whether the process behind a pidfd has ended, or does within a time.
func Ends(pidfd int, within time.Duration) bool {
	left := unix.NsecToTimespec(within.Nanoseconds())
	for {
		if n, err := unix.Ppoll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, &left, nil); !errors.Is(err, unix.EINTR) {
			return n == 1
		}
	}
}

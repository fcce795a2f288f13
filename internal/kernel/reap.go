package kernel

import (
	"errors"
	"syscall"
)

// Reap waits for a child to end.
func Reap(pid int) (status syscall.WaitStatus) {
	for {
		if _, err := syscall.Wait4(pid, &status, 0, nil); !errors.Is(err, syscall.EINTR) {
			return status
		}
	}
}

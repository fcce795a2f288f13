package launch

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// These two are for Linux alone.
func insideNamespaces() bool            { return false }
func strayHostSockets(*Access) []string { return nil }

// terminal returns the device behind the caller's terminal, or "".
func terminal() string {
	for fd := range 3 {
		var open, named unix.Stat_t
		if unix.Fstat(fd, &open) == nil && open.Mode&unix.S_IFMT == unix.S_IFCHR {
			path := fmt.Sprintf("/dev/ttys%03d", unix.Minor(uint64(open.Rdev)))
			if unix.Stat(path, &named) == nil && named.Rdev == open.Rdev {
				return path
			}
		}
	}
	return ""
}

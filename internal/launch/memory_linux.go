package launch

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapStartUp lets go of the program's pages, most of which only start-up used.
// They stay in the page cache, from which those that are still needed come back.
func unmapStartUp(program string) {
	maps, _ := os.ReadFile("/proc/self/smaps") // without it they just stay
	var from, to uintptr
	for line := range strings.Lines(string(maps)) {
		var mode string
		if strings.HasSuffix(line, " "+program+"\n") {
			if _, _ = fmt.Sscanf(line, "%x-%x %s", &from, &to, &mode); strings.Contains(mode, "w") {
				to = 0
			}
		} else if written, ok := strings.CutPrefix(line, "Anonymous:"); ok {
			// A page that was ever written, as by a relocation, would be lost.
			if to > 0 && strings.TrimSpace(written) == "0 kB" {
				_, _, _ = unix.Syscall(unix.SYS_MADVISE, from, to-from, unix.MADV_DONTNEED)
			}
			to = 0
		}
	}
}

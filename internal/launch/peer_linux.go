package launch

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func peerPID(fd int) int {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0
	}
	return int(peer.Pid)
}

// processName reads "PID (NAME) STATE PARENT ...", where the name may hold anything.
func processName(pid int) (name string, parent int) {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // it may be gone
	_, rest, _ := strings.Cut(string(data), "(")
	end := strings.LastIndexByte(rest, ')')
	if end < 0 {
		return "", 0
	}
	var state string
	_, _ = fmt.Sscan(rest[end+1:], &state, &parent)
	return rest[:end], parent
}

package launch

import (
	"net"
	"slices"
	"strings"

	"cordon/internal/plan"
)

// peerProcess names the process behind a connection to the door, and the one that
// started it. The kernel says which they are, but each chooses its own name.
// Their arguments are left out, since they may hold secrets.
func peerProcess(conn *net.UnixConn) string {
	raw, _ := conn.SyscallConn() // fails only for a nil connection
	pid := 0
	_ = raw.Control(func(fd uintptr) { pid = peerPID(int(fd)) })
	var names []string
	for range 4 {
		name, parent := processName(pid)
		if name == "" || name == "cordon-guest" && len(names) > 0 || len(names) == 2 {
			break
		}
		if pid = parent; !slices.Contains([]string{plan.HookName, "cordon-guest"}, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", run by ")
}

package launch

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/kernel"
	"cordon/internal/plan"
	"cordon/internal/policy"
)

// insideNamespaces cannot be forged: outside a launch, only root can write the root folder.
func insideNamespaces() bool {
	var fs unix.Statfs_t
	return unix.Statfs(plan.Marker, &fs) == nil && fs.Type == unix.TMPFS_MAGIC && fs.Flags&unix.ST_RDONLY != 0
}

// strayHostSockets lists the host's sockets in shared folders, which must be
// hidden one by one where Landlock cannot close them.
func strayHostSockets(a *Access) (paths []string) {
	if kernel.ProbeLandlock().GuardsSockets() && !presetOn(a.Policy, presetNested) {
		return nil
	}
	table, _ := os.ReadFile("/proc/net/unix") // a launch fails without /proc anyway
	for line := range strings.Lines(string(table)) {
		if _, name, ok := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); ok {
			if path, err := filepath.EvalSymlinks("/" + name); err == nil && a.File(policy.Read, path).Allowed {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// terminal returns the device behind the caller's terminal, or "".
func terminal() string {
	for fd := range 3 {
		path, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
		var named, open unix.Stat_t
		if err == nil && (strings.HasPrefix(path, "/dev/pts/") || strings.HasPrefix(path, "/dev/tty")) &&
			unix.Stat(path, &named) == nil && unix.Fstat(fd, &open) == nil && named.Dev == open.Dev && named.Ino == open.Ino {
			return path
		}
	}
	return ""
}

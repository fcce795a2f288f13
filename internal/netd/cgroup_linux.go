package netd

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const maxCgroupDepth = 16

// findCgroups returns the root of the cgroup v2 tree, wherever it is mounted.
func findCgroups() (int, error) {
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return -1, err
	}
	for line := range strings.Lines(string(mounts)) {
		fields := strings.Fields(line)
		if !strings.Contains(line, " - cgroup2 ") || fields[3] != "/" {
			continue
		}
		// The mount may lie hidden under another.
		var fs unix.Statfs_t
		if unix.Statfs(fields[4], &fs) == nil && fs.Type == unix.CGROUP2_SUPER_MAGIC {
			return unix.Open(fields[4], unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		}
	}
	return -1, errors.New("cgroup v2 is not mounted")
}

// cgroup is a launch's cgroup.
type cgroup struct {
	path string // from the root of the tree
	id   uint64
	fd   int
}

// placeBelow names a cgroup below the one that a process is in, so that it
// keeps whatever limits and filters it already had.
func placeBelow(pid int, name string) (string, error) {
	memberships, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	if err != nil {
		return "", err
	}
	parent, ok := strings.CutPrefix(field(memberships, "0"), ":")
	if !ok || parent != path.Clean(parent) || !path.IsAbs(parent) || strings.Count(parent, "/") >= maxCgroupDepth || strings.Contains(parent, "/"+cgroupPrefix) {
		return "", fmt.Errorf("cannot make a cgroup below %q", parent)
	}
	return path.Join(parent, name), nil
}

func makeCgroup(root int, dir string) (cgroup, error) {
	if err := unix.Mkdirat(root, "."+dir, 0o755); err != nil {
		return cgroup{}, fmt.Errorf("make the cgroup %s: %w", dir, err)
	}
	return openCgroup(root, dir)
}

func openCgroup(root int, dir string) (cgroup, error) {
	fd, err := unix.Openat(root, "."+dir, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return cgroup{}, err
	}
	// A user who owns the parent could have put a cgroup of their own in its place.
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil || st.Uid != 0 {
		unix.Close(fd)
		return cgroup{}, fmt.Errorf("the cgroup %s is not ours", dir)
	}
	return cgroup{dir, st.Ino, fd}, nil
}

func (c cgroup) level() uint32 { return uint32(strings.Count(c.path, "/")) }

func (c cgroup) open(name string, mode int) (*os.File, error) {
	fd, err := unix.Openat(c.fd, name, mode|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path.Join(c.path, name)), nil
}

// admit waits some milliseconds, for the kernel to quiesce.
func (c cgroup) admit(pid int) error {
	procs, err := c.open("cgroup.procs", unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer procs.Close()
	_, err = procs.WriteString(strconv.Itoa(pid))
	return err
}

// deserted is true only when the kernel says that no process is left.
func (c cgroup) deserted() bool {
	events, err := c.open("cgroup.events", unix.O_RDONLY)
	if err != nil {
		return errors.Is(err, unix.ENOENT)
	}
	defer events.Close()
	state := make([]byte, 64)
	n, _ := events.Read(state)
	return strings.Contains(string(state[:n]), "populated 0")
}

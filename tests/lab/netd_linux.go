package lab

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Cgroups is the lab's own cgroup, which it sees as the root of the tree. So
// eBPF programs are only ever attached below a cgroup that the lab made.
const Cgroups = "/sys/fs/cgroup"

func ownCgroup(attr *syscall.SysProcAttr) (remove func(), err error) {
	mounts, err := exec.Command("findmnt", "-nt", "cgroup2", "-o", "TARGET").Output()
	if err != nil {
		return nil, fmt.Errorf("find cgroup v2: %w", err)
	}
	dir, err := os.MkdirTemp(strings.Fields(string(mounts))[0], "cordon-lab-")
	if err != nil {
		return nil, err
	}
	attr.UseCgroupFD = true
	attr.CgroupFD, err = unix.Open(dir, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	attr.Unshareflags |= unix.CLONE_NEWCGROUP
	return func() {
		for _, dir := range slices.Backward(CgroupsBelow(dir)) {
			_ = os.Remove(dir)
		}
	}, errors.Join(err, os.Chmod(dir, 0o755))
}

// CgroupsBelow lists a cgroup and all below it, parents first.
func CgroupsBelow(root string) (dirs []string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	return dirs
}

func mountOwnCgroup() error {
	if Engine() != "cgroup" || !Privileged() {
		return nil
	}
	return errors.Join(unix.Mount("tmpfs", Cgroups, "tmpfs", 0, ""), unix.Mount("cgroup2", Cgroups, "cgroup2", 0, ""))
}

var netd *exec.Cmd

// StartNetd starts the lab's cordon-netd, and waits until it serves.
func StartNetd() error {
	netd = exec.Command(Bin + "/cordon-netd")
	netd.Env = []string{}
	log, err := netd.StderrPipe()
	if err != nil {
		return err
	}
	if err := netd.Start(); err != nil {
		return err
	}
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if said.WriteString(lines.Text() + "\n"); strings.Contains(lines.Text(), "serving on") {
			go io.Copy(io.Discard, log) //nolint:errcheck // ends with the service
			return nil
		}
	}
	return errors.New(said.String())
}

// NetdPID is the process of the lab's cordon-netd.
func NetdPID() int { return netd.Process.Pid }

// SignalNetd signals the lab's cordon-netd, and waits for it if that ends it.
func SignalNetd(sig syscall.Signal) {
	if _ = netd.Process.Signal(sig); sig == unix.SIGKILL || sig == unix.SIGTERM {
		_ = netd.Wait()
	}
}

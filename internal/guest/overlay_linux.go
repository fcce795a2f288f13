package guest

import (
	"fmt"
	"path"

	"golang.org/x/sys/unix"

	"cordon/internal/kernel"
	"cordon/internal/plan"
	"cordon/internal/wire"
)

// overlay shows a host's cache with the project's additions on top. Where the
// host has none, or overlayfs refuses the folders, it shows the additions alone:
// the tools then download what they need.
func (r *root) overlay(m plan.Mount) error {
	own := path.Join(plan.CacheParts, "own", m.Source)
	point, err := r.mountPoint(m.Target, true, m.Create)
	if err != nil {
		return err
	}
	fds := []int{point}
	defer func() { wire.CloseAll(fds) }()
	open := func(name string) (string, error) {
		fd, err := kernel.OpenPath(r.fd, "."+name)
		if err == nil {
			fds = append(fds, fd)
		}
		return byDescriptor(fd), err
	}
	upper, err := open(own + "/upper")
	if err != nil {
		return err
	}
	work, err := open(own + "/work")
	if err != nil {
		return err
	}
	const flags = unix.MS_NOSUID | unix.MS_NODEV
	if lower, err := open(path.Join(plan.CacheParts, "host", m.Source)); err == nil {
		// Without volatile, the end of a launch would wait for the whole disk to be flushed.
		options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,userxattr,index=off,xino=off,volatile", lower, upper, work)
		if unix.Mount("overlay", byDescriptor(point), "overlay", flags, options) == nil {
			return nil
		}
	}
	return unix.Mount(upper, byDescriptor(point), "", unix.MS_BIND, "")
}

func byDescriptor(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }

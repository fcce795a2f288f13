package kernel

import (
	"golang.org/x/sys/unix"

	"cordon/internal/plan"
)

// OpenPath opens a path below dir without following any link on the way. A
// final link is opened itself.
func OpenPath(dir int, path string) (int, error) {
	return unix.Openat2(dir, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// CloneTree returns a detached copy of a mount's source, restricted as the
// mount says. The source was resolved when the plan was made, so a link in it
// now means that someone is swapping folders, and is an error.
func CloneTree(m plan.Mount) (int, error) {
	source, err := OpenPath(unix.AT_FDCWD, m.Source)
	if err != nil {
		return -1, err
	}
	defer unix.Close(source)
	tree, err := unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH)
	if err != nil {
		return -1, err
	}
	// Private, or later mounts on either side would appear on the other.
	attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID, Propagation: unix.MS_PRIVATE}
	if !m.Writable {
		attr.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	// Read-only does not stop writing to a device, so devices need a write grant of their own.
	if m.Kind != plan.Device && (m.Dir || !m.Writable) {
		attr.Attr_set |= unix.MOUNT_ATTR_NODEV
	}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attr); err != nil {
		unix.Close(tree)
		return -1, err
	}
	return tree, nil
}

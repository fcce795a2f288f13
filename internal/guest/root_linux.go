package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/kernel"
	"cordon/internal/plan"
	"cordon/internal/wire"
)

// root is the sandbox's root while it is being built. Everything goes through
// descriptors and follows no link, because the private home, where mount
// points are made, was last written by an agent.
type root struct {
	fd     int
	conn   *wire.Conn
	sealed []int // mounts that become read-only once all mount points exist
	blanks bool  // what covers hidden paths has been made
}

func buildRoot(conn *wire.Conn, mounts []plan.Mount) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return noPowers(err)
	}
	fd, err := newFilesystem("tmpfs", unix.MOUNT_ATTR_NODEV, "mode=755")
	if err != nil {
		return noPowers(err)
	}
	// On top of the old root, where it hides nothing: paths still start below it.
	if err := unix.MoveMount(fd, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return noPowers(err)
	}
	r := root{fd: fd, conn: conn, sealed: []int{fd}}
	defer func() { wire.CloseAll(r.sealed) }()
	for _, m := range mounts {
		if err := r.step(m); err != nil {
			return mountFailure(m, err)
		}
	}
	for _, mount := range r.sealed {
		if err := setReadOnly(mount); err != nil {
			return fmt.Errorf("make the root read-only: %w", err)
		}
	}
	if err := errors.Join(unix.Fchdir(fd), unix.PivotRoot(".", ".")); err != nil {
		return fmt.Errorf("enter the new root: %w", err)
	}
	return os.NewSyscallError("leave the old root", unix.Unmount(".", unix.MNT_DETACH))
}

func noPowers(err error) error {
	if errors.Is(err, unix.ENOSYS) {
		return &wire.Failed{Cause: "this kernel lacks the mount calls of Linux 5.12", Fix: "upgrade the kernel, or in a container allow fsopen, open_tree, move_mount and mount_setattr"}
	}
	return &wire.Failed{Cause: "mounting is refused inside a user namespace: " + err.Error(), Fix: kernel.UserNamespaceFix()}
}

func mountFailure(m plan.Mount, err error) error {
	switch {
	case errors.Is(err, unix.ENOSYS):
		return noPowers(err)
	case m.Kind == plan.Proc:
		return &wire.Failed{Cause: "cannot mount a private /proc: " + err.Error(), Fix: "in a container, unmask /proc: docker run --security-opt systempaths=unconfined"}
	}
	return &wire.Failed{Cause: fmt.Sprintf("cannot set up %s in the sandbox: %v", m.Target, err), Fix: "check that path; `cordon render-profile --part files` shows where it comes from"}
}

func (r *root) step(m plan.Mount) error {
	switch m.Kind {
	case plan.Symlink:
		return r.symlink(m)
	case plan.Text:
		return r.writeText(m.Target, m.Source, 0o644)
	case plan.Script:
		return r.writeText(m.Target, m.Source, 0o755)
	case plan.Mirror:
		return r.mirror(m)
	case plan.Overlay:
		return r.overlay(m)
	}
	if err := r.makeSpares(m); err != nil {
		return err
	}
	mount, err := r.detached(m)
	if err != nil {
		return err
	}
	if m.Kind == plan.Hide && m.Dir {
		r.sealed = append(r.sealed, mount)
	} else {
		defer unix.Close(mount)
	}
	point, err := r.mountPoint(m.Target, m.Dir, m.Create)
	if err != nil {
		return err
	}
	defer unix.Close(point)
	return unix.MoveMount(mount, "", point, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

func (r *root) detached(m plan.Mount) (int, error) {
	switch {
	case m.Idmap:
		_, fds, err := wire.Expect[*wire.Tree](r.conn, 1)
		if err != nil {
			return -1, err
		}
		return fds[0], nil
	case m.Kind == plan.Bind || m.Kind == plan.Device:
		return kernel.CloneTree(m)
	case m.Kind == plan.Tmpfs:
		return newFilesystem("tmpfs", unix.MOUNT_ATTR_NODEV, "mode=1777")
	case m.Kind == plan.Proc:
		return newFilesystem("proc", unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_NOEXEC)
	case m.Kind == plan.Devpts:
		return newFilesystem("devpts", unix.MOUNT_ATTR_NOEXEC, "ptmxmode=666", "mode=620")
	case m.Kind == plan.Hide && m.Dir:
		return newFilesystem("tmpfs", unix.MOUNT_ATTR_NODEV, "mode=111")
	case m.Kind == plan.Hide || m.Kind == plan.Cover:
		mount, err := unix.OpenTree(r.fd, m.Spare(false)[1:], unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_SYMLINK_NOFOLLOW)
		if err != nil {
			return -1, err
		}
		return mount, setReadOnly(mount)
	}
	return -1, errors.New("unknown kind of mount")
}

func newFilesystem(kind string, attrs int, options ...string) (int, error) {
	config, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(config)
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		if err := unix.FsconfigSetString(config, key, value); err != nil {
			return -1, err
		}
	}
	if err := unix.FsconfigCreate(config); err != nil {
		return -1, err
	}
	return unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, attrs|unix.MOUNT_ATTR_NOSUID)
}

func setReadOnly(mount int) error {
	return unix.MountSetattr(mount, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

// makeSpares leaves in the root what the supervisor needs to repeat a step later.
// A cover is a link: programs that save by renaming, as git does, follow it
// first, and so never meet the mount point.
func (r *root) makeSpares(m plan.Mount) error {
	switch {
	case m.Kind == plan.Cover:
		return unix.Symlinkat(m.Source, r.fd, m.Spare(false)[1:])
	case m.Kind == plan.Hide && !r.blanks:
		r.blanks = true
		return errors.Join(unix.Mknodat(r.fd, m.Spare(false)[1:], unix.S_IFREG, 0), unix.Mkdirat(r.fd, m.Spare(true)[1:], 0o111))
	}
	return nil
}

// mountPoint opens target. With create it is made first if it is missing, or
// if a link stands in its place.
func (r *root) mountPoint(target string, dir, create bool) (int, error) {
	fd, err := kernel.OpenPath(r.fd, "."+target)
	if !create || err == nil && hasType(fd, dir) {
		return fd, err
	}
	if err == nil {
		unix.Close(fd)
	}
	err = r.inParent(target, func(parent int, name string) error {
		if dir {
			return replacing(parent, name, func() error { return unix.Mkdirat(parent, name, 0o755) })
		}
		return replacing(parent, name, func() error { return unix.Mknodat(parent, name, unix.S_IFREG|0o600, 0) })
	})
	if err != nil {
		return -1, err
	}
	return kernel.OpenPath(r.fd, "."+target)
}

func hasType(fd int, dir bool) bool {
	var st unix.Stat_t
	kind := uint32(unix.S_IFREG)
	if dir {
		kind = unix.S_IFDIR
	}
	return unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == kind
}

// replacing runs create, and again after removing a link. Anything else that
// stands there stays: it is data, or the work of a launch beside this one.
func replacing(parent int, name string, create func() error) error {
	err := create()
	var st unix.Stat_t
	if errors.Is(err, fs.ErrExist) && unix.Fstatat(parent, name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Mode&unix.S_IFMT == unix.S_IFLNK {
		_ = unix.Unlinkat(parent, name, 0)
		err = create()
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (r *root) inParent(target string, do func(parent int, name string) error) error {
	if path.Dir(target) == "/" {
		return do(r.fd, path.Base(target))
	}
	parent, err := r.mountPoint(path.Dir(target), true, true)
	if err != nil {
		return err
	}
	defer unix.Close(parent)
	return do(parent, path.Base(target))
}

func (r *root) symlink(m plan.Mount) error {
	return r.inParent(m.Target, func(parent int, name string) error {
		if unix.Symlinkat(m.Source, parent, name) == nil {
			return nil
		}
		current := make([]byte, len(m.Source)+1)
		if n, err := unix.Readlinkat(parent, name, current); err == nil && string(current[:n]) == m.Source {
			return nil
		}
		_ = unix.Unlinkat(parent, name, unix.AT_REMOVEDIR) // an old mount point, if it is empty
		var st unix.Stat_t
		if unix.Fstatat(parent, name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Mode&unix.S_IFMT == unix.S_IFREG && st.Size == 0 {
			_ = unix.Unlinkat(parent, name, 0) // likewise, of a file
		}
		return replacing(parent, name, func() error { return unix.Symlinkat(m.Source, parent, name) })
	})
}

func (r *root) writeText(target, content string, mode uint32) error {
	return r.inParent(target, func(parent int, name string) error {
		fd, err := unix.Openat(parent, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		if n, err := unix.Write(fd, []byte(content)); n != len(content) {
			return errors.Join(errors.New("short write"), err)
		}
		return nil
	})
}

// mirror runs before the new root is entered, so it says where links start.
func (r *root) mirror(m plan.Mount) error {
	how := &unix.OpenHow{Flags: unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
	fd, err := unix.Openat2(r.fd, m.Source, how)
	for errors.Is(err, unix.EAGAIN) { // a ".." met a rename or a mount somewhere on the machine
		fd, err = unix.Openat2(r.fd, m.Source, how)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	from := os.NewFile(uintptr(fd), m.Source)
	defer from.Close()
	names, err := from.Readdirnames(-1)
	if err != nil {
		return err
	}
	dir, err := r.mountPoint(m.Target, true, true)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	for _, name := range names {
		if err := unix.Symlinkat(m.Source+"/"+name, dir, name); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

package wrapper

import (
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/kernel"
	"cordon/internal/plan"
	"cordon/internal/voice"
	"cordon/internal/wire"
	"cordon/wrapper/clone"
)

type owner struct{ uid, gid uint32 }

// sendTrees opens the mounts of a launch by root, with each one's owner mapped
// to the launch's user. Mapping root to another id inside a user namespace
// would not do: the process would keep root's powers over files and /proc/sys.
func (l *namespaces) sendTrees(mounts []plan.Mount, user plan.User) error {
	namespaces := map[owner]int{}
	defer func() {
		for _, fd := range namespaces {
			unix.Close(fd)
		}
	}()
	for _, m := range mounts {
		if !m.Idmap {
			continue
		}
		tree, err := kernel.CloneTree(m)
		if errors.Is(err, unix.EPERM) {
			err = fmt.Errorf("a launch by root needs CAP_SYS_ADMIN for its idmapped mounts: %w", err)
			return voice.Advise(err, "run cordon as an ordinary user (docker run --user), which needs no capability, or else: docker run --cap-add SYS_ADMIN")
		} else if err != nil {
			return fmt.Errorf("open %s: %w", m.Source, err)
		}
		// What is only read does without: it then shows what any user may see.
		if err = l.idmap(tree, user, namespaces); err != nil && m.Writable {
			unix.Close(tree)
			err = fmt.Errorf("a launch by root needs an idmapped mount of %s, which failed on %s: %w", m.Source, kernel.FilesystemOf(m.Source), err)
			return voice.Advise(err, "run cordon as an ordinary user, or keep that folder on ext4, xfs, btrfs or tmpfs; in a container, make it a volume")
		}
		_ = l.conn.Send(&wire.Tree{}, tree) // a guest that gave up says why when next asked
		unix.Close(tree)
	}
	return nil
}

func (l *namespaces) idmap(tree int, user plan.User, namespaces map[owner]int) error {
	var st unix.Stat_t
	if err := unix.Fstat(tree, &st); err != nil {
		return err
	}
	namespace, ok := namespaces[owner{st.Uid, st.Gid}]
	if !ok {
		var err error
		if namespace, err = l.mapping(owner{st.Uid, st.Gid}, user); err != nil {
			return err
		}
		namespaces[owner{st.Uid, st.Gid}] = namespace
	}
	return unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(namespace)})
}

// mapping returns a user namespace that exists only to hold the id map. It
// takes a process to make one.
func (l *namespaces) mapping(from owner, to plan.User) (int, error) {
	const closed = ^uintptr(0)
	pid, err := clone.Fork(l.program.Fd(), nil, [...]uintptr{closed, closed, closed, closed}, &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: int(from.uid), HostID: to.UID, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: int(from.gid), HostID: to.GID, Size: 1}},
	})
	if err != nil {
		return -1, err
	}
	defer kernel.Reap(pid)
	_ = unix.Kill(pid, unix.SIGKILL) // its namespace lasts until it is reaped
	return unix.Open(fmt.Sprintf("/proc/%d/ns/user", pid), unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

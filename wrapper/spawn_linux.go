package wrapper

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"cordon/internal/kernel"
	"cordon/internal/plan"
	"cordon/internal/voice"
	"cordon/internal/wire"
	"cordon/wrapper/clone"
)

// spawn starts the guest in new namespaces.
func (l *namespaces) spawn(user plan.User) error {
	if err := refuseFolderStreams(); err != nil {
		return err
	}
	for fd := range 3 {
		if user.StandsInForRoot && isPipe(fd) {
			_ = unix.Fchown(fd, user.UID, -1) // or /dev/stdout could not be opened inside
		}
	}
	streams, given, err := l.streams(user)
	defer given()
	if err != nil {
		return err
	}
	guest, err := clone.Start(clone.Spec{
		Program: l.program.Name(), UID: user.UID, GID: user.GID, ForRoot: user.StandsInForRoot,
		OwnNetwork: l.engine == plan.Namespace, OwnGroup: l.job.ownGroup, Streams: [3]uintptr(streams),
	}, l.program)
	l.pid = guest.PID
	switch {
	case l.pid > 0 && err != nil, // AppArmor lets the namespace be made, and then refuses its maps
		errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EUSERS):
		return voice.Advise(fmt.Errorf("cannot create the sandbox's user namespace: %w", err), kernel.UserNamespaceFix())
	case err != nil:
		return voice.Advise(fmt.Errorf("cannot start %s: %w", l.program.Name(), err), "make sure that any user may run it, or install cordon again with `make install`")
	}
	l.conn, err = wire.NewConn(guest.Conn)
	return err
}

func isPipe(fd int) bool {
	var fs unix.Statfs_t
	return unix.Fstatfs(fd, &fs) == nil && fs.Type == unix.PIPEFS_MAGIC
}

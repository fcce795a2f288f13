package guest

import (
	"errors"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

const (
	everyChild   = 0
	stoppedState = 4 // SSTOP
)

func isStopped(pid int) bool {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && info.Proc.P_stat == stoppedState
}

// The supervisor asks for these only on Linux.
func confine(*wire.Conn, *wire.Setup) error    { return errors.ErrUnsupported }
func openSockets(*wire.Conn, *wire.Open) error { return errors.ErrUnsupported }
func tryPrivilege(wire.ProbeKind) error        { return errors.ErrUnsupported }

func settle() error { return nil }

package guest

import (
	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// tryPrivilege makes calls that change nothing even if they get through.
func tryPrivilege(kind wire.ProbeKind) error {
	switch kind {
	case wire.UseKeyring:
		_, err := unix.KeyctlGetKeyringID(unix.KEY_SPEC_THREAD_KEYRING, false)
		return err
	case wire.UsePower:
		fd, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
		if err == nil {
			unix.Close(fd)
		}
		return err
	}
	return unix.EINVAL
}

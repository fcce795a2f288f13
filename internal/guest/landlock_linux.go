package guest

import (
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"cordon/internal/kernel"
	"cordon/internal/wire"
)

const (
	readAccess  = ll.AccessFSReadFile
	writeAccess = ll.AccessFSWriteFile | ll.AccessFSTruncate
)

// applyLandlock closes what mounts cannot: signals to the caller's process
// group, host sockets, and reopening a redirected file through /proc/self/fd.
// On kernels that lack a part, the supervisor has closed it by other means.
// Under any rule about files the kernel refuses every mount, so preset nested has none.
func applyLandlock(setup *wire.Setup) error {
	abi := kernel.ProbeLandlock()
	var attr ll.RulesetAttr
	if abi.Scopes() {
		attr.Scoped = ll.ScopeSignal | ll.ScopeAbstractUnixSocket
	}
	// These rights slow every open, so they are handled only when there is a file to guard.
	var files uint64
	if abi.GuardsFiles() && !setup.NestMounts && (fileType(0) == unix.S_IFREG || fileType(1) == unix.S_IFREG || fileType(2) == unix.S_IFREG) {
		files = readAccess | writeAccess
	}
	attr.HandledAccessFS = files
	if abi.GuardsSockets() && !setup.NestMounts {
		attr.HandledAccessFS |= ll.AccessFSResolveUnix
	}
	if attr.HandledAccessFS != 0 {
		attr.HandledAccessFS |= ll.AccessFSRefer // or no file could move between folders
	} else if attr.Scoped == 0 {
		return nil
	}
	ruleset, err := ll.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return err
	}
	defer unix.Close(ruleset)
	if err := allowPath(ruleset, "/", attr.HandledAccessFS&^ll.AccessFSResolveUnix); err != nil {
		return err
	}
	for _, socket := range setup.Sockets {
		if err := allowPath(ruleset, socket, attr.HandledAccessFS&ll.AccessFSResolveUnix); err != nil {
			return err
		}
	}
	for fd := 0; fd < 3 && files != 0; fd++ {
		if err := allowReopening(ruleset, fd); err != nil {
			return err
		}
	}
	return ll.LandlockRestrictSelf(ruleset, 0)
}

func fileType(fd int) uint32 {
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st) // the runtime keeps 0 to 2 open
	return st.Mode & unix.S_IFMT
}

func allowPath(ruleset int, path string, access uint64) error {
	if access == 0 {
		return nil
	}
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return ll.LandlockAddPathBeneathRule(ruleset, &ll.PathBeneathAttr{AllowedAccess: access, ParentFd: fd}, 0)
}

// allowReopening keeps /dev/stdin and /dev/stdout working, in the mode that the caller chose.
func allowReopening(ruleset, fd int) error {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil {
		return err
	}
	access := [...]uint64{unix.O_RDONLY: readAccess, unix.O_WRONLY: writeAccess, unix.O_RDWR: readAccess | writeAccess, 3: readAccess}[flags&unix.O_ACCMODE]
	err = ll.LandlockAddPathBeneathRule(ruleset, &ll.PathBeneathAttr{AllowedAccess: access, ParentFd: fd}, 0)
	if err == unix.EBADFD { //nolint:errorlint // a bare errno
		return nil // a pipe or socket, which Landlock leaves alone
	}
	return err
}

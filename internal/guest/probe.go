package guest

import (
	"errors"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// Generous, since it is only ever waited out by a launch that fails.
const probeTimeoutSeconds = 10

func runProbes(check *wire.Check) *wire.Checked {
	results := make([]syscall.Errno, len(check.Probes))
	for i, p := range check.Probes {
		if err := try(p); err != nil && !errors.As(err, &results[i]) {
			results[i] = unix.EIO
		}
	}
	return &wire.Checked{Results: results}
}

func try(p wire.Probe) error {
	switch p.Kind {
	case wire.ReadFile:
		return tryOpen(p.Text, unix.O_RDONLY)
	case wire.WriteFile:
		return tryOpen(p.Text, unix.O_WRONLY)
	case wire.MayWrite:
		return unix.Access(p.Text, unix.W_OK)
	case wire.MayRun:
		return unix.Access(p.Text, unix.X_OK)
	case wire.SignalParent:
		return unix.Kill(unix.Getppid(), 0)
	case wire.DialUnix:
		return trySocket(unix.AF_UNIX, unix.SOCK_STREAM, &unix.SockaddrUnix{Name: p.Text}, "")
	case wire.DialTCP:
		family, addr := sockaddr(p.Addr)
		return trySocket(family, unix.SOCK_STREAM, addr, p.Text)
	case wire.SendUDP:
		family, addr := sockaddr(p.Addr)
		return trySocket(family, unix.SOCK_DGRAM, addr, p.Text)
	}
	return tryPrivilege(p.Kind)
}

func tryOpen(path string, mode int) error {
	fd, err := unix.Open(path, mode|unix.O_CLOEXEC, 0)
	if err == nil {
		unix.Close(fd)
	}
	return err
}

func sockaddr(a netip.AddrPort) (int, unix.Sockaddr) {
	if a.Addr().Is4() {
		return unix.AF_INET, &unix.SockaddrInet4{Addr: a.Addr().As4(), Port: int(a.Port())}
	}
	return unix.AF_INET6, &unix.SockaddrInet6{Addr: a.Addr().As16(), Port: int(a.Port())}
}

// trySocket connects, and with a question waits for any answer to it.
func trySocket(family, kind int, addr unix.Sockaddr, question string) error {
	fd, err := unix.Socket(family, kind, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	timeout := unix.Timeval{Sec: probeTimeoutSeconds}
	for _, option := range []int{unix.SO_SNDTIMEO, unix.SO_RCVTIMEO} {
		if err := unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, option, &timeout); err != nil {
			return err
		}
	}
	if err := uninterrupted(func() error { return unix.Connect(fd, addr) }); err != nil && !errors.Is(err, unix.EISCONN) {
		return err
	}
	if question == "" && kind == unix.SOCK_STREAM {
		return nil
	}
	if _, err := unix.Write(fd, []byte(question)); err != nil || question == "" {
		return err
	}
	return uninterrupted(func() error {
		n, err := unix.Read(fd, make([]byte, 1))
		if n == 0 {
			return unix.ECONNRESET
		}
		return err
	})
}

// uninterrupted repeats a call that a signal cut short, which would otherwise pass for a refusal.
func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

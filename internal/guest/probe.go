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

// runProbes asks its questions first, so that the gateway answers while the rest are tried.
func runProbes(check *wire.Check) *wire.Checked {
	outcomes := make([]func() error, len(check.Probes))
	for i, p := range check.Probes {
		if p.Kind == wire.DialTCP || p.Kind == wire.SendUDP {
			outcomes[i] = beginSocket(p)
		}
	}
	for i, p := range check.Probes {
		if outcomes[i] == nil {
			outcomes[i] = known(try(p))
		}
	}
	results := make([]syscall.Errno, len(outcomes))
	for i, outcome := range outcomes {
		if err := outcome(); err != nil && !errors.As(err, &results[i]) {
			results[i] = unix.EIO
		}
	}
	return &wire.Checked{Results: results}
}

func known(err error) func() error { return func() error { return err } }

func beginSocket(p wire.Probe) func() error {
	family, addr := sockaddr(p.Addr)
	if p.Kind == wire.SendUDP {
		return ask(family, unix.SOCK_DGRAM, addr, p.Text)
	}
	return ask(family, unix.SOCK_STREAM, addr, p.Text)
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
		return ask(unix.AF_UNIX, unix.SOCK_STREAM, &unix.SockaddrUnix{Name: p.Text}, "")()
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

// ask connects and sends a question, if there is one. Its result waits for any answer.
func ask(family, kind int, addr unix.Sockaddr, question string) func() error {
	fd, err := dial(family, kind, addr)
	if err == nil && isOwnPeer(fd) {
		// The kernel gave it the very port that it asks for. While it holds that, the next gets another.
		defer unix.Close(fd)
		fd, err = dial(family, kind, addr)
	}
	if err != nil {
		return known(err)
	}
	if question != "" || kind == unix.SOCK_DGRAM {
		_, err = unix.Write(fd, []byte(question))
	}
	if err != nil || question == "" {
		unix.Close(fd)
		return known(err)
	}
	return func() error {
		defer unix.Close(fd)
		return uninterrupted(func() error {
			n, err := unix.Read(fd, make([]byte, 1))
			if n == 0 {
				return unix.ECONNRESET
			}
			return err
		})
	}
}

func dial(family, kind int, addr unix.Sockaddr) (int, error) {
	fd, err := unix.Socket(family, kind, 0)
	if err != nil {
		return -1, err
	}
	timeout := unix.Timeval{Sec: probeTimeoutSeconds}
	err = errors.Join(unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &timeout), unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &timeout))
	if err == nil {
		err = uninterrupted(func() error { return unix.Connect(fd, addr) })
	}
	if err != nil && !errors.Is(err, unix.EISCONN) {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// isOwnPeer is true of a socket that would hear its own question, and take that for an answer.
func isOwnPeer(fd int) bool {
	local, _ := unix.Getsockname(fd)
	peer, _ := unix.Getpeername(fd)
	switch local := local.(type) {
	case *unix.SockaddrInet4:
		peer, ok := peer.(*unix.SockaddrInet4)
		return ok && local.Port == peer.Port && local.Addr == peer.Addr
	case *unix.SockaddrInet6:
		peer, ok := peer.(*unix.SockaddrInet6)
		return ok && local.Port == peer.Port && local.Addr == peer.Addr
	}
	return false
}

// uninterrupted repeats a call that a signal cut short, which would otherwise pass for a refusal.
func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

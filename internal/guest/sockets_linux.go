package guest

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"cordon/internal/kernel"
	"cordon/internal/wire"
)

// openSockets opens sockets in the launch's network and hands them over.
func openSockets(conn *wire.Conn, request *wire.Open) error {
	var fds []int
	defer func() { wire.CloseAll(fds) }()
	for _, spec := range request.Sockets {
		fd, err := openSocket(spec)
		if err != nil && spec.Kind >= wire.DiagNetlink {
			return conn.Send(&wire.Opened{})
		} else if err != nil {
			return conn.Send(socketFailure(spec, err))
		}
		fds = append(fds, fd)
	}
	return conn.Send(&wire.Opened{}, fds...)
}

func socketFailure(spec wire.Socket, err error) *wire.Failed {
	if spec.Kind == wire.FilterNetlink {
		return &wire.Failed{Cause: "the kernel has no nftables: " + err.Error(), Fix: kernel.NftablesFix}
	}
	return &wire.Failed{Cause: fmt.Sprintf("open the gateway's socket on port %d: %v", spec.Port, err), Fix: kernel.UserNamespaceFix()}
}

func openSocket(spec wire.Socket) (int, error) {
	const flags = unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK
	switch spec.Kind {
	case wire.RouteNetlink:
		return unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|flags, unix.NETLINK_ROUTE)
	case wire.FilterNetlink:
		return unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|flags, unix.NETLINK_NETFILTER)
	case wire.DiagNetlink:
		return unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|flags, unix.NETLINK_SOCK_DIAG)
	case wire.TCPSocket4:
		return unix.Socket(unix.AF_INET, unix.SOCK_STREAM|flags, 0)
	case wire.TCPSocket6:
		return unix.Socket(unix.AF_INET6, unix.SOCK_STREAM|flags, 0)
	case wire.TCPListener:
		return listen(unix.SOCK_STREAM|flags, spec.Port)
	}
	return listen(unix.SOCK_DGRAM|flags, spec.Port)
}

// listen serves both families where the kernel has both, on loopback alone.
func listen(kind int, port uint16) (int, error) {
	var addr unix.Sockaddr = &unix.SockaddrInet6{Port: int(port)}
	options := [][3]int{{unix.SOL_IPV6, unix.IPV6_V6ONLY, 0}, {unix.SOL_IPV6, unix.IPV6_RECVPKTINFO, 1}, {unix.SOL_IPV6, unix.IPV6_FREEBIND, 1}}
	fd, err := unix.Socket(unix.AF_INET6, kind, 0)
	if errors.Is(err, unix.EAFNOSUPPORT) {
		addr, options = &unix.SockaddrInet4{Port: int(port)}, [][3]int{{unix.SOL_IP, unix.IP_PKTINFO, 1}}
		fd, err = unix.Socket(unix.AF_INET, kind, 0)
	}
	if err != nil {
		return -1, err
	}
	stream := kind&unix.SOCK_STREAM != 0
	if stream {
		options = options[:1]
		// Loopback has no congestion, and an algorithm that paces, such as BBR, would only slow it.
		err = unix.SetsockoptString(fd, unix.SOL_TCP, unix.TCP_CONGESTION, "reno")
	}
	for _, option := range options {
		err = errors.Join(err, unix.SetsockoptInt(fd, option[0], option[1], option[2]))
	}
	if err = errors.Join(err, unix.BindToDevice(fd, "lo")); err == nil {
		err = unix.Bind(fd, addr)
	}
	if err == nil && stream {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		unix.Close(fd)
	}
	return fd, err
}

package linuxnet

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// Socket is the descriptor of a netlink socket.
type Socket int

// OpenSocket opens a netlink socket in this process's network namespace.
func OpenSocket(protocol int) (Socket, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, protocol)
	return Socket(fd), os.NewSyscallError("open a netlink socket", err)
}

// exchange sends requests, or with none returns the next replies. The kernel
// answers before the send returns, so reading never has to wait, and silence
// is success. Acknowledgements are turned off: a large ruleset's would overflow
// the socket, and errors are reported without them.
func (s Socket) exchange(requests []netlink.Message) ([]netlink.Message, error) {
	if len(requests) == 0 {
		replies, err := s.receive()
		if errors.Is(err, unix.EAGAIN) {
			err = io.EOF
		}
		return replies, err
	}
	// Replies to an exchange that failed halfway would be taken for this one's.
	for {
		if _, err := s.receive(); err != nil && !errors.Is(err, unix.ENOBUFS) {
			break
		}
	}
	requests = slices.Clone(requests)
	for i := range requests {
		requests[i].Header.Flags &^= netlink.Acknowledge | netlink.Echo
	}
	return nil, s.send(requests)
}

func (s Socket) send(requests []netlink.Message) error {
	size := 0
	for _, request := range requests {
		size += unix.NLMSG_HDRLEN + len(request.Data) + 3
	}
	batch := make([]byte, 0, size)
	for _, request := range requests {
		request.Header.Length = uint32(unix.NLMSG_HDRLEN + (len(request.Data)+3)&^3)
		encoded, err := request.MarshalBinary()
		if err != nil {
			return err
		}
		batch = append(batch, encoded...)
	}
	// If the buffer cannot grow enough, the send fails.
	if len(batch) > 64<<10 && unix.SetsockoptInt(int(s), unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, len(batch)) != nil {
		_ = unix.SetsockoptInt(int(s), unix.SOL_SOCKET, unix.SO_SNDBUF, len(batch))
	}
	return os.NewSyscallError("netlink", unix.Sendto(int(s), batch, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}))
}

func (s Socket) receive() ([]netlink.Message, error) {
	var buf [8 << 10]byte
	n, _, err := unix.Recvfrom(int(s), buf[:], unix.MSG_DONTWAIT)
	if err != nil {
		return nil, os.NewSyscallError("netlink", err)
	}
	parsed, err := syscall.ParseNetlinkMessage(slices.Clone(buf[:n]))
	replies := make([]netlink.Message, len(parsed))
	for i, m := range parsed {
		h := m.Header
		replies[i].Header = netlink.Header{Length: h.Len, Type: netlink.HeaderType(h.Type), Flags: netlink.HeaderFlags(h.Flags), Sequence: h.Seq, PID: h.Pid}
		replies[i].Data = m.Data
	}
	return replies, err
}

// call sends one request and returns the kernel's verdict on it.
func (s Socket) call(kind netlink.HeaderType, flags netlink.HeaderFlags, data []byte) error {
	header := netlink.Header{Type: kind, Flags: netlink.Request | netlink.Acknowledge | flags}
	if err := s.send([]netlink.Message{{Header: header, Data: data}}); err != nil {
		return err
	}
	replies, err := s.receive()
	if err != nil {
		return err
	}
	if len(replies) != 1 || replies[0].Header.Type != netlink.Error || len(replies[0].Data) < 4 {
		return errors.New("netlink: no acknowledgement")
	}
	if code := int32(binary.NativeEndian.Uint32(replies[0].Data)); code != 0 {
		return syscall.Errno(-code)
	}
	return nil
}

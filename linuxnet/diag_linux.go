package linuxnet

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// From linux/inet_diag.h.
const (
	diagRequestSize = 56
	diagReplySize   = 72
	diagIDSize      = 48
	diagCgroupID    = 21
	openStates      = 1<<1 | 1<<2 | 1<<4 | 1<<5 | 1<<8 // established, opening or half closed
	listenState     = 1 << 10
)

// tcpQuery asks for the TCP sockets of one family that are in some states.
func tcpQuery(family byte, states uint32) netlink.Message {
	request := make([]byte, diagRequestSize)
	request[0], request[1] = family, unix.IPPROTO_TCP
	binary.NativeEndian.PutUint32(request[4:], states)
	return netlink.Message{Header: netlink.Header{Type: unix.SOCK_DIAG_BY_FAMILY, Flags: netlink.Request | netlink.Dump}, Data: request}
}

// ends returns the two addresses of the socket that a reply describes.
func ends(reply []byte) (local, remote netip.AddrPort) {
	end := func(addr, port []byte) netip.AddrPort {
		if reply[0] == unix.AF_INET {
			addr = addr[:4]
		}
		ip, _ := netip.AddrFromSlice(addr)
		return netip.AddrPortFrom(ip.Unmap(), binary.BigEndian.Uint16(port))
	}
	return end(reply[8:24], reply[4:]), end(reply[24:40], reply[6:])
}

// Listeners returns where TCP servers listen in the network of a sock_diag socket.
func Listeners(diag Socket) (listeners []netip.AddrPort, err error) {
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		if _, err := diag.exchange([]netlink.Message{tcpQuery(family, listenState)}); err != nil {
			return nil, err
		}
		for done := false; !done; {
			replies, err := diag.receive()
			if err != nil {
				return nil, err
			}
			for _, reply := range replies {
				if reply.Header.Type == netlink.Error {
					return nil, errors.New("the kernel does not list TCP sockets")
				}
				if done = reply.Header.Type == netlink.Done; len(reply.Data) >= diagReplySize {
					local, _ := ends(reply.Data)
					listeners = append(listeners, local)
				}
			}
		}
	}
	return listeners, nil
}

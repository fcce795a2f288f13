package linuxnet

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"cordon/internal/plan"
)

// From linux/inet_diag.h.
const (
	diagRequestSize = 56
	diagReplySize   = 72
	diagIDSize      = 48
	diagCgroupID    = 21
	openStates      = 1<<1 | 1<<2 | 1<<4 | 1<<5 | 1<<8 // established, opening or half closed
)

// HangUp resets a cgroup's TCP connections to the destinations that ended reports.
func HangUp(cgroup uint64, ended func(plan.Dest) bool) error {
	conn, err := netlink.Dial(unix.NETLINK_SOCK_DIAG, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		request := make([]byte, diagRequestSize)
		request[0], request[1] = family, unix.IPPROTO_TCP
		binary.NativeEndian.PutUint32(request[4:], openStates)
		sockets, err := conn.Execute(netlink.Message{Header: netlink.Header{Type: unix.SOCK_DIAG_BY_FAMILY, Flags: netlink.Request | netlink.Dump}, Data: request})
		if err != nil {
			return err
		}
		for _, socket := range sockets {
			if len(socket.Data) < diagReplySize || cgroupOf(socket.Data[diagReplySize:]) != cgroup {
				continue
			}
			id := socket.Data[4:][:diagIDSize]
			addr := netip.AddrFrom16([16]byte(id[20:])).Unmap()
			if family == unix.AF_INET {
				addr = netip.AddrFrom4([4]byte(id[20:]))
			}
			if !ended(plan.At(addr, plan.TCP, binary.BigEndian.Uint16(id[2:]))) {
				continue
			}
			copy(request[8:], id)
			_, err := conn.Execute(netlink.Message{Header: netlink.Header{Type: unix.SOCK_DESTROY, Flags: netlink.Request | netlink.Acknowledge}, Data: request})
			if err != nil && !errors.Is(err, unix.ENOENT) {
				return err
			}
		}
	}
	return nil
}

func cgroupOf(attributes []byte) uint64 {
	decoder, err := netlink.NewAttributeDecoder(attributes)
	for err == nil && decoder.Next() {
		if decoder.Type() == diagCgroupID {
			return decoder.Uint64()
		}
	}
	return 0
}

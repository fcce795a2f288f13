package linuxnet

import (
	"errors"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"cordon/internal/plan"
)

// HangUp resets a cgroup's TCP connections to the destinations that ended reports.
func HangUp(cgroup uint64, ended func(plan.Dest) bool) error {
	conn, err := netlink.Dial(unix.NETLINK_SOCK_DIAG, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		query := tcpQuery(family, openStates)
		sockets, err := conn.Execute(query)
		if err != nil {
			return err
		}
		for _, socket := range sockets {
			if len(socket.Data) < diagReplySize || cgroupOf(socket.Data[diagReplySize:]) != cgroup {
				continue
			}
			if _, remote := ends(socket.Data); !ended(plan.At(remote.Addr(), plan.TCP, remote.Port())) {
				continue
			}
			copy(query.Data[8:], socket.Data[4:][:diagIDSize])
			_, err := conn.Execute(netlink.Message{Header: netlink.Header{Type: unix.SOCK_DESTROY, Flags: netlink.Request | netlink.Acknowledge}, Data: query.Data})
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

package linuxnet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"cordon/internal/plan"
)

const loopbackIndex = 1 // in every network namespace

// SetUpLoopback prepares a new network namespace through its NETLINK_ROUTE
// socket. Every address becomes local, so that each connection meets the
// ruleset instead of failing for want of a route.
func SetUpLoopback(s Socket) error {
	link := make([]byte, unix.SizeofIfInfomsg)
	binary.NativeEndian.PutUint32(link[4:], loopbackIndex)
	binary.NativeEndian.PutUint32(link[8:], unix.IFF_UP)
	binary.NativeEndian.PutUint32(link[12:], unix.IFF_UP)
	if err := s.call(unix.RTM_NEWLINK, 0, link); err != nil {
		return fmt.Errorf("bring up loopback: %w", err)
	}
	if err := s.addFamily(unix.AF_INET, plan.Resolver()); err != nil {
		return fmt.Errorf("route IPv4 to loopback: %w", err)
	}
	// The first error is a kernel without IPv6; the second, one that has it turned off.
	err := s.addFamily(unix.AF_INET6, plan.StandIns6().Addr().Next())
	if err != nil && !errors.Is(err, unix.EOPNOTSUPP) && !errors.Is(err, unix.EACCES) {
		return fmt.Errorf("route IPv6 to loopback: %w", err)
	}
	return nil
}

// addFamily also adds an address, because getaddrinfo takes a family that has
// only its standard loopback address for one that is not configured.
func (s Socket) addFamily(family byte, addr netip.Addr) error {
	index := binary.NativeEndian.AppendUint32(nil, loopbackIndex)
	address := append([]byte{family, byte(addr.BitLen()), unix.IFA_F_NODAD, unix.RT_SCOPE_HOST}, index...)
	if err := s.create(unix.RTM_NEWADDR, address, netlink.Attribute{Type: unix.IFA_LOCAL, Data: addr.AsSlice()}); err != nil {
		return err
	}
	route := []byte{family, 0, 0, 0, unix.RT_TABLE_LOCAL, unix.RTPROT_STATIC, unix.RT_SCOPE_HOST, unix.RTN_LOCAL, 0, 0, 0, 0}
	return s.create(unix.RTM_NEWROUTE, route, netlink.Attribute{Type: unix.RTA_OIF, Data: index})
}

func (s Socket) create(kind netlink.HeaderType, header []byte, attrs ...netlink.Attribute) error {
	encoded, err := netlink.MarshalAttributes(attrs)
	if err != nil {
		return err
	}
	return s.call(kind, netlink.Create, append(header, encoded...))
}

package gateway

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"
)

// originalDestination asks conntrack where a redirected connection was going.
// The two calls are named for other options whose results have the right size.
func originalDestination(conn *net.TCPConn) (dest netip.AddrPort, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return dest, err
	}
	local := conn.LocalAddr().(*net.TCPAddr).AddrPort()
	controlErr := raw.Control(func(fd uintptr) {
		if local.Addr().Unmap().Is4() {
			var v4 *unix.IPv6Mreq
			if v4, err = unix.GetsockoptIPv6Mreq(int(fd), unix.SOL_IP, unix.SO_ORIGINAL_DST); err == nil {
				dest = netip.AddrPortFrom(netip.AddrFrom4([4]byte(v4.Multiaddr[4:8])), binary.BigEndian.Uint16(v4.Multiaddr[2:]))
			}
			return
		}
		var v6 *unix.IPv6MTUInfo
		if v6, err = unix.GetsockoptIPv6MTUInfo(int(fd), unix.SOL_IPV6, unix.SO_ORIGINAL_DST); err == nil {
			dest = netip.AddrPortFrom(netip.AddrFrom16(v6.Addr.Addr), binary.BigEndian.Uint16(binary.NativeEndian.AppendUint16(nil, v6.Addr.Port)))
		}
	})
	if dest.Port() == local.Port() && dest.Addr() == local.Addr().Unmap() {
		return dest, errors.New("connected to the gateway's own port")
	}
	return dest, errors.Join(err, controlErr)
}

// datagramDestination reads the address from a datagram's packet information.
func datagramDestination(oob []byte) (netip.Addr, bool) {
	header, data, _, err := unix.ParseOneSocketControlMessage(oob)
	switch {
	case err == nil && header.Level == unix.SOL_IPV6 && len(data) >= unix.SizeofInet6Pktinfo:
		return netip.AddrFrom16([16]byte(data)).Unmap(), true
	case err == nil && header.Level == unix.SOL_IP && len(data) >= unix.SizeofInet4Pktinfo:
		return netip.AddrFrom4([4]byte(data[8:])), true
	}
	return netip.Addr{}, false
}

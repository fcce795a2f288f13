package gateway

import (
	"errors"
	"net"
	"net/netip"
)

// Nothing is redirected on macOS, where the gateway is a proxy.
func originalDestination(*net.TCPConn) (netip.AddrPort, error) {
	return netip.AddrPort{}, errors.ErrUnsupported
}
func datagramDestination([]byte) (netip.Addr, bool) { return netip.Addr{}, false }

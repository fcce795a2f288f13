package plan

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

// Proto is an IP protocol number.
type Proto uint8

const (
	TCP Proto = 6
	UDP Proto = 17
)

func (p Proto) String() string {
	if p == UDP {
		return "udp"
	}
	return "tcp"
}

// Dest is a range of addresses with a protocol and a port. Port 0 is every port.
type Dest struct {
	Range netip.Prefix
	Proto Proto
	Port  uint16
}

// Localhost4 is the IPv4 address of "localhost".
func Localhost4() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

// At returns the Dest for one address.
func At(addr netip.Addr, proto Proto, port uint16) Dest {
	return Dest{netip.PrefixFrom(addr, addr.BitLen()), proto, port}
}

// Network is the part of the policy that the kernel can see: addresses. Names
// resolve to stand-in addresses, which lead to the gateway.
type Network struct {
	Direct  []Dest // granted, and passed by the kernel itself
	Relayed []Dest // granted, by way of the gateway
	Denied  []Dest // wins over any grant
}

// Limits on what the kernel is asked to hold for one launch.
const (
	MaxDests    = 20_000
	MaxRanges   = 500 // ranges and denies, since each takes rules of its own
	MaxUDPPorts = 256 // each takes a gateway socket
)

// Check refuses a network that is malformed or past a limit.
func (n Network) Check() error {
	ranges, ports := len(n.Denied), map[uint16]bool{}
	for i, d := range slices.Concat(n.Denied, n.Direct, n.Relayed) {
		granted := i >= len(n.Denied)
		if !d.Range.IsValid() || d.Range != d.Range.Masked() || d.Range.Addr().Is4In6() || d.Proto != TCP && d.Proto != UDP || granted && d.Port == 0 {
			return errors.New("a destination is malformed")
		}
		if granted && !d.Range.IsSingleIP() {
			ranges++
		}
		if granted && d.Proto == UDP {
			ports[d.Port] = true
		}
	}
	switch {
	case len(n.Direct)+len(n.Relayed) > MaxDests:
		return fmt.Errorf("the policy grants more than %d addresses", MaxDests)
	case ranges > MaxRanges:
		return fmt.Errorf("the policy has more than %d address ranges and denied addresses", MaxRanges)
	case len(ports) > MaxUDPPorts:
		return fmt.Errorf("the udp grants name more than %d different ports", MaxUDPPorts)
	}
	return nil
}

// Attempt is a destination that the kernel itself ruled on.
type Attempt struct {
	Dest
	Allowed bool
	Program string // where the kernel can tell
}

// Stand-in addresses are loopback ones, so they need no route and cannot
// collide with a real network. The last two bytes number the name.
func StandIns4() netip.Prefix { return netip.MustParsePrefix("127.200.0.0/16") }
func StandIns6() netip.Prefix { return netip.MustParsePrefix("fdc0:7d0:200::/112") }

// Resolver is the first stand-in address.
func Resolver() netip.Addr { return StandIns4().Addr().Next() }

// The services on the Resolver address.
const (
	ResolverPort = 53 // UDP
	EchoPort     = 7  // TCP, where the self-check greets the gateway
)

// Gateway says on which loopback ports the gateway listens for a launch.
type Gateway struct {
	TCP uint16
	// The kernel cannot tell a UDP socket where a datagram was going, so each
	// destination port has a socket of its own.
	UDP []Forward
}

// Forward sends datagrams for Port to the gateway's socket on Via.
type Forward struct{ Port, Via uint16 }

// PrivateGatewayPort is the first of the gateway's ports in a private network.
// It lies above the range that the kernel hands out.
const PrivateGatewayPort = 65001

// PrivateGateway returns the ports that a launch in a private network starts with.
func PrivateGateway(n Network) Gateway {
	g := Gateway{TCP: PrivateGatewayPort}
	for _, port := range g.Lacks(n) {
		g.UDP = append(g.UDP, Forward{port, g.NextPrivatePort()})
	}
	return g
}

// NextPrivatePort is the port of the next UDP socket in a private network.
func (g Gateway) NextPrivatePort() uint16 { return PrivateGatewayPort + 1 + uint16(len(g.UDP)) }

// Lacks lists the UDP ports that the resolver and n need, and that g does not yet forward.
func (g Gateway) Lacks(n Network) (ports []uint16) {
	have := map[uint16]bool{}
	for _, f := range g.UDP {
		have[f.Port] = true
	}
	for _, d := range append([]Dest{At(Resolver(), UDP, ResolverPort)}, n.Relayed...) {
		if d.Proto == UDP && !have[d.Port] {
			have[d.Port], ports = true, append(ports, d.Port)
		}
	}
	return ports
}

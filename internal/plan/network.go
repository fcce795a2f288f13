package plan

import "net/netip"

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

// At returns the Dest for one address.
func At(addr netip.Addr, proto Proto, port uint16) Dest {
	return Dest{netip.PrefixFrom(addr, addr.BitLen()), proto, port}
}

// Network is the part of the policy that the kernel can see: addresses. Names
// resolve to stand-in addresses, which lead to the gateway.
type Network struct {
	Relayed []Dest // granted, by way of the gateway
	Denied  []Dest // wins over any grant
}

// MaxUDPPorts bounds the ports in udp grants, since each takes a gateway socket.
const MaxUDPPorts = 256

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
	return Gateway{TCP: PrivateGatewayPort, UDP: []Forward{{ResolverPort, PrivateGatewayPort + 1}}}.Extend(n)
}

// Extend adds a forward for each UDP port of n that g lacks.
func (g Gateway) Extend(n Network) Gateway {
	have := map[uint16]bool{}
	for _, f := range g.UDP {
		have[f.Port] = true
	}
	for _, d := range n.Relayed {
		if d.Proto == UDP && !have[d.Port] {
			have[d.Port] = true
			g.UDP = append(g.UDP, Forward{d.Port, PrivateGatewayPort + 1 + uint16(len(g.UDP))})
		}
	}
	return g
}

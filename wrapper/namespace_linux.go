package wrapper

import (
	"fmt"
	"os"
	"sync"

	"cordon/internal/kernel"
	"cordon/internal/plan"
	"cordon/internal/voice"
	"cordon/internal/wire"
	"cordon/linuxnet"
	"cordon/render"
)

// privateNetwork is the namespace engine. The guest opens sockets in its new
// network and hands them out, so the rules are loaded, and can be changed,
// only from outside.
type privateNetwork struct {
	mu       sync.Mutex
	firewall *linuxnet.Firewall
	listener *os.File
	resolver *os.File
	gateway  Gateway
	ports    plan.Gateway
}

func (n *privateNetwork) request(l *Launch) {
	n.ports = plan.PrivateGateway(plan.Network{})
	_ = l.conn.Send(&wire.Open{Sockets: []wire.Socket{
		{Kind: wire.RouteNetlink},
		{Kind: wire.FilterNetlink},
		{Kind: wire.TCPListener, Port: n.ports.TCP},
		{Kind: wire.UDPListener, Port: n.ports.UDP[0].Via},
	}})
}

func (n *privateNetwork) prepare(l *Launch) error {
	_, fds, err := wire.Expect[*wire.Opened](l.conn, 4)
	if err != nil {
		return err
	}
	defer wire.CloseAll(fds[:1])
	n.firewall = linuxnet.NewFirewall(linuxnet.Socket(fds[1]))
	n.listener, n.resolver = os.NewFile(uintptr(fds[2]), "gateway"), os.NewFile(uintptr(fds[3]), "resolver")
	return voice.Advise(linuxnet.SetUpLoopback(linuxnet.Socket(fds[0])), kernel.UserNamespaceFix())
}

func (n *privateNetwork) serve(l *Launch, gateway Gateway) {
	n.gateway = gateway
	go func() { l.fail(gatewayDied(gateway.ServeTCP(n.listener))) }()
	go func() { l.fail(gatewayDied(gateway.ServeUDP(n.resolver, plan.ResolverPort))) }()
}

func gatewayDied(err error) error { return fmt.Errorf("the gateway stopped: %w", err) }

func (n *privateNetwork) load(l *Launch, network plan.Network) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, forward := range n.ports.Extend(network).UDP[len(n.ports.UDP):] {
		fds, err := l.open(wire.Socket{Kind: wire.UDPListener, Port: forward.Via})
		if err != nil {
			return err
		}
		n.ports.UDP = append(n.ports.UDP, forward)
		go func() { l.fail(gatewayDied(n.gateway.ServeUDP(os.NewFile(uintptr(fds[0]), "gateway"), forward.Port))) }()
	}
	return voice.Advise(n.firewall.Load(render.NamespaceRuleset(network, n.ports)), kernel.NftablesFix)
}

func (n *privateNetwork) refused() ([]plan.Dest, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.firewall.Refused()
}

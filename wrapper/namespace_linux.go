package wrapper

import (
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
	firewall *linuxnet.Firewall
	sets     []render.Set
}

// begin also asks for the gateway's first two sockets, before the guest gets busy.
func (n *privateNetwork) begin(l *namespaces) {
	_ = l.conn.Send(&wire.Open{Sockets: append([]wire.Socket{{Kind: wire.RouteNetlink}, {Kind: wire.FilterNetlink}}, l.gatewaySockets()...)})
}

func (n *privateNetwork) prepare(l *namespaces) error {
	_, fds, err := wire.Expect[*wire.Opened](l.conn, 4)
	if err != nil {
		return err
	}
	defer wire.CloseAll(fds[:1])
	n.firewall, l.early = linuxnet.NewFirewall(linuxnet.Socket(fds[1])), fds[2:]
	if err := linuxnet.SetUpLoopback(linuxnet.Socket(fds[0])); err != nil {
		return voice.Advise(err, kernel.UserNamespaceFix())
	}
	return nil
}

func (n *privateNetwork) load(network plan.Network, gateway plan.Gateway) error {
	rs := render.NamespaceRuleset(network, gateway)
	n.sets = rs.Sets
	return voice.Advise(n.firewall.Load(rs), kernel.NftablesFix)
}

func (n *privateNetwork) attempts() ([]plan.Attempt, error) { return n.firewall.Refused(n.sets) }

func (n *privateNetwork) end() {}

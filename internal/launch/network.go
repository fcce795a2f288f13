package launch

import (
	"fmt"
	"net/netip"

	"cordon/internal/gateway"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// network picks out the rules that the kernel can act on.
func network(p *policy.Policy, names *gateway.Names) (n plan.Network, err error) {
	seen := map[plan.Dest]bool{}
	for _, rule := range p.Rules {
		if !rule.Kind.Network() {
			continue
		}
		proto := plan.TCP
		if rule.Kind == policy.UDP {
			proto = plan.UDP
		}
		for _, port := range rule.Ports() {
			// The policy weighs a single host against the denies here; the kernel does so for ranges.
			single := !rule.Host.Wildcard() && (rule.Host.Name != "" || rule.Host.Range.IsSingleIP())
			if !rule.Deny && single && !p.Connect(policy.Endpoint{UDP: proto == plan.UDP, Host: rule.Host, Port: port}).Allowed {
				continue
			}
			for _, prefix := range ranges(rule, names) {
				dest := plan.Dest{Range: prefix, Proto: proto, Port: port}
				if rule.Deny {
					n.Denied = append(n.Denied, dest)
				} else if !seen[dest] {
					n.Relayed, seen[dest] = append(n.Relayed, dest), true
				}
			}
		}
	}
	if len(plan.PrivateGateway(n).UDP) > plan.MaxUDPPorts {
		return n, voice.Advise(fmt.Errorf("the udp grants name more than %d different ports", plan.MaxUDPPorts-1), "revoke those that you do not need")
	}
	return n, nil
}

// ranges returns the addresses by which a rule's host is reached. TCP to a name
// needs none: all of it goes to the gateway.
func ranges(rule policy.Rule, names *gateway.Names) []netip.Prefix {
	switch {
	case rule.Host.Name == "":
		return []netip.Prefix{rule.Host.Range}
	case rule.Host.Name == policy.Localhost:
		return policy.LocalhostRanges()
	case rule.Host.Name == "*":
		return []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0), netip.PrefixFrom(netip.IPv6Unspecified(), 0)}
	case rule.Kind != policy.UDP || rule.Deny:
		return nil
	}
	var standIns []netip.Prefix
	for _, addr := range names.Pin(rule.Host.Name) {
		standIns = append(standIns, netip.PrefixFrom(addr, addr.BitLen()))
	}
	return standIns
}

package launch

import (
	"net/netip"
	"slices"

	"cordon/internal/gateway"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// network picks out the rules that the kernel can act on.
func network(p *policy.Policy, engine plan.Engine, names *gateway.Names) (n plan.Network, err error) {
	type route struct {
		plan.Dest
		list *[]plan.Dest
	}
	seen := map[route]bool{}
	for _, rule := range p.Rules {
		if !rule.Kind.Network() {
			continue
		}
		proto := plan.TCP
		if rule.Kind == policy.UDP {
			proto = plan.UDP
		}
		list := &n.Relayed
		if rule.Deny {
			list = &n.Denied
		} else if engine == plan.Cgroup && byAddress(rule) && !coversToken(p, rule) {
			list = &n.Direct
		}
		for _, port := range rule.Ports() {
			// The policy weighs a single host against the denies here; the kernel does so for ranges.
			single := !rule.Host.Wildcard() && (rule.Host.Name != "" || rule.Host.Range.IsSingleIP())
			if !rule.Deny && single && !p.Connect(policy.Endpoint{UDP: proto == plan.UDP, Host: rule.Host, Port: port}).Allowed {
				continue
			}
			for _, prefix := range ranges(rule, names) {
				if r := (route{plan.Dest{Range: prefix, Proto: proto, Port: port}, list}); !seen[r] {
					*list, seen[r] = append(*list, r.Dest), true
				}
			}
		}
	}
	return n, voice.Advise(n.Check(), "remove rules that you do not need, or join addresses into ranges")
}

// byAddress reports whether a grant needs nothing but the kernel to enforce it.
func byAddress(rule policy.Rule) bool {
	return rule.Kind != policy.Net && (rule.Host.Name == "" || rule.Host.Name == policy.Localhost)
}

// coversToken reports whether a grant includes a token's server, which has to be reached by way of the gateway.
func coversToken(p *policy.Policy, rule policy.Rule) bool {
	return rule.Kind != policy.UDP && slices.ContainsFunc(p.Of(policy.Token), func(token *policy.Rule) bool {
		to := token.Terms().TokenEndpoint()
		return !token.Deny && to.Port == rule.Port && (to.Host == rule.Host || rule.Host.Range.Overlaps(to.Host.Range))
	})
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

package render

import "cordon/internal/plan"

// NamespaceRuleset returns the rules for a private network. No route leads out
// of it, so the rules only choose between the gateway and a prompt refusal.
func NamespaceRuleset(n plan.Network, gateway plan.Gateway) Ruleset {
	var own names
	rs := own.common(n, gateway)
	rs.Chains = append(rs.Chains,
		Chain{Name: "egress", Hook: OutputFilter, Drops: true, Rules: append([]Rule{
			{Addr{From, loopback4()}, ClosedPort, Record{own.refused(false), From}},
			{Addr{From, loopback6()}, ClosedPort, Record{own.refused(true), From}},
			{Reply, Accept},
		}, own.egress()...)},
		Chain{Name: "steer", Hook: OutputNAT, Rules: own.steering(n)},
	)
	return rs
}

package render

import "cordon/internal/plan"

// The sets in which the kernel notes what it refused, for the exit summary.
var (
	refused4 = In{Set: "refused4"}
	refused6 = In{Set: "refused6", V6: true}
)

// NamespaceRuleset returns the rules for a private network. No route leads out
// of it, so the rules only choose between the gateway and a prompt refusal.
func NamespaceRuleset(n plan.Network, gateway plan.Gateway) Ruleset {
	relayed := newLookup("relayed", n.Relayed, n.Denied)
	egress := []Rule{
		{Addr{From, loopback4()}, ClosedPort, Record{refused4, From}},
		{Addr{From, loopback6()}, ClosedPort, Record{refused6, From}},
		{Reply, Accept},
		{Jump("granted")},
		{Steered, Goto("refuse")}, // its grant has ended
		{Addr{To, plan.StandIns4()}, Goto("refuse")},
		{Addr{To, loopback4()}, Accept},
		{Addr{To, loopback6()}, Accept},
		{Invalid, Drop},
		{Goto("refuse")},
	}
	refuse := []Rule{{Record{refused4, To}}, {Record{refused6, To}}, {Proto(plan.TCP), Reset}, {Reject}}
	return Ruleset{
		Sets: append(relayed.sets, Set{Name: refused4.Set, Capacity: 1024}, Set{Name: refused6.Set, V6: true, Capacity: 1024}),
		Chains: []Chain{
			{Name: "refuse", Rules: refuse},
			{Name: "granted", Rules: append(standIns(Accept), relayed.rules(Accept)...)},
			{Name: "egress", Hook: OutputFilter, Rules: egress},
			{Name: "relay", Rules: relaying(gateway)},
			{Name: "steer", Hook: OutputNAT, Rules: append(standIns(Goto("relay")), relayed.rules(Goto("relay"))...)},
		},
	}
}

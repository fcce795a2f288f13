package render

import (
	"net/netip"

	"cordon/internal/plan"
)

// The sets in which the kernel notes what it refused, for the exit summary.
var (
	refused4 = In{Set: "refused4"}
	refused6 = In{Set: "refused6", V6: true}
)

// NamespaceRuleset returns the rules for a private network. No route leads out
// of it, so the rules only choose between the gateway and a prompt refusal.
func NamespaceRuleset(n plan.Network, gateway plan.Gateway) Ruleset {
	sets, steer := steering(n, "", "relay")
	egress := []Rule{
		{Addr{From, loopback4()}, ClosedPort, Record{refused4, From}},
		{Addr{From, loopback6()}, ClosedPort, Record{refused6, From}},
		{Established, Accept},
		{Steered, Accept},
		{Addr{To, plan.StandIns4()}, Goto("refuse")},
		{Addr{To, loopback4()}, Accept},
		{Addr{To, loopback6()}, Accept},
		{Goto("refuse")},
	}
	refuse := []Rule{{Record{refused4, To}}, {Record{refused6, To}}, {Proto(plan.TCP), Reset}, {Reject}}
	return Ruleset{
		Sets: append(sets, Set{Name: refused4.Set, Capacity: 1024}, Set{Name: refused6.Set, V6: true, Capacity: 1024}),
		Chains: []Chain{
			{Name: "relay", Rules: relaying(gateway)},
			{Name: "refuse", Rules: refuse},
			{Name: "steer", Hook: OutputNAT, Rules: steer},
			{Name: "egress", Hook: OutputFilter, Rules: egress},
		},
	}
}

func loopback4() netip.Prefix { return netip.MustParsePrefix("127.0.0.0/8") }
func loopback6() netip.Prefix { return netip.MustParsePrefix("::1/128") }

// steering picks out the traffic that belongs to the gateway.
func steering(n plan.Network, prefix string, relay Goto) ([]Set, []Rule) {
	sets, exact, ranges := lookup(prefix+"relayed", n.Relayed, relay)
	rules := []Rule{
		{Addr{To, plan.StandIns4()}, Proto(plan.TCP), relay},
		{Addr{To, plan.StandIns6()}, Proto(plan.TCP), relay},
		append(match(plan.At(plan.Resolver(), plan.UDP, plan.ResolverPort)), relay),
	}
	// Single addresses were already weighed against the denies; ranges were not.
	rules = append(rules, exact...)
	if len(ranges) > 0 {
		rules = append(rules, Rule{Addr{To, loopback4()}, Return}, Rule{Addr{To, loopback6()}, Return})
		for _, d := range n.Denied {
			rules = append(rules, append(match(d), Return))
		}
	}
	return sets, append(rules, ranges...)
}

func relaying(gateway plan.Gateway) []Rule {
	rules := []Rule{{Proto(plan.TCP), Redirect(gateway.TCP)}}
	for _, f := range gateway.UDP {
		rules = append(rules, Rule{Proto(plan.UDP), Port(f.Port), MovePort(f.Via)})
	}
	return rules
}

// lookup puts single addresses into hash sets, and gives each range a rule.
func lookup(name string, dests []plan.Dest, then Term) (sets []Set, exact, ranges []Rule) {
	sets = []Set{{Name: name + "4"}, {Name: name + "6", V6: true}}
	for _, d := range dests {
		switch {
		case !d.Range.IsSingleIP():
			ranges = append(ranges, append(match(d), then))
		case d.Range.Addr().Is4():
			sets[0].Elements = append(sets[0].Elements, d)
		default:
			sets[1].Elements = append(sets[1].Elements, d)
		}
	}
	for _, set := range sets {
		exact = append(exact, Rule{In{set.Name, set.V6}, then})
	}
	return sets, exact, ranges
}

func match(d plan.Dest) Rule {
	rule := Rule{Addr{To, d.Range}, Proto(d.Proto)}
	if d.Port != 0 {
		rule = append(rule, Port(d.Port))
	}
	return rule
}

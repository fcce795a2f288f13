package render

import (
	"net/netip"
	"slices"

	"cordon/internal/plan"
)

func loopback4() netip.Prefix { return netip.MustParsePrefix("127.0.0.0/8") }
func loopback6() netip.Prefix { return netip.MustParsePrefix("::1/128") }

// names is the suffix that keeps one launch's sets and chains apart from another's.
type names string

func (own names) of(name string) string { return name + string(own) }

// refused is the set in which the kernel notes what it refused, for the exit summary.
func (own names) refused(v6 bool) In {
	if v6 {
		return In{own.of("refused6"), true}
	}
	return In{own.of("refused4"), false}
}

func (own names) relayed(n plan.Network) lookup { return own.lookup("relayed", n.Relayed, n.Denied) }

// common returns what both engines need: ways to the gateway, and to a refusal.
func (own names) common(n plan.Network, gateway plan.Gateway) Ruleset {
	relayed := own.relayed(n)
	return Ruleset{
		Sets: append(relayed.sets, Set{Name: own.refused(false).Set, Capacity: 1024}, Set{Name: own.refused(true).Set, V6: true, Capacity: 1024}),
		Chains: []Chain{
			{Name: own.of("refuse"), Rules: append([]Rule{{Record{own.refused(false), To}}, {Record{own.refused(true), To}}}, rejecting()...)},
			{Name: own.of("granted"), Rules: append(standIns(Accept), relayed.rules(Accept)...)},
			{Name: own.of("relay"), Rules: relaying(gateway)},
		},
	}
}

func rejecting() []Rule { return []Rule{{Proto(plan.TCP), Reset}, {Reject}} }

// egress passes what is for the gateway, and loopback traffic that also matches only.
func (own names) egress(only ...Term) []Rule {
	refuse := Goto(own.of("refuse"))
	return []Rule{
		{Jump(own.of("granted"))},
		{Steered, refuse}, // its grant has ended
		{Addr{To, plan.StandIns4()}, refuse},
		slices.Concat(only, Rule{Addr{To, loopback4()}, Accept}),
		slices.Concat(only, Rule{Addr{To, loopback6()}, Accept}),
		{Invalid, Drop},
		{refuse},
	}
}

func (own names) steering(n plan.Network) []Rule {
	return append(standIns(Goto(own.of("relay"))), own.relayed(n).rules(Goto(own.of("relay")))...)
}

// standIns matches what always belongs to the gateway: names, and asking for them.
func standIns(then Term) []Rule {
	return []Rule{
		{Addr{To, plan.StandIns4()}, Proto(plan.TCP), then},
		{Addr{To, plan.StandIns6()}, Proto(plan.TCP), then},
		append(match(plan.At(plan.Resolver(), plan.UDP, plan.ResolverPort)), then),
	}
}

func relaying(gateway plan.Gateway) (rules []Rule) {
	if gateway.TCP != 0 { // not until it listens
		rules = append(rules, Rule{Proto(plan.TCP), Redirect(gateway.TCP)})
	}
	for _, f := range gateway.UDP {
		rules = append(rules, Rule{Proto(plan.UDP), Port(f.Port), MovePort(f.Via)})
	}
	return rules
}

// lookup matches granted destinations: single addresses by hash set, and each
// range by a rule of its own.
type lookup struct {
	sets           []Set
	ranges, denied []plan.Dest
}

func (own names) lookup(name string, granted, denied []plan.Dest) lookup {
	l := lookup{sets: []Set{{Name: own.of(name + "4")}, {Name: own.of(name + "6"), V6: true}}, denied: denied}
	for _, d := range granted {
		switch {
		case !d.Range.IsSingleIP():
			l.ranges = append(l.ranges, d)
		case d.Range.Addr().Is4():
			l.sets[0].Elements = append(l.sets[0].Elements, d)
		default:
			l.sets[1].Elements = append(l.sets[1].Elements, d)
		}
	}
	return l
}

// rules must end a chain, since they return from it.
func (l lookup) rules(then Term) (rules []Rule) {
	for _, set := range l.sets {
		rules = append(rules, Rule{In{set.Name, set.V6}, then})
	}
	if len(l.ranges) == 0 {
		return rules
	}
	// Single addresses were already weighed against the denies. No range includes loopback.
	rules = append(rules, Rule{Addr{To, loopback4()}, Return}, Rule{Addr{To, loopback6()}, Return})
	for _, d := range l.denied {
		rules = append(rules, append(match(d), Return))
	}
	for _, d := range l.ranges {
		rules = append(rules, append(match(d), then))
	}
	return rules
}

func match(d plan.Dest) Rule {
	rule := Rule{Addr{To, d.Range}, Proto(d.Proto)}
	if d.Port != 0 {
		rule = append(rule, Port(d.Port))
	}
	return rule
}

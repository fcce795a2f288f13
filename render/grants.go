package render

import (
	"net/netip"

	"cordon/internal/plan"
)

func loopback4() netip.Prefix { return netip.MustParsePrefix("127.0.0.0/8") }
func loopback6() netip.Prefix { return netip.MustParsePrefix("::1/128") }

// standIns matches what always belongs to the gateway: names, and asking for them.
func standIns(then Term) []Rule {
	return []Rule{
		{Addr{To, plan.StandIns4()}, Proto(plan.TCP), then},
		{Addr{To, plan.StandIns6()}, Proto(plan.TCP), then},
		append(match(plan.At(plan.Resolver(), plan.UDP, plan.ResolverPort)), then),
	}
}

func relaying(gateway plan.Gateway) []Rule {
	rules := []Rule{{Proto(plan.TCP), Redirect(gateway.TCP)}}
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

func newLookup(name string, granted, denied []plan.Dest) lookup {
	l := lookup{sets: []Set{{Name: name + "4"}, {Name: name + "6", V6: true}}, denied: denied}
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

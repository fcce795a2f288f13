package render

import (
	"fmt"
	"slices"

	"cordon/internal/plan"
)

// Tenant is one launch on the host's network.
type Tenant struct {
	number uint16
	cgroup uint64
	level  uint32
	rules  Ruleset
}

// The stages at which a launch's packets are sent to chains of its own.
func stages() []string { return []string{"zone", "egress", "steer", "ingress"} }

// NewTenant compiles one launch's rules. Its number, from 1, marks its
// connections; level is the depth of its cgroup.
func NewTenant(number uint16, cgroup uint64, level uint32, n plan.Network, gateway plan.Gateway) Tenant {
	own := names(fmt.Sprint("_", number))
	direct := own.lookup("direct", n.Direct, n.Denied)
	// What is not granted by address gets the mark, and so may arrive only at the launch's own sockets.
	egress := []Rule{{ToLoopback, Reply, Accept}, {Jump(own.of("direct"))}, {New, Mark(number)}}
	ingress := []Rule{{Marked(number), Accept}, {AnyMark, Goto("turn_away")}}
	if gateway.TCP != 0 {
		ingress = append(ingress, Rule{FromLoopback, Proto(plan.TCP), Port(gateway.TCP), Goto("turn_away")})
	}
	for _, f := range gateway.UDP {
		ingress = append(ingress, Rule{FromLoopback, Proto(plan.UDP), Port(f.Via), Goto("turn_away")})
	}
	// Where the gateway dials a service of the host, perhaps with a token, the launch must not answer in its place.
	for _, d := range n.Relayed {
		if d.Proto == plan.TCP && d.Range.IsSingleIP() && d.Range.Addr() == plan.Localhost4() {
			ingress = append(ingress, Rule{FromLoopback, Proto(plan.TCP), Port(d.Port), Goto("turn_away")})
		}
	}
	rs := own.common(n, gateway)
	rs.Sets = append(rs.Sets, direct.sets...)
	rs.Chains = append(rs.Chains,
		// All launches use the same stand-ins, and a UDP flow is remembered after its socket has closed.
		Chain{Name: own.of("zone"), Rules: []Rule{{Addr{To, plan.StandIns4()}, Zone(number)}, {Addr{From, plan.StandIns4()}, Zone(number)}}},
		Chain{Name: own.of("direct"), Rules: direct.rules(Accept)},
		Chain{Name: own.of("egress"), Rules: append(egress, own.egress(Marked(number))...)},
		Chain{Name: own.of("relayed"), Rules: own.steering(n)},
		Chain{Name: own.of("steer"), Rules: []Rule{{Marked(number), Goto(own.of("relayed"))}}},
		Chain{Name: own.of("ingress"), Rules: append(ingress, Rule{FromLoopback, Accept}, Rule{Drop})},
	)
	return Tenant{number, cgroup, level, rs}
}

// HostRuleset returns the whole table for the launches on the host's network.
// Other traffic meets one hash lookup for each depth at which launches lie,
// and is never refused.
func HostRuleset(tenants []Tenant) Ruleset {
	if len(tenants) == 0 {
		return Ruleset{}
	}
	rs := Ruleset{Chains: []Chain{{Name: "turn_away", Rules: rejecting()}}}
	var levels []uint32
	for _, t := range tenants {
		rs.Sets, rs.Chains, levels = append(rs.Sets, t.rules.Sets...), append(rs.Chains, t.rules.Chains...), append(levels, t.level)
	}
	slices.Sort(levels)
	levels = slices.Compact(levels)
	for _, stage := range stages() {
		m := Map{Name: stage + "_of"}
		for _, t := range tenants {
			m.Entries = append(m.Entries, Entry{t.cgroup, fmt.Sprint(stage, "_", t.number)})
		}
		rs.Maps = append(rs.Maps, m)
	}
	dispatch := func(stage string, only ...Term) (rules []Rule) {
		for _, level := range levels {
			rules = append(rules, slices.Concat(only, Rule{Dispatch{level, stage + "_of"}}))
		}
		return rules
	}
	ingress := slices.Concat(
		[]Rule{{Reply, Accept}, {Proto(plan.TCP), Established, Accept}, {Related, Accept}},
		dispatch("ingress"),
		[]Rule{{FromLoopback, AnyMark, Goto("turn_away")}}, // from a launch, to a socket of the host
	)
	rs.Chains = append(rs.Chains,
		Chain{Name: "zone", Hook: OutputRaw, Rules: dispatch("zone", Proto(plan.UDP))},
		Chain{Name: "egress", Hook: OutputFilter, Rules: dispatch("egress")},
		Chain{Name: "steer", Hook: OutputNAT, Rules: dispatch("steer")},
		Chain{Name: "ingress", Hook: InputFilter, Rules: ingress},
	)
	return rs
}

// Sets returns the launch's own sets.
func (t Tenant) Sets() []Set { return t.rules.Sets }

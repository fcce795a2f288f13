// Package gateway stands outside the sandbox and decides every connection that
// one launch makes by name. It resolves a name only once the policy allows it,
// dials the very value that it matched, and closes a connection when its grant
// ends.
package gateway

import (
	"net/netip"
	"sync"
	"sync/atomic"

	"cordon/internal/audit"
	"cordon/internal/policy"
)

const maxFlows = 10_000

// Gateway serves one launch.
type Gateway struct {
	names      *Names
	dialer     *dialer
	record     func(audit.Event)
	workers    workers
	largeHeads chan struct{}
	policy     atomic.Pointer[policy.Policy]
	editor     atomic.Pointer[Editor]

	mu    sync.Mutex
	flows map[*flow]struct{}
}

// New returns a gateway that tells record about each attempt.
func New(p *policy.Policy, names *Names, record func(audit.Event)) *Gateway {
	g := &Gateway{names: names, dialer: newDialer(), workers: make(workers), largeHeads: make(chan struct{}, maxLargeHeads), record: record, flows: map[*flow]struct{}{}}
	g.policy.Store(p)
	return g
}

// flow is one connection, with all that its permission rests on.
type flow struct {
	to      policy.Endpoint
	claimed []policy.Host // other names that it gave in TLS or HTTP
	dialled netip.Addr    // what its name resolved to
	checked bool          // it is web traffic, and its names are being read
	abort   func()
}

// judge is the one test of a flow: when it starts, whenever more is learned
// about it, and when the policy changes.
func judge(p *policy.Policy, f *flow) audit.Event {
	verdict := p.Connect(f.to)
	if !verdict.Allowed {
		return audit.Refusal(f.to, verdict)
	}
	if verdict.Rule.Kind == policy.Net {
		for _, host := range f.claimed {
			claim := policy.Endpoint{Host: host, Port: f.to.Port}
			if verdict := p.Connect(claim); !verdict.Allowed {
				event := audit.Refusal(claim, verdict)
				event.Detail = "asked for on a connection to " + f.to.Host.String()
				return event
			}
		}
	}
	if f.dialled.IsValid() {
		return judgeAddress(p, verdict, f.to, f.dialled)
	}
	return audit.Event{Outcome: audit.Allowed, Endpoint: f.to, Verdict: verdict}
}

func judgeAddress(p *policy.Policy, grant policy.Verdict, to policy.Endpoint, addr netip.Addr) audit.Event {
	verdict := p.Resolved(grant.Rule, to, addr)
	if verdict.Allowed {
		return audit.Event{Outcome: audit.Allowed, Endpoint: to, Verdict: grant}
	}
	event := audit.Refusal(to, verdict)
	event.Detail = "it resolves to " + addr.String()
	if verdict.Grantable() && policy.ScopeOf(addr) == policy.Local {
		event.Grant = policy.Endpoint{UDP: to.UDP, Host: policy.HostAt(addr), Port: to.Port}.Grant()
	}
	return event
}

// admit applies what was learned about a flow and judges it. An allowed flow is
// tracked until forget. Both happen under the lock that SetPolicy takes, so no
// flow slips in under a policy that has just been replaced.
func (g *Gateway) admit(f *flow, learn func()) (*policy.Rule, bool) {
	g.mu.Lock()
	learn()
	event := judge(g.policy.Load(), f)
	if _, known := g.flows[f]; !known && event.Outcome == audit.Allowed {
		if len(g.flows) < maxFlows {
			g.flows[f] = struct{}{}
			f.checked = event.Verdict.Rule.Kind == policy.Net
		} else {
			event = audit.Event{Outcome: audit.Failed, Endpoint: f.to, Detail: "the launch has 10000 connections open"}
		}
	}
	g.mu.Unlock()
	if event.Outcome != audit.Allowed {
		g.record(event)
	}
	return event.Verdict.Rule, event.Outcome == audit.Allowed
}

func (g *Gateway) forget(f *flow) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.flows, f)
}

// SetPolicy takes effect at once, also on open connections.
func (g *Gateway) SetPolicy(p *policy.Policy) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.policy.Store(p)
	for f := range g.flows {
		// A raw connection cannot carry on under a web grant: its names were never read.
		if event := judge(p, f); event.Outcome != audit.Allowed || event.Verdict.Rule.Kind == policy.Net && !f.checked {
			f.abort()
		}
	}
}

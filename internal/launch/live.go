package launch

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/creds"
	"cordon/internal/gateway"
	"cordon/internal/guard"
	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/running"
	"cordon/wrapper"
)

const watchInterval = time.Second

// live is a launch in progress. It keeps the network in step with the policy.
type live struct {
	*Scope
	access      *Access
	engine      plan.Engine
	sandbox     *wrapper.Launch
	gateway     *gateway.Gateway
	front       *gateway.Front // macOS only
	scratch     string         // macOS only
	names       *gateway.Names
	evidence    audit.Identity                // zero for a command that is not the client
	log         func() (*audit.Writer, error) // nil until the launch is prepared
	sockets     *running.Launch
	judge       func() *guard.Judge
	command     string // its name, if it is not the client
	features    []feature
	desk        ask.Desk
	ladder      *creds.Ladder
	started     bool
	ended       bool // the command ended by itself
	lastProblem error
	lastUsed    audit.Usage
	summary     audit.Summary

	mu      sync.Mutex
	current *policy.Policy // nil until the first reload
	passing []policy.Rule  // granted to this launch alone
	stamps  host.Stamps
	noted   map[plan.Dest]bool // refusals that the kernel lists again each time
	broken  error
}

func (l *live) inForce() (*policy.Policy, host.Stamps) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil {
		return l.access.Policy, l.access.stamps
	}
	return l.current, l.stamps
}

// watch notices edits made by hand and grants that run out. It reads the wall
// clock each time, since timers stand still while a laptop sleeps.
func (l *live) watch() {
	for {
		wait := watchInterval
		p, _ := l.inForce()
		if expiry := p.NextExpiry(); !expiry.IsZero() {
			wait = min(wait, expiry.Sub(host.Now()))
		}
		time.Sleep(wait)
		p, stamps := l.inForce()
		if expiry := p.NextExpiry(); stamps.Changed() || !expiry.IsZero() && !host.Now().Before(expiry) {
			_ = l.reload() // reported when the launch ends
		}
	}
}

// tend runs apart from watch, so that a slow disk cannot keep a grant alive.
func (l *live) tend() {
	for {
		time.Sleep(watchInterval)
		_ = l.recordKernelRefusals() // tried again, and reported, when the launch ends
		for _, f := range l.features {
			if f.tick != nil {
				f.tick()
			}
		}
	}
}

// changePassing edits the grants that hold for this launch alone, and applies them.
func (l *live) changePassing(edit func([]policy.Rule) []policy.Rule) error {
	l.mu.Lock()
	l.passing = edit(l.passing)
	l.mu.Unlock()
	return l.reload()
}

// reload applies the policy files as they are now. If they cannot be read, all
// grants stop until they can: an agent could break .cordon.toml to outlast a revoke.
func (l *live) reload() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	loaded, err := l.Layers().Load()
	// Only the files' rules can change while a launch runs, and not those on paths or variables.
	changes := func(r policy.Rule) bool { return r.Kind.Live() && r.Source.File != "" }
	lasting := slices.DeleteFunc(slices.Clone(l.access.Rules), changes)
	fresh := slices.DeleteFunc(loaded.Rules, func(r policy.Rule) bool { return !changes(r) })
	next := policy.New(slices.Concat(fresh, l.passing, lasting), host.Now())
	var n plan.Network
	if err == nil {
		n, err = network(next, l.engine, l.names)
	}
	if err != nil {
		known := slices.Concat(l.access.Rules, fresh)
		if l.current != nil {
			known = append(known, l.current.Rules...)
		}
		// A default must not take the place of a grant that asks.
		lasting = slices.DeleteFunc(lasting, func(r policy.Rule) bool {
			return r.Kind == policy.Token && slices.ContainsFunc(known, func(k policy.Rule) bool { return k.Value == r.Value && k.Terms().Ask != policy.AskNever })
		})
		next = policy.New(append(liveDenies(known), lasting...), host.Now())
		n, _ = network(next, l.engine, l.names) // the defaults alone are within every limit
	}
	l.current, l.stamps = next, loaded.Stamps
	l.gateway.SetPolicy(next)
	for _, f := range l.features {
		if f.changed != nil {
			f.changed(next)
		}
	}
	if err != nil {
		err = fmt.Errorf("network grants are suspended: %w", err)
	}
	switch updateErr := l.sandbox.Update(n); {
	case errors.Is(updateErr, wrapper.ErrPostponed):
		l.stamps = host.Stamps{"": "again"} // so that watch tries again
		err = cmp.Or(err, updateErr)
	case updateErr != nil:
		err = fmt.Errorf("ended the launch, since a changed policy could not be applied: %w", updateErr)
		l.sandbox.Fail(err)
	}
	l.broken = err
	return err
}

func liveDenies(rules []policy.Rule) []policy.Rule {
	seen := map[policy.Rule]bool{}
	return slices.DeleteFunc(rules, func(r policy.Rule) bool {
		drop := !r.Deny || !r.Kind.Live() || seen[r]
		seen[r] = true
		return drop
	})
}

func (l *live) brokenPolicy() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.broken
}

// recordKernelRefusals adds what never got as far as the gateway.
func (l *live) recordKernelRefusals() error {
	attempts, err := l.sandbox.Attempts()
	p, _ := l.inForce()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, d := range attempts {
		if d.Program == "" {
			if l.noted[d.Dest] {
				continue
			}
			l.noted[d.Dest] = true
		}
		addr := d.Range.Addr()
		name, known := l.names.Host(addr)
		e := policy.Endpoint{UDP: d.Proto == plan.UDP, Host: name, Port: d.Port}
		// A closed port on the launch's own loopback matters only if the host has a service there.
		local := addr.IsLoopback() && !plan.StandIns4().Contains(addr)
		verdict := p.Connect(e)
		event := audit.Refusal(e, verdict)
		if d.Allowed {
			event = audit.Event{Outcome: audit.Allowed, Endpoint: e, Verdict: verdict}
		}
		if event.Program = d.Program; d.Allowed || known && !verdict.Allowed && !addr.IsMulticast() && (!local || d.Program != "" || hostListens(addr, d.Port)) {
			l.record(event)
		}
	}
	return err
}

// hostListens finds out without connecting to the service. A privileged port
// cannot be tried, and counts as in use.
func hostListens(addr netip.Addr, port uint16) bool {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, port)))
	if err == nil {
		listener.Close()
	}
	return errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, syscall.EACCES)
}

package gateway

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"cordon/internal/audit"
	"cordon/internal/plan"
	"cordon/internal/policy"
)

const (
	lookupTimeout = 10 * time.Second
	dialTimeout   = 30 * time.Second
	dialStagger   = 250 * time.Millisecond // before the next address is tried alongside
	lookupMaxAge  = 5 * time.Second        // short, so that a name that moves is followed
	maxLookups    = 1024
)

var errRefused = errors.New("refused by the policy")

// dialer reaches the outside as the user's own programs would.
type dialer struct {
	proxyFor func() func(*url.URL) (*url.URL, error)

	mu      sync.Mutex
	getenv  func(string) string
	byHost  func() map[string]*url.URL
	lookups map[string]func() lookup
}

type lookup struct {
	addrs []netip.Addr
	err   error
	at    time.Time
}

func newDialer() *dialer {
	d := &dialer{getenv: os.Getenv, lookups: map[string]func() lookup{}}
	d.proxyFor = sync.OnceValue(func() func(*url.URL) (*url.URL, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		either := func(name string) string { return cmp.Or(d.getenv(name), d.getenv(strings.ToLower(name))) }
		config := httpproxy.Config{HTTPProxy: either("HTTP_PROXY"), HTTPSProxy: either("HTTPS_PROXY"), NoProxy: either("NO_PROXY")}
		if config.HTTPProxy+config.HTTPSProxy != "" || d.byHost == nil {
			return config.ProxyFunc()
		}
		proxies := d.byHost()
		return func(to *url.URL) (*url.URL, error) { return proxies[to.Hostname()], nil }
	})
	return d
}

// FindProxyIn says where the user's proxy variables are, if not only in the
// environment, and which proxy a host has when none is set. It must be called
// before the launch's command starts.
func (g *Gateway) FindProxyIn(getenv func(string) string, byHost func() map[string]*url.URL) {
	g.dialer.mu.Lock()
	defer g.dialer.mu.Unlock()
	g.dialer.getenv, g.dialer.byHost = getenv, byHost
}

// addresses shares one lookup among the connections that ask at about the same time.
func (d *dialer) addresses(host policy.Host) ([]netip.Addr, error) {
	switch host.Name {
	case "":
		return []netip.Addr{host.Range.Addr()}, nil
	case policy.Localhost:
		return []netip.Addr{plan.Localhost4(), netip.IPv6Loopback()}, nil
	}
	d.mu.Lock()
	pending, ok := d.lookups[host.Name]
	if !ok {
		if len(d.lookups) == maxLookups {
			clear(d.lookups)
		}
		pending = sync.OnceValue(func() lookup { return lookUp(host.Name) })
		d.lookups[host.Name] = pending
	}
	d.mu.Unlock()
	found := pending()
	stale := time.Since(found.at) > lookupMaxAge
	if stale || found.err != nil {
		d.mu.Lock()
		delete(d.lookups, host.Name)
		d.mu.Unlock()
	}
	if stale {
		return d.addresses(host)
	}
	return found.addrs, found.err
}

func lookUp(name string) lookup {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	for i := range addrs {
		addrs[i] = addrs[i].Unmap()
	}
	return lookup{addrs, err, time.Now()}
}

// permitted resolves a flow's host, and keeps the addresses that the policy allows.
func (g *Gateway) permitted(f *flow, grant *policy.Rule) ([]netip.Addr, error) {
	addrs, err := g.dialer.addresses(f.to.Host)
	if err != nil {
		return nil, err
	}
	var refusal audit.Event
	addrs = slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool {
		event := judgeAddress(g.policy.Load(), policy.Verdict{Allowed: true, Rule: grant}, f.to, addr)
		if event.Outcome != audit.Allowed {
			refusal = event
		}
		return event.Outcome != audit.Allowed
	})
	if len(addrs) == 0 {
		g.record(refusal)
		return nil, errRefused
	}
	return addrs, nil
}

// dial connects a flow directly.
func (g *Gateway) dial(ctx context.Context, f *flow, grant *policy.Rule) (net.Conn, error) {
	addrs, err := g.permitted(f, grant)
	if err != nil {
		return nil, err
	}
	conn, addr, err := race(ctx, f.to, addrs)
	if err != nil {
		return nil, err
	}
	if _, ok := g.admit(f, func() { f.dialled = addr }); !ok {
		conn.Close()
		return nil, errRefused
	}
	return conn, nil
}

// report records how dialling went, and whether to go on.
func (g *Gateway) report(f *flow, grant *policy.Rule, err error) bool {
	event := audit.Event{Outcome: audit.Allowed, Endpoint: f.to, Verdict: policy.Verdict{Allowed: true, Rule: grant}}
	if errors.Is(err, errRefused) || errors.Is(err, context.Canceled) {
		return false
	}
	if err != nil {
		event.Outcome, event.Detail = audit.Failed, err.Error()
	}
	g.record(event)
	return err == nil
}

// race returns the first address to answer, so that a dead family costs little.
func race(ctx context.Context, to policy.Endpoint, addrs []netip.Addr) (net.Conn, netip.Addr, error) {
	type attempt struct {
		conn net.Conn
		addr netip.Addr
		err  error
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	try := func(addr netip.Addr) attempt {
		result := attempt{addr: addr}
		if dest := netip.AddrPortFrom(addr, to.Port); to.UDP {
			result.conn, result.err = new(net.Dialer).DialUDP(ctx, "udp", netip.AddrPort{}, dest)
		} else {
			result.conn, result.err = new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, dest)
		}
		return result
	}
	if len(addrs) == 1 {
		only := try(addrs[0])
		return only.conn, only.addr, only.err
	}
	results := make(chan attempt)
	var firstErr error
	for started, failed := 0, 0; failed < len(addrs); {
		var next <-chan time.Time
		if started < len(addrs) {
			go func(addr netip.Addr) {
				result := try(addr)
				select {
				case results <- result:
				case <-ctx.Done():
					if result.err == nil {
						result.conn.Close()
					}
				}
			}(addrs[started])
			started, next = started+1, time.After(dialStagger)
		}
		select {
		case result := <-results:
			if result.err == nil {
				return result.conn, result.addr, nil
			}
			if failed++; firstErr == nil {
				firstErr = result.err
			}
		case <-next:
		case <-ctx.Done():
			return nil, netip.Addr{}, ctx.Err()
		}
	}
	return nil, netip.Addr{}, firstErr
}

package policy

import (
	"iter"
	"net/netip"
	"slices"
	"strings"
)

// Endpoint is where a connection goes.
type Endpoint struct {
	UDP  bool
	Host Host
	Port uint16
}

// Grant returns the narrowest everyday value that would allow e.
func (e Endpoint) Grant() Value {
	v := Value{Kind: TCP, Host: e.Host, Port: e.Port}
	switch {
	case e.UDP:
		v.Kind = UDP
	case e.Port == 22:
		v.Kind = SSH
	case (e.Port == 80 || e.Port == 443) && e.Host.Name != "" && e.Host.Name != Localhost:
		v.Kind, v.Port = Net, 0
	}
	return v
}

func (e Endpoint) String() string {
	s := Value{Kind: TCP, Host: e.Host, Port: e.Port}.String()
	if e.UDP {
		s += " (udp)"
	}
	return s
}

// Connect decides on a connection. Any deny wins. Among allows, an exact host
// beats a pattern, and raw traffic beats web traffic.
func (p *Policy) Connect(e Endpoint) Verdict {
	var allow, webDeny *Rule
	for r := range p.matching(e.Host) {
		if (r.Kind == UDP) != e.UDP {
			continue
		}
		covers := slices.Contains(r.Ports(), e.Port)
		switch {
		case r.Deny && (covers || r.Port == 0 && r.Kind != Net):
			return verdictOf(r)
		case r.Deny && r.Port == 0:
			webDeny = r
		case !r.Deny && covers && r.reaches(e.Host) && (allow == nil || r.reach() > allow.reach()):
			allow = r
		}
	}
	// A net deny with no port closes the host's web traffic on any port, and leaves ssh alone.
	if webDeny != nil && allow != nil && allow.Kind == Net {
		return verdictOf(webDeny)
	}
	return verdictOf(allow)
}

// Resolved decides whether a name that grant allowed may be dialled at addr.
func (p *Policy) Resolved(grant *Rule, e Endpoint, addr netip.Addr) Verdict {
	e.Host = HostAt(addr)
	if own := p.Connect(e); own.Rule != nil {
		return own
	}
	if ScopeOf(addr) == Public || ScopeOf(addr) == Private && !grant.Host.Wildcard() {
		return verdictOf(grant)
	}
	return Verdict{}
}

// matching yields the rules whose host, pattern or range includes h.
func (p *Policy) matching(h Host) iter.Seq[*Rule] {
	found := slices.Clip(p.byHost[h])
	for _, parent, ok := strings.Cut(h.Name, "."); ok; _, parent, ok = strings.Cut(parent, ".") {
		found = append(found, p.byHost[Host{Name: "*." + parent}]...)
	}
	found = append(found, p.byHost[Host{Name: "*"}]...)
	asked := []netip.Prefix{h.Range}
	if h.Name == Localhost {
		asked = LocalhostRanges()
	}
	for _, r := range p.ranges {
		if slices.ContainsFunc(asked, r.Host.Range.Overlaps) {
			found = append(found, r)
		}
	}
	return slices.Values(found)
}

// reaches narrows what a broad allow matches: loopback is only ever granted by
// name, and * is the public web.
func (r *Rule) reaches(h Host) bool {
	switch {
	case r.Host == h:
		return true
	case h.Name == Localhost || h.Range.Addr().IsLoopback():
		return false
	case r.Host.Name == "*":
		return h.Name != "" || ScopeOf(h.Range.Addr()) == Public
	}
	return r.Host.Range.Bits() <= h.Range.Bits()
}

func (r *Rule) reach() (n int) {
	if !r.Host.Wildcard() {
		n += 2
	}
	if r.Kind != Net {
		n++
	}
	return n
}

// LocalhostRanges are the addresses that Localhost stands for.
func LocalhostRanges() []netip.Prefix {
	return []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32"), netip.MustParsePrefix("::1/128")}
}

// Scope is how far away an address is.
type Scope int

const (
	Local   Scope = iota // this machine or its link, where cloud metadata lives
	Private              // a company or home network
	Public
)

// ScopeOf classifies addr, looking through the forms that embed IPv4 in IPv6.
func ScopeOf(addr netip.Addr) Scope {
	in := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(addr) }
	addr = addr.Unmap().WithZone("")
	if in("64:ff9b::/96") {
		addr, _ = netip.AddrFromSlice(addr.AsSlice()[12:])
	}
	switch {
	case !addr.IsGlobalUnicast() || in("0.0.0.0/8") || in("::/96"):
		return Local
	case addr.IsPrivate() || in("100.64.0.0/10") || in("192.0.0.0/24") || in("240.0.0.0/4") || in("fec0::/10") || in("64:ff9b:1::/48"):
		return Private
	}
	return Public
}

// OpensPort reports whether macOS can honour a value only by opening its port to
// every host, since SBPL cannot filter by address.
func (v Value) OpensPort() bool { return (v.Kind == TCP || v.Kind == UDP) && v.Host.Name != Localhost }

// NeedsAnyHost reports whether that would open the whole web, or DNS.
func (v Value) NeedsAnyHost() bool {
	return v.OpensPort() && (v.Port == 53 || v.Port == 80 || v.Port == 443)
}

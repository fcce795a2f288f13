package sbpl

import (
	"net/netip"
	"strconv"
	"strings"
)

// addressFilter is (local|remote PROTOCOL ["HOST:PORT"]...), or the old
// spelling of a socket's path, (remote unix-socket PATH-FILTER).
func (c *call) addressFilter(t *test) Filter {
	protocol := c.keyword(0, t.attr.name+" filter", protocolKeywords[:])
	if protocol == "unix" {
		protocol = "unix-socket"
	}
	switch {
	case len(c.args) == 1:
		return newAddress(t, protocol, "")
	case protocol == "unix-socket":
		return AnyOf(c.filters(1)...)
	}
	return c.anyOfArgs(1, func(i int) Filter {
		if !is[text](c.args[i]) {
			c.in.fail(c.argAt(i), t.attr.name+" expects string argument", `write "*:PORT" or "localhost:PORT"; `+c.in.wrongTypeHint(c.args[i]))
		}
		address := c.str(i)
		if _, _, p := parseAddress(address); p != nil {
			c.in.fail(c.argAt(i), p.message, p.hint)
		}
		return newAddress(t, protocol, address)
	})
}

func newAddress(t *test, protocol, address string) Filter {
	f := newTest(t, address, address != "")
	f.protocol = protocol
	return f
}

// parseAddress reads the HOST:PORT of a filter.
func parseAddress(s string) (host Host, port int, p *problem) {
	i := strings.LastIndexByte(s, ':')
	if i < 0 {
		return "", 0, &problem{"port missing in network address", `write HOST:PORT, as in "*:443" or "localhost:*"`}
	}
	if host = Host(s[:i]); host != AnyHost && host != Localhost {
		return "", 0, &problem{"host must be * or localhost in network address",
			`SBPL cannot filter by address or name; allow the port, as in "*:443", or only a proxy on "localhost:PORT"`}
	}
	if s[i+1:] == "*" {
		return host, AnyPort, nil
	}
	port, ok := parsePort(s[i+1:])
	if !ok || port == 0 {
		return "", 0, &problem{"invalid port in network address", "a port is * or one number from 1 to 65535; a range needs a filter for each port"}
	}
	return host, port, nil
}

func parsePort(s string) (int, bool) {
	n, err := strconv.ParseUint(s, 10, 16)
	return int(n), err == nil
}

// endpoint is the IP end of an access: the peer for network-outbound, and the
// process's own address otherwise.
type endpoint struct {
	protocol string     // tcp or udp
	addr     netip.Addr // zero for a host name
	port     int
}

// isLocalhost knows only the addresses that every Mac holds, not its LAN address.
func (e *endpoint) isLocalhost() bool {
	return e.addr.IsUnspecified() || e.addr == netip.IPv6Loopback() || e.addr == netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

func (e *endpoint) speaks(protocol string) bool {
	family := "4"
	if e.addr.Is6() {
		family = "6"
	}
	protocol = strings.TrimSuffix(protocol, family)
	return protocol == "ip" || protocol == e.protocol
}

// matchesAddress decides a local or remote filter.
func (a *Access) matchesAddress(f *Filter) bool {
	if f.protocol == "unix-socket" {
		return a.op.within("network") && a.endpoint == nil
	}
	if a.endpoint == nil || !a.endpoint.speaks(f.protocol) {
		return false
	}
	host, port := AnyHost, AnyPort
	if f.arg != "" {
		host, port, _ = parseAddress(f.arg)
	}
	switch remote, outbound := f.test.attr.name == "remote", a.op == NetworkOutbound; {
	case outbound && !remote:
		// The source of any connection is this machine, on a port that the kernel picks.
		return port == AnyPort
	case !outbound && remote:
		// A socket that binds or listens has no peer yet.
		return false
	}
	return (host == AnyHost || a.endpoint.isLocalhost()) && (port == AnyPort || port == a.endpoint.port)
}

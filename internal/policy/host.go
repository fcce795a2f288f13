package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

// Localhost is the one spelling of 127.0.0.1, ::1 and their names.
const Localhost = "localhost"

// Host is a normalised name, a pattern ("*" or "*.example.com"), or a range of
// addresses. Exactly one field is set.
type Host struct {
	Name  string
	Range netip.Prefix
}

// HostAt returns the Host for one address.
func HostAt(addr netip.Addr) Host {
	addr = addr.Unmap().WithZone("")
	if addr == netip.IPv6Loopback() || addr == netip.AddrFrom4([4]byte{127, 0, 0, 1}) {
		return Host{Name: Localhost}
	}
	return Host{Range: netip.PrefixFrom(addr, addr.BitLen())}
}

// ParseHost validates and normalises one name or address. Whatever is matched
// against rules, resolved or dialled comes from here.
func ParseHost(s string) (Host, error) {
	if addr, err := netip.ParseAddr(s); err == nil {
		if addr.Zone() != "" || addr.Unmap().IsUnspecified() {
			return Host{}, fmt.Errorf("%q is not the address of one host", s)
		}
		return HostAt(addr), nil
	}
	name, err := normalName(s)
	if err != nil {
		return Host{}, fmt.Errorf("%.80q is not a host name: %w", s, err)
	}
	if strings.HasSuffix(name, "."+Localhost) || name == LoopbackAlias {
		name = Localhost
	}
	return Host{Name: name}, nil
}

func normalName(s string) (string, error) {
	if len(s) > 1024 {
		return "", errors.New("it is too long")
	}
	if strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII }) {
		var err error
		if s, err = idna.Lookup.ToASCII(s); err != nil {
			return "", err
		}
	}
	s = strings.ToLower(strings.TrimSuffix(s, "."))
	if len(s) > 253 {
		return "", errors.New("it is longer than 253 characters")
	}
	var label string
	for label = range strings.SplitSeq(s, ".") {
		if label == "" || len(label) > 63 {
			return "", errors.New("each part needs 1 to 63 characters")
		}
		if label[0] == '-' || strings.ContainsFunc(label, notInName) {
			return "", errors.New("it may hold only letters, digits, dots, underscores and inner hyphens")
		}
	}
	// Some resolvers read 2130706433 or 0x7f.1 as an address.
	if strings.Trim(label, "0123456789") == "" || strings.HasPrefix(label, "0x") {
		return "", errors.New("it ends in a number, but is not a valid address")
	}
	return s, nil
}

func notInName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '_'
}

// parseHostPattern also takes wildcards and CIDR ranges.
func parseHostPattern(s string) (Host, error) {
	if s == "*" {
		return Host{Name: s}, nil
	}
	if parent, ok := strings.CutPrefix(s, "*."); ok {
		name, err := normalName(parent)
		if err != nil {
			return Host{}, fmt.Errorf("%.80q is not a host pattern: %w", s, err)
		}
		return Host{Name: "*." + name}, nil
	}
	if !strings.Contains(s, "/") {
		return ParseHost(s)
	}
	prefix, err := netip.ParsePrefix(s)
	switch {
	case err != nil || prefix.Addr().Is4In6():
		return Host{}, fmt.Errorf("%.80q is not a range such as 10.0.0.0/8", s)
	case prefix.IsSingleIP():
		return ParseHost(prefix.Addr().String())
	case prefix.Masked().Addr().IsLoopback():
		return Host{}, fmt.Errorf("%s is a loopback range; name localhost instead", s)
	}
	return Host{Range: prefix.Masked()}, nil
}

// Wildcard reports whether h is "*" or "*.example.com".
func (h Host) Wildcard() bool { return strings.HasPrefix(h.Name, "*") }

func (h Host) String() string {
	switch {
	case h.Name != "":
		return h.Name
	case h.Range.IsSingleIP():
		return h.Range.Addr().String()
	}
	return h.Range.String()
}

package render

import (
	"fmt"
	"net/netip"
	"strings"

	"cordon/internal/plan"
)

// Table is the one nftables table, of family inet, that cordon owns.
const Table = "cordon"

// MarkBase is the upper half of every connection mark that cordon sets.
const MarkBase = 0xc0d00000

// Ruleset is nftables rules as data. String prints them for `nft -f`, and
// package linuxnet encodes the same data for netlink. No text from a user or
// an agent is in it: only addresses, numbers and cordon's own names.
type Ruleset struct {
	Sets   []Set
	Maps   []Map
	Chains []Chain
}

// Set holds address, protocol and port triples of one family.
type Set struct {
	Name     string
	V6       bool
	Elements []plan.Dest
	Capacity uint32 // above 0, the set is filled by rules
}

// Map sends the packets of a cgroup's sockets to a chain.
type Map struct {
	Name    string
	Entries []Entry
}

// Entry names a cgroup by its id for the kernel. nft takes only the path of one
// that exists, so entries are printed as comments.
type Entry struct {
	Cgroup uint64
	Chain  string
}

// Hook says where a base chain is attached. A plain chain has none.
type Hook uint8

const (
	OutputNAT    Hook = iota + 1
	OutputFilter      // sees packets before NAT
	OutputRaw         // sees packets before conntrack
	InputFilter
)

// Chain is rules that run in order.
type Chain struct {
	Name  string
	Hook  Hook
	Drops bool // a base chain that drops what no rule accepts
	Rules []Rule
}

// Rule is matches, then what to do.
type Rule []Term

// Term is one match or statement.
type Term interface{ fmt.Stringer }

// Side picks a packet's destination or source.
type Side bool

const (
	To   Side = false
	From Side = true
)

type (
	// Addr matches an address range.
	Addr struct {
		Side  Side
		Range netip.Prefix
	}
	// Proto matches a transport protocol.
	Proto plan.Proto
	// Port matches a destination port, after a Proto.
	Port uint16
	// In matches a destination that is in a set.
	In struct {
		Set string
		V6  bool
	}
	// Record adds one side of the packet to a set.
	Record struct {
		In
		Side Side
	}
	// Goto continues in another chain.
	Goto string
	// Jump runs another chain, and comes back unless that decides.
	Jump string
	// Redirect moves the connection to a port of the loopback address.
	Redirect uint16
	// MovePort changes the destination port and keeps the address.
	MovePort uint16
	// Dispatch looks a socket's cgroup up in a map. Level is that cgroup's depth.
	Dispatch struct {
		Level uint32
		Map   string
	}
	// Marked matches the connections of one launch.
	Marked uint16
	// Mark notes that a connection comes from a launch.
	Mark uint16
	// Zone gives a launch's packets a connection table of their own.
	Zone uint16
	// Word is a term that takes no value.
	Word string
)

const (
	AnyMark      Word = "ct mark and 0xffff0000 == 0xc0d00000"
	New          Word = "ct state new"
	Established  Word = "ct state established"
	Related      Word = "ct state related"
	FromLoopback Word = "iif 1"
	ToLoopback   Word = "oif 1"
	Reply        Word = "ct direction reply"
	Invalid      Word = "ct state invalid"
	Drop         Word = "drop"
	Steered      Word = "ct status dnat"
	ClosedPort   Word = "tcp flags rst,ack / rst,ack tcp sequence 0" // the answer when nothing listens
	Accept       Word = "accept"
	Return       Word = "return"
	Reset        Word = "reject with tcp reset"
	Reject       Word = "reject"
)

func (h Hook) String() string {
	return [...]string{
		OutputNAT:    "nat hook output priority -100",
		OutputFilter: "filter hook output priority -150",
		OutputRaw:    "filter hook output priority -300",
		InputFilter:  "filter hook input priority -150",
	}[h]
}

func (s Side) letter() string {
	if s == From {
		return "s"
	}
	return "d"
}

func address(v6 bool, side Side) string {
	if v6 {
		return "ip6 " + side.letter() + "addr"
	}
	return "ip " + side.letter() + "addr"
}

func triple(v6 bool, side Side) string {
	return address(v6, side) + " . meta l4proto . th " + side.letter() + "port"
}

func (a Addr) String() string {
	if a.Range.IsSingleIP() {
		return address(a.Range.Addr().Is6(), a.Side) + " " + a.Range.Addr().String()
	}
	return address(a.Range.Addr().Is6(), a.Side) + " " + a.Range.String()
}

// Protocols are printed as numbers, since nft reads their names from /etc/protocols.
func (p Proto) String() string    { return fmt.Sprintf("meta l4proto %d", p) }
func (p Port) String() string     { return fmt.Sprintf("th dport %d", p) }
func (i In) String() string       { return triple(i.V6, To) + " @" + i.Set }
func (r Record) String() string   { return "add @" + r.Set + " { " + triple(r.V6, r.Side) + " }" }
func (g Goto) String() string     { return "goto " + string(g) }
func (j Jump) String() string     { return "jump " + string(j) }
func (r Redirect) String() string { return fmt.Sprintf("redirect to :%d", r) }
func (m MovePort) String() string { return fmt.Sprintf("dnat to :%d", m) }
func (d Dispatch) String() string {
	return fmt.Sprintf("socket cgroupv2 level %d vmap @%s", d.Level, d.Map)
}
func (m Marked) String() string { return fmt.Sprintf("ct mark %#x", MarkBase|uint32(m)) }
func (m Mark) String() string   { return fmt.Sprintf("ct mark set %#x", MarkBase|uint32(m)) }
func (z Zone) String() string   { return fmt.Sprintf("ct zone set %d", z) }
func (w Word) String() string   { return string(w) }

func (r Rule) String() string {
	words := make([]string, len(r))
	for i, term := range r {
		words[i] = term.String()
	}
	return strings.Join(words, " ")
}

func (rs Ruleset) String() string {
	var out strings.Builder
	out.WriteString("table inet " + Table + " {\n")
	for _, set := range rs.Sets {
		set.print(&out)
	}
	for _, m := range rs.Maps {
		fmt.Fprintf(&out, "\tmap %s {\n\t\ttype cgroupsv2 : verdict\n", m.Name)
		for _, entry := range m.Entries {
			fmt.Fprintf(&out, "\t\t# the launch's cgroup : goto %s\n", entry.Chain)
		}
		out.WriteString("\t}\n")
	}
	for _, chain := range rs.Chains {
		fmt.Fprintf(&out, "\tchain %s {\n", chain.Name)
		if policy := "accept"; chain.Hook != 0 {
			if chain.Drops {
				policy = "drop"
			}
			fmt.Fprintf(&out, "\t\ttype %s; policy %s;\n", chain.Hook, policy)
		}
		for _, rule := range chain.Rules {
			fmt.Fprintf(&out, "\t\t%s\n", rule)
		}
		out.WriteString("\t}\n")
	}
	return out.String() + "}\n"
}

func (s Set) print(out *strings.Builder) {
	family := "ipv4_addr"
	if s.V6 {
		family = "ipv6_addr"
	}
	fmt.Fprintf(out, "\tset %s {\n\t\ttype %s . inet_proto . inet_service\n", s.Name, family)
	if s.Capacity > 0 {
		fmt.Fprintf(out, "\t\tsize %d\n\t\tflags dynamic\n", s.Capacity)
	}
	if len(s.Elements) > 0 {
		out.WriteString("\t\telements = {\n")
		for _, e := range s.Elements {
			fmt.Fprintf(out, "\t\t\t%s . %d . %d,\n", e.Range.Addr(), e.Proto, e.Port)
		}
		out.WriteString("\t\t}\n")
	}
	out.WriteString("\t}\n")
}

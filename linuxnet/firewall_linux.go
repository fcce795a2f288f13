package linuxnet

import (
	"fmt"
	"slices"

	"github.com/google/nftables"

	"cordon/internal/plan"
	"cordon/render"
)

// A netlink attribute holds at most 64 KiB.
const elementsPerMessage = 1000

// Firewall is cordon's table in one network namespace.
type Firewall struct {
	conn   *nftables.Conn
	table  *nftables.Table
	loaded render.Ruleset
}

// NewFirewall speaks over a NETLINK_NETFILTER socket, and so acts on the
// namespace in which that socket was opened.
func NewFirewall(socket Socket) *Firewall {
	// TestDial is the library's only way in for a socket opened elsewhere.
	return &Firewall{
		conn:  &nftables.Conn{TestDial: socket.exchange},
		table: &nftables.Table{Family: nftables.TableFamilyINet, Name: render.Table},
	}
}

// Load replaces the rules in one transaction. What the kernel has noted in
// sets of its own stays.
func (f *Firewall) Load(rs render.Ruleset) error {
	f.conn.AddTable(f.table)
	for _, chain := range f.loaded.Chains {
		f.conn.FlushChain(f.chain(chain))
	}
	for _, set := range f.loaded.Sets {
		if set.Capacity == 0 {
			f.conn.FlushSet(f.set(set))
		}
	}
	if err := f.add(rs); err != nil {
		return err
	}
	if err := f.conn.Flush(); err != nil {
		return fmt.Errorf("the kernel rejected the nftables ruleset: %w", err)
	}
	f.loaded = rs
	return nil
}

func (f *Firewall) add(rs render.Ruleset) error {
	for _, set := range rs.Sets {
		if err := f.addSet(set); err != nil {
			return fmt.Errorf("set %s: %w", set.Name, err)
		}
	}
	for _, chain := range rs.Chains {
		added := f.conn.AddChain(f.chain(chain))
		for _, rule := range chain.Rules {
			exprs, err := encodeRule(rule)
			if err != nil {
				return err
			}
			f.conn.AddRule(&nftables.Rule{Table: f.table, Chain: added, Exprs: exprs})
		}
	}
	return nil
}

func (f *Firewall) addSet(set render.Set) error {
	added := f.set(set)
	if err := f.conn.AddSet(added, nil); err != nil {
		return err
	}
	for dests := range slices.Chunk(set.Elements, elementsPerMessage) {
		elements := make([]nftables.SetElement, len(dests))
		for i, d := range dests {
			elements[i].Key = encodeTriple(d)
		}
		if err := f.conn.SetAddElements(added, elements); err != nil {
			return err
		}
	}
	return nil
}

func (f *Firewall) set(set render.Set) *nftables.Set {
	addr := nftables.TypeIPAddr
	if set.V6 {
		addr = nftables.TypeIP6Addr
	}
	key := nftables.MustConcatSetType(addr, nftables.TypeInetProto, nftables.TypeInetService)
	// Sets are found by name. A fixed ID keeps the library off its unguarded counter.
	return &nftables.Set{Table: f.table, ID: 1, Name: set.Name, KeyType: key, Dynamic: set.Capacity > 0, Size: set.Capacity}
}

func (f *Firewall) chain(chain render.Chain) *nftables.Chain {
	c := &nftables.Chain{Table: f.table, Name: chain.Name}
	switch chain.Hook {
	case render.OutputNAT:
		c.Type, c.Hooknum, c.Priority = nftables.ChainTypeNAT, nftables.ChainHookOutput, nftables.ChainPriorityNATDest
	case render.OutputFilter:
		c.Type, c.Hooknum, c.Priority = nftables.ChainTypeFilter, nftables.ChainHookOutput, nftables.ChainPriorityMangle
		c.Policy = new(nftables.ChainPolicyDrop)
	}
	return c
}

// Refused returns the destinations that the rules have noted.
func (f *Firewall) Refused() (dests []plan.Dest, err error) {
	for _, set := range f.loaded.Sets {
		if set.Capacity == 0 {
			continue
		}
		elements, err := f.conn.GetSetElements(f.set(set))
		if err != nil {
			return nil, fmt.Errorf("read set %s: %w", set.Name, err)
		}
		for _, element := range elements {
			if d, ok := decodeTriple(element.Key); ok && (d.Proto == plan.TCP || d.Proto == plan.UDP) {
				dests = append(dests, d)
			}
		}
	}
	return dests, nil
}

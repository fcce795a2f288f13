package linuxnet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"

	"cordon/internal/plan"
	"cordon/render"
)

// A netlink attribute holds at most 64 KiB.
const elementsPerMessage = 500

// Firewall is cordon's table in one network namespace.
type Firewall struct {
	conn   *nftables.Conn
	table  *nftables.Table
	loaded render.Ruleset
}

// NewFirewall speaks over a NETLINK_NETFILTER socket, and so acts on the
// namespace in which that socket was opened.
func NewFirewall(socket Socket) *Firewall {
	drained := false
	// The library asks once for each message that it sent.
	exchange := func(requests []netlink.Message) (replies []netlink.Message, err error) {
		if drained && len(requests) == 0 {
			return nil, io.EOF
		}
		replies, err = socket.exchange(requests)
		drained = errors.Is(err, io.EOF)
		return replies, err
	}
	// TestDial is the library's only way in for a socket opened elsewhere.
	return &Firewall{
		conn:  &nftables.Conn{TestDial: exchange},
		table: &nftables.Table{Family: nftables.TableFamilyINet, Name: render.Table},
	}
}

// Load brings the table to rs in one transaction, which touches only what
// differs from the last. An empty ruleset removes the table.
func (f *Firewall) Load(rs render.Ruleset) error {
	if len(rs.Chains) == 0 {
		return f.Replace(rs)
	}
	return f.commit(f.loaded, rs)
}

// Replace is Load for a table whose content is not known.
func (f *Firewall) Replace(rs render.Ruleset) error {
	f.conn.DelTable(f.conn.AddTable(f.table))
	return f.commit(render.Ruleset{}, rs)
}

func (f *Firewall) commit(before, after render.Ruleset) error {
	err := f.change(before, after)
	if err == nil {
		err = f.conn.Flush()
	}
	if err != nil {
		f.conn = &nftables.Conn{TestDial: f.conn.TestDial} // without what was queued
		return fmt.Errorf("the kernel rejected the nftables ruleset: %w", err)
	}
	f.loaded = after
	return nil
}

// diff sorts named items into those to empty, those to fill, and those to delete.
func diff[T any](before, after []T, name func(T) string, same func(a, b T) bool) (stale, fresh, gone []T) {
	old := make(map[string]T, len(before))
	for _, item := range before {
		old[name(item)] = item
	}
	for _, item := range after {
		previous, existed := old[name(item)]
		if delete(old, name(item)); existed && same(previous, item) {
			continue
		}
		if fresh = append(fresh, item); existed {
			stale = append(stale, previous)
		}
	}
	gone = slices.Collect(maps.Values(old))
	return append(stale, gone...), fresh, gone
}

func (f *Firewall) change(before, after render.Ruleset) (err error) {
	staleChains, chains, goneChains := diff(before.Chains, after.Chains, func(c render.Chain) string { return c.Name },
		func(a, b render.Chain) bool { return slices.EqualFunc(a.Rules, b.Rules, slices.Equal) })
	staleSets, sets, goneSets := diff(before.Sets, after.Sets, func(s render.Set) string { return s.Name },
		func(a, b render.Set) bool { return slices.Equal(a.Elements, b.Elements) })
	staleMaps, freshMaps, _ := diff(before.Maps, after.Maps, func(m render.Map) string { return m.Name },
		func(a, b render.Map) bool { return slices.Equal(a.Entries, b.Entries) })

	if len(before.Chains) == 0 && len(after.Chains) > 0 {
		f.conn.AddTable(f.table)
	}
	for _, chain := range staleChains {
		f.conn.FlushChain(f.chain(chain))
	}
	for _, set := range staleSets {
		f.conn.FlushSet(f.set(set))
	}
	for _, m := range staleMaps {
		f.conn.FlushSet(f.verdictMap(m))
	}
	for _, chain := range chains {
		f.conn.AddChain(f.chain(chain))
	}
	for _, set := range sets {
		err = errors.Join(err, f.addSet(set))
	}
	for _, m := range freshMaps {
		err = errors.Join(err, f.addMap(m))
	}
	for _, chain := range chains {
		for _, rule := range chain.Rules {
			exprs, encodeErr := encodeRule(rule)
			err = errors.Join(err, encodeErr)
			f.conn.AddRule(&nftables.Rule{Table: f.table, Chain: &nftables.Chain{Name: chain.Name}, Exprs: exprs})
		}
	}
	for _, chain := range goneChains {
		f.conn.DelChain(f.chain(chain))
	}
	for _, set := range goneSets {
		f.conn.DelSet(f.set(set))
	}
	return err
}

// Intact reports whether the base chains still hold their rules. A firewall
// service flushes every table when it restarts.
func (f *Firewall) Intact() bool {
	return !slices.ContainsFunc(f.loaded.Chains, func(chain render.Chain) bool {
		if chain.Hook == 0 {
			return false
		}
		rules, err := f.conn.GetRules(f.table, f.chain(chain))
		return err != nil || len(rules) != len(chain.Rules)
	})
}

func (f *Firewall) addSet(set render.Set) error {
	elements := make([]nftables.SetElement, len(set.Elements))
	for i, d := range set.Elements {
		elements[i].Key = encodeTriple(d)
	}
	return f.fill(f.set(set), elements)
}

func (f *Firewall) addMap(m render.Map) error {
	elements := make([]nftables.SetElement, len(m.Entries))
	for i, entry := range m.Entries {
		elements[i].Key = binary.NativeEndian.AppendUint64(nil, entry.Cgroup)
		elements[i].VerdictData = &expr.Verdict{Kind: expr.VerdictGoto, Chain: entry.Chain}
	}
	return f.fill(f.verdictMap(m), elements)
}

func (f *Firewall) fill(set *nftables.Set, elements []nftables.SetElement) error {
	err := f.conn.AddSet(set, nil)
	for chunk := range slices.Chunk(elements, elementsPerMessage) {
		err = errors.Join(err, f.conn.SetAddElements(set, chunk))
	}
	return err
}

func (f *Firewall) verdictMap(m render.Map) *nftables.Set {
	return &nftables.Set{Table: f.table, ID: 1, Name: m.Name, IsMap: true, KeyType: nftables.TypeCGroupV2, KeyByteOrder: binaryutil.NativeEndian, DataType: nftables.TypeVerdict}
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
	case render.OutputRaw:
		c.Type, c.Hooknum, c.Priority = nftables.ChainTypeFilter, nftables.ChainHookOutput, nftables.ChainPriorityRaw
	case render.InputFilter:
		c.Type, c.Hooknum, c.Priority = nftables.ChainTypeFilter, nftables.ChainHookInput, nftables.ChainPriorityMangle
	}
	if chain.Drops {
		c.Policy = new(nftables.ChainPolicyDrop)
	}
	return c
}

// Refused returns the destinations that the rules have noted in any of sets.
func (f *Firewall) Refused(sets []render.Set) (attempts []plan.Attempt, err error) {
	for _, set := range sets {
		if set.Capacity == 0 {
			continue
		}
		elements, err := f.conn.GetSetElements(f.set(set))
		if err != nil {
			return nil, fmt.Errorf("read set %s: %w", set.Name, err)
		}
		for _, element := range elements {
			if d, ok := decodeTriple(element.Key); ok && (d.Proto == plan.TCP || d.Proto == plan.UDP) {
				attempts = append(attempts, plan.Attempt{Dest: d})
			}
		}
	}
	return attempts, nil
}

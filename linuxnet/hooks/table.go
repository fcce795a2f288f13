package hooks

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"cordon/internal/plan"
)

// verdict is what the grants map says of a destination.
type verdict uint8

const (
	refused verdict = iota
	relayed         // only by way of the gateway
	direct
)

// key is a destination in a longest-prefix map: protocol and port come first,
// and always count.
type key struct {
	Bits  uint32
	Proto plan.Proto
	_     uint8
	Port  [2]byte
	Addr  [16]byte
}

const keyBits = 32 + 128

func keyOf(d plan.Dest) key {
	k := key{Bits: uint32(keyBits - d.Range.Addr().BitLen() + d.Range.Bits()), Proto: d.Proto, Addr: d.Range.Addr().As16()}
	binary.BigEndian.PutUint16(k.Port[:], d.Port)
	return k
}

func (k key) dest() plan.Dest {
	return plan.At(netip.AddrFrom16(k.Addr).Unmap(), k.Proto, binary.BigEndian.Uint16(k.Port[:]))
}

// table turns grants and denies into entries among which the longest prefix is right.
type table map[key]verdict

func covers(outer, inner plan.Dest) bool {
	return outer.Proto == inner.Proto && (outer.Port == 0 || outer.Port == inner.Port) &&
		outer.Range.Bits() <= inner.Range.Bits() && outer.Range.Overlaps(inner.Range)
}

func newTable(n plan.Network) table {
	t := table{}
	directRanges := slices.DeleteFunc(slices.Clone(n.Direct), func(d plan.Dest) bool { return d.Range.IsSingleIP() })
	var holes []plan.Dest
	for i, d := range slices.Concat(n.Relayed, n.Direct) {
		inside := func(outer plan.Dest) bool { return covers(outer, d) }
		// Single addresses were already weighed against the denies. No range includes loopback.
		if !d.Range.IsSingleIP() {
			denied := slices.Concat(n.Denied, []plan.Dest{
				{Range: netip.MustParsePrefix("127.0.0.0/8"), Proto: d.Proto}, {Range: netip.MustParsePrefix("::1/128"), Proto: d.Proto}})
			if slices.ContainsFunc(denied, inside) {
				continue
			}
			for _, deny := range denied {
				if hole := (plan.Dest{Range: deny.Range, Proto: deny.Proto, Port: d.Port}); covers(deny, hole) && covers(d, hole) {
					holes = append(holes, hole)
				}
			}
			// In the map, IPv4 lies inside IPv6.
			if d.Range.Contains(netip.MustParseAddr("::ffff:0.0.0.0")) {
				holes = append(holes, plan.Dest{Range: netip.MustParsePrefix("0.0.0.0/0"), Proto: d.Proto, Port: d.Port})
			}
		}
		if t[keyOf(d)] = relayed; i >= len(n.Relayed) || !d.Range.Addr().IsLoopback() && slices.ContainsFunc(directRanges, inside) {
			t[keyOf(d)] = direct
		}
	}
	for _, hole := range holes {
		if _, granted := t[keyOf(hole)]; !granted {
			t[keyOf(hole)] = refused
		}
	}
	return t
}

// Passes returns a test of whether the kernel itself passes traffic to one address under n.
func Passes(n plan.Network) func(plan.Dest) bool {
	t := newTable(n)
	return func(d plan.Dest) bool { return t.lookUp(d) == direct }
}

// lookUp does what the kernel's map does.
func (t table) lookUp(d plan.Dest) verdict {
	addr := netip.AddrFrom16(d.Range.Addr().As16())
	for bits := 128; bits >= 0; bits-- {
		d.Range = netip.PrefixFrom(addr, bits).Masked()
		if v, ok := t[keyOf(d)]; ok {
			return v
		}
	}
	return refused
}

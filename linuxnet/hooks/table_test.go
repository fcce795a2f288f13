package hooks

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/plan"
)

// The longest prefix gives what reading the ranges and denies one by one gives.
func TestTableAgreesWithANaiveModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	ranges := []string{"0.0.0.0/0", "0.0.0.0/1", "10.0.0.0/8", "10.1.0.0/16", "10.1.1.0/24", "::/0", "::/1", "2001:db8::/32", "2001:db8:1::/48"}
	addrs := []string{"10.1.1.1", "10.1.2.1", "10.2.0.1", "127.0.0.1", "192.0.2.1", "::1", "2001:db8:1::1", "2001:db8:2::1", "fd00::1"}
	draw := func(lowestPort int) (dests []plan.Dest) {
		for range random.IntN(4) {
			prefix := netip.MustParsePrefix(ranges[random.IntN(len(ranges))])
			dests = append(dests, plan.Dest{Range: prefix, Proto: plan.TCP, Port: uint16(lowestPort + random.IntN(3-lowestPort))})
		}
		return dests
	}
	seen := map[verdict]int{}
	for range 3000 {
		n := plan.Network{Direct: draw(1), Relayed: draw(1), Denied: draw(0)}
		built := newTable(n)
		for _, text := range addrs {
			d := plan.At(netip.MustParseAddr(text), plan.TCP, 1)
			in := func(dests []plan.Dest) bool {
				return slices.ContainsFunc(dests, func(r plan.Dest) bool { return r.Port <= 1 && r.Range.Contains(d.Range.Addr()) })
			}
			want := refused
			switch {
			case d.Range.Addr().IsLoopback() || in(n.Denied):
			case in(n.Direct):
				want = direct
			case in(n.Relayed):
				want = relayed
			}
			require.Equal(t, want, built.lookUp(d), "%s under %v", text, n)
			seen[want]++
		}
	}
	require.Len(t, seen, 3)
}

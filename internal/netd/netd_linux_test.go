package netd

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/plan"
	"cordon/internal/wire"
	"cordon/linuxnet/hooks"
	"cordon/render"
)

// Whatever a caller sends is refused, or compiles to rules made of nothing but addresses and numbers.
func FuzzRequest(f *testing.F) {
	some := []plan.Dest{{Range: netip.MustParsePrefix("10.0.0.0/8"), Proto: plan.TCP, Port: 22}, plan.At(netip.IPv6Loopback(), plan.UDP, 53)}
	for _, m := range []wire.Message{&wire.Enclose{}, &wire.Release{}, &wire.Update{Network: plan.Network{Direct: some, Relayed: some, Denied: some[:1]}, Gateway: plan.PrivateGateway(plan.Network{})}} {
		frame, err := wire.Marshal(m)
		require.NoError(f, err)
		f.Add(frame)
	}
	nobody := &service{registry: &registry{}}
	f.Fuzz(func(t *testing.T, frame []byte) {
		request, err := wire.Unmarshal(frame)
		if err != nil {
			return
		}
		_, err = nobody.handle(caller{uid: 1, pid: 2}, request, nil)
		require.Error(t, err, "a caller with no launch and no child gets nothing")
		if u, ok := request.(*wire.Update); ok && checkUpdate(u) == nil {
			text := render.HostRuleset([]render.Tenant{render.NewTenant(1, 1, 1, u.Network, u.Gateway)}).String()
			require.NotContains(t, text, "invalid IP")
			require.NotContains(t, text, "invalid Prefix")
			require.NotContains(t, text, "%")
			hooks.Passes(u.Network)(some[1])
		}
	})
}

package policy

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryLineOfAPresetIsANetworkGrant(t *testing.T) {
	require.Contains(t, Presets(), "github")
	for _, name := range Presets() {
		data, err := presetFiles.ReadFile("presets/" + name)
		require.NoError(t, err)
		summary, members := Value{Kind: Preset, Name: name}.Opens()
		require.NotEmpty(t, summary)
		require.Len(t, members, strings.Count(string(data), "\n")-1, name)
		for _, member := range members {
			require.True(t, member.Kind.Network() && !member.NeedsAnyHost(), member)
		}
	}
	for _, name := range []string{".", "../presets/github", "gihtub"} {
		_, err := ParseValue(Preset, name, Base{})
		require.ErrorContains(t, err, "there is no preset")
	}
}

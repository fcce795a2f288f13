package policy

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryLineOfAPresetIsAGrant(t *testing.T) {
	require.Contains(t, Presets(), "github")
	for _, name := range Presets() {
		data, err := presetFiles.ReadFile("presets/" + name)
		require.NoError(t, err)
		summary, members := Value{Kind: Preset, Name: name}.Opens(Base{Home: "/home/alice"})
		require.NotEmpty(t, summary)
		require.Len(t, members, strings.Count(string(data), "\n")-1, name)
		for _, member := range members {
			require.False(t, member.NeedsAnyHost(), member)
			require.NoError(t, member.Check())
		}
	}
	for _, name := range []string{".", "../presets/github", "gihtub"} {
		_, err := ParseValue(Preset, name, Base{})
		require.ErrorContains(t, err, "there is no preset")
	}
}

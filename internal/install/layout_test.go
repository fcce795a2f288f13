package install

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/version"
)

func TestEveryProgramIsInstalledAndReleased(t *testing.T) {
	release, err := os.ReadFile("../../.goreleaser.yaml")
	require.NoError(t, err)
	commands, err := os.ReadDir("../../cmd")
	require.NoError(t, err)
	var names []string
	for _, command := range commands {
		names = append(names, command.Name())
		require.Regexp(t, `main: \./cmd/`+command.Name()+`[,}\n]`, string(release))
	}
	require.ElementsMatch(t, names, systemPrograms("linux"))
}

func TestLayoutOnMacOS(t *testing.T) {
	var outside []string
	for _, e := range (machine{goos: "darwin"}).layout(nil, Completions{}) {
		require.NotContains(t, e.Path, netdName)
		if e.Kind == generated {
			require.Equal(t, version.String(), signedBy(e.data), e.Path)
			require.Equal(t, strings.HasSuffix(e.Path, ".json"), json.Valid(e.data), e.Path)
		}
		// What Homebrew may own must not be needed.
		if !e.Optional && !InSystem(e.Path) {
			outside = append(outside, e.Path)
		}
	}
	require.Equal(t, []string{"/etc/cordon/policy.toml", "/Library/Application Support/ClaudeCode/managed-settings.d/zzz-cordon.json"}, outside)
}

package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

func TestPresetsOpenWhatTheyList(t *testing.T) {
	t.Parallel()
	database, err := lab.Echo("tcp", "127.0.0.1:5432")
	require.NoError(t, err)
	defer database.Close()
	w := newWorld(t)
	s := w.launchShell()
	const reach = "probe tcp localhost:5432"
	require.False(t, s.succeeds(reach))
	w.cordon("allow", "preset", "Postgres").ok().says("tcp localhost:5432", "running launches")
	require.True(t, s.succeeds(reach))
	w.cordon("why", "tcp", "localhost:5432").ok().says("preset postgres")
	w.sh(w.cordon("revoke", "tcp", "localhost:5432").exits(1).advice("fix: ")).ok()
	require.False(t, s.succeeds(reach))
	s.finish()

	w.cordon("allow", "--help").ok().says("github", "postgres", "docs")
	w.cordon("allow", "preset", "gihtub").exits(1).says(`did you mean "github"`)
	w.policy("allow.preset = [\"github\"]\ndeny.net = [\"api.github.com\"]")
	w.cordon("why", "net", "raw.githubusercontent.com").ok()
	w.cordon("why", "net", "api.github.com").exits(1)
	w.policy("allow.net = [\"*\"]\ndeny.preset = [\"github\"]")
	w.cordon("why", "net", "github.com").exits(1)
	w.cordon("why", "net", "go.dev").ok()
}

func TestARepositorysPresetWaitsForTrust(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write(".cordon.toml", "version = 1\nallow.preset = [\"docs\"]")
	w.cordon("why", "net", "go.dev").exits(1)
	w.cordon("trust", "--yes").ok().says("net go.dev")
	w.cordon("why", "net", "go.dev").ok()
}

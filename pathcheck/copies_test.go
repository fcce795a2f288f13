package pathcheck

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/host"
)

func TestCopiesComeInTheShellsOrder(t *testing.T) {
	root := filepath.Join(t.TempDir(), "a[*")
	for name, mode := range map[string]os.FileMode{
		"b/tool": 0o755, "a/tool": 0o755, "work/tool": 0o755, "data/tool": 0o644, "folder/tool/x": 0o755,
		"shim/cordon": 0o755, "versions/1": 0o755, "versions/2": 0o755,
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), nil, mode))
	}
	for name, target := range map[string]string{"alias": "b", "shim/tool": "cordon", "tool": "versions/2"} {
		require.NoError(t, os.Symlink(target, filepath.Join(root, name)))
	}
	search := Search{Name: "tool", Dirs: append(host.Under(root, "shim", "b", "data", "folder", "missing", "alias", "a", "."), "")}
	var listed []string
	for _, c := range search.Copies(new(host.Resolver), root+"/work", []Pattern{{root, "versions/*"}, {root, "a/tool"}}) {
		listed = append(listed, c.Path)
		require.Equal(t, len(listed) <= 4, c.OnPath, c.Path)
	}
	require.Equal(t, host.Under(root, "b/tool", "a/tool", "tool", "work/tool", "versions/1"), listed)
}

package toolchain

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/host"
)

func TestUnlinkCopiesOncePerInstall(t *testing.T) {
	dirs := userWith(t, map[string]string{
		".local/share/pnpm/store/file": "shared", "app/web/package.json": "", "app/web/node_modules/.modules.yaml": "", "app/web/node_modules/a/own": "",
	})
	stored, modules := dirs.Home+"/.local/share/pnpm/store/file", dirs.Home+"/app/web/node_modules"
	require.NoError(t, os.Chmod(stored, 0o750))
	require.NoError(t, os.Symlink(dirs.Home+"/.local", modules+"/out"))
	unlink := func() int {
		copied, err := Find(dirs, Workplace{Root: dirs.Home + "/app", Dir: dirs.Home + "/app"}).Unlink(t.Context(), dirs.State, func(string) bool { return true })
		require.NoError(t, err)
		return copied
	}
	require.NoError(t, os.Link(stored, modules+"/a/linked"))
	require.Equal(t, 1, unlink())
	before, _ := os.Stat(stored)
	after, _ := os.Stat(modules + "/a/linked")
	require.EqualValues(t, 1, before.Sys().(*syscall.Stat_t).Nlink)
	require.Equal(t, fmt.Sprint(before.Mode(), before.Size(), before.ModTime()), fmt.Sprint(after.Mode(), after.Size(), after.ModTime()))

	require.NoError(t, os.Link(stored, modules+"/a/second"))
	require.Zero(t, unlink())
	require.NoError(t, os.WriteFile(modules+"/.modules.yaml", []byte("again"), 0o600))
	require.Equal(t, 1, unlink())
}

func TestSurveyIsBounded(t *testing.T) {
	files := map[string]string{}
	for i := range 2 * maxFolders {
		files[fmt.Sprint(i, "/go.mod")], files[fmt.Sprint(i, "/deep/pom.xml")] = "", ""
	}
	root := userWith(t, files).Home
	require.Len(t, survey(root, root)["go.mod"], maxFolders-1)
	require.Empty(t, survey(root, root)["pom.xml"])
	require.Len(t, survey(root, root+"/1/deep")["pom.xml"], 1)
}

// BenchmarkFindNothing is what a launch pays where no tool has a cache.
func BenchmarkFindNothing(b *testing.B) {
	dirs := host.Dirs{Home: b.TempDir()}
	for b.Loop() {
		Find(dirs, Workplace{Root: dirs.Home, Dir: dirs.Home})
	}
}

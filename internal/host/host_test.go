package host

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestResolveAgreesWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	path := func() string {
		parts := make([]string, 1+random.IntN(3))
		for i := range parts {
			parts[i] = []string{"a", "b", "l0", "l1", "..", "."}[random.IntN(6)]
		}
		return strings.Join(parts, "/")
	}
	followed := 0
	for range 60 {
		root := t.TempDir() + "/x/y/z"
		for _, dir := range []string{"a/b", "a", "b", "."} {
			require.NoError(t, os.MkdirAll(filepath.Join(root, dir), 0o700))
			require.NoError(t, os.Symlink(path(), filepath.Join(root, dir, "l0")))
			require.NoError(t, os.Symlink(root+"/"+path(), filepath.Join(root, dir, "l1")))
		}
		var r Resolver
		for range 30 {
			asked := root + "/" + path()
			place, err := r.Resolve(asked)
			want, wantErr := filepath.EvalSymlinks(asked)
			require.Equal(t, wantErr == nil, err == nil && place.Exists, asked)
			if wantErr == nil {
				require.Equal(t, want, place.Path)
				followed += len(place.Links)
			}
		}
	}
	require.Greater(t, followed, 100)
}

func TestPlantedLinksLeadNowhere(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(outside+"/file", []byte("mine"), 0o600))
	require.NoError(t, os.Symlink(outside, dir+"/folder"))
	require.NoError(t, os.Symlink(outside+"/file", dir+"/file"))
	_, err := ReadIn(dir, "file", 10)
	require.Error(t, err)
	require.Error(t, WriteIn(dir, "folder/file", []byte("x")))
	require.NoError(t, WriteIn(dir, "file", []byte("copy")))
	for path, want := range map[string]string{dir + "/file": "copy", outside + "/file": "mine"} {
		data, err := ReadFile(path, 4)
		require.NoError(t, err)
		require.Equal(t, want, string(data))
	}
	_, err = ReadFile(dir+"/file", 3)
	require.ErrorContains(t, err, "larger than the limit")
}

func TestKeysDifferWhereNamesCollide(t *testing.T) {
	keys := map[string]bool{}
	for _, path := range []string{"/a/b-c", "/a/b/c", "/a-b/c", "/a/b c", "/", "/..."} {
		require.Regexp(t, `^[A-Za-z0-9_][A-Za-z0-9_-]*$`, Key(path))
		keys[Key(path)] = true
	}
	require.Len(t, keys, 6, fmt.Sprint(keys))
}

package identity

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"cordon/internal/host"
)

func digestOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func TestRewriteInPlaceWithTheOldModificationTime(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	path := m.program("tool", "0")
	old, err := os.Stat(path)
	require.NoError(t, err)
	// Each rewrite follows the check before it at once, as close to its tick as can be.
	for i := range 9 {
		m.approve(path)
		require.True(t, m.approved(path))
		m.program("tool", strconv.Itoa(i+1))
		require.NoError(t, os.Chtimes(path, old.ModTime(), old.ModTime()))
		require.False(t, m.approved(path))
		require.Equal(t, digestOf("\x7fELF"+strconv.Itoa(i+1)), m.inspect(path).SHA256)
	}
	now, err := os.Stat(path)
	require.NoError(t, err)
	require.True(t, os.SameFile(old, now) && old.Size() == now.Size() && old.ModTime().Equal(now.ModTime()))
}

func TestHashingWaitsOutTheTick(t *testing.T) {
	now := time.Unix(1_000_000, 500)
	require.Zero(t, settling(now.Add(-time.Hour), now))
	require.Greater(t, settling(now.Add(-time.Second), now), 10*time.Millisecond)
	require.Greater(t, settling(now.Add(time.Hour), now), 10*time.Millisecond, "a server's clock may be ahead")
	require.Greater(t, settling(time.Unix(999_999, 0), now), 2*time.Second, "whole seconds mean a coarse clock")
}

func TestStampIsTheHostsStamp(t *testing.T) {
	m := newMachine(t)
	path := m.program("tool", "")
	for range 2 {
		require.Equal(t, host.StampOf(path), m.inspect(path).Chain[0].Stamp)
	}
}

func TestCacheIsUsedOnlyWhereNoSandboxWrites(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	path := m.program("dir/tool", "")
	file := m.inspect(path).Chain[0]
	real := file.SHA256
	file.SHA256 = "from the cache"
	m.remember(path, file.Stamp, file.Content)
	require.Equal(t, "from the cache", m.inspect(path).SHA256)
	require.NoError(t, m.Dirs.MarkWritable(m.at("dir")))
	require.Equal(t, real, m.inspect(path).SHA256)
}

func TestCacheSurvivesDamageAndForgetsWhatIsGone(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	path := m.script("tool", "exec "+m.program("versions/1.0", ""))
	want := m.inspect(path)
	require.Equal(t, want, m.inspect(path))
	entry := m.path(filepath.Join(cacheDir, host.Key(path)))
	whole, err := os.ReadFile(entry)
	require.NoError(t, err)
	for _, size := range []int{0, len(whole) / 2, len(whole) - 8} {
		require.NoError(t, os.WriteFile(entry, whole[:size], 0o600))
		require.Equal(t, want, m.inspect(path))
	}
	require.NoError(t, os.Remove(path))
	m.inspect(m.program("other", ""))
	require.NoFileExists(t, entry)
	require.FileExists(t, m.path(filepath.Join(cacheDir, host.Key(want.Resolved))))
}

func TestFilesThatCannotBeHashed(t *testing.T) {
	m := newMachine(t)
	require.NoError(t, unix.Mkfifo(m.at("fifo"), 0o755))
	_, err := m.Inspect(m.found(m.at("fifo")))
	require.ErrorContains(t, err, "not a regular file")

	huge := m.program("huge", "")
	require.NoError(t, os.Truncate(huge, maxProgram+1))
	_, err = m.Inspect(m.found(huge))
	require.ErrorContains(t, err, "larger than the limit")
	require.NoError(t, os.Truncate(huge, 4))
	require.Equal(t, ELF, m.inspect(huge).Chain[0].Format)
}

func TestScanAcrossWindows(t *testing.T) {
	const mark, text = "tool-cli/", "tool-cli/ tool-cli/12.34.56-beta.7 "
	for padding := chunkSize - 20; padding < chunkSize+100; padding++ {
		data := strings.Repeat("x", padding) + text
		content, err := scan(io.NewSectionReader(strings.NewReader(data), 0, int64(len(data))), mark)
		require.NoError(t, err)
		require.Equal(t, Content{Format: Unknown, SHA256: digestOf(data), Version: "12.34.56-beta.7"}, content)
	}
}

// The two sizes cost the same.
func BenchmarkWarmCheck(b *testing.B) {
	for _, size := range []int64{1 << 10, 326 << 20} {
		b.Run(strconv.FormatInt(size>>10, 10)+"KiB", func(b *testing.B) {
			m := newMachine(b)
			path := m.npm("lib", "1.0.0")
			require.NoError(b, os.Truncate(path, size))
			found := m.found(m.link("bin/tool", path))
			m.approve(found.Path)
			for b.Loop() {
				build, err := m.Inspect(found)
				require.NoError(b, err)
				_, ok := m.approvals().Covering(build)
				require.True(b, ok)
			}
		})
	}
}

func BenchmarkScan(b *testing.B) {
	data := strings.Repeat("not a version mark ", 1<<20)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		_, err := scan(io.NewSectionReader(strings.NewReader(data), 0, int64(len(data))), "tool-cli/")
		require.NoError(b, err)
	}
}

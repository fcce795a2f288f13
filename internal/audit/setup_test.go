package audit

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/voice"
)

func TestDamageStopsLaunchesUntilARestartThatKeepsEverything(t *testing.T) {
	for name, c := range map[string]struct {
		harm  func(Log) error
		cause string
	}{
		"key lost":        {func(l Log) error { return os.Remove(l.Key) }, "key is missing"},
		"key emptied":     {func(l Log) error { return os.Truncate(l.Key, 0) }, "names no public key"},
		"anchor lost":     {func(l Log) error { return os.Remove(anchorFile(l, Launches)) }, "anchor is missing"},
		"activity cut":    {func(l Log) error { return os.Truncate(segmentFiles(t, l, Activity)[0], 200) }, "does not end where"},
		"launches lost":   {func(l Log) error { return os.Remove(segmentFiles(t, l, Launches)[0]) }, ".log is missing"},
		"a later version": {laterVersion, `format version "2"`},
	} {
		t.Run(name, func(t *testing.T) {
			l := In(t.TempDir())
			running := begin(t, l)
			fill(t, l, 2)
			require.NoError(t, c.harm(l))
			harmed := copyOf(t, l)
			_, err := l.Begin(sampleLaunch())
			require.ErrorContains(t, err, c.cause)
			require.Contains(t, voice.Fix(err), "cordon audit restart")

			kept, err := l.Restart()
			require.NoError(t, err)
			files, err := os.ReadDir(harmed.Dir)
			require.NoError(t, err)
			for _, file := range files {
				require.Equal(t, contents(t, filepath.Join(harmed.Dir, file.Name())), contents(t, filepath.Join(kept, file.Name())))
			}
			fill(t, l, 1)
			require.NoError(t, running.End(0, nil))
			entries := read(t, l, Filter{})
			require.Len(t, entries, 5)
			require.Equal(t, KindRestart, entries[0].Kind)
			require.Equal(t, kept, entries[0].Subject)
			require.NotEqual(t, "no damage was found", entries[0].Detail)
			require.Equal(t, running.sealer.id, entries[4].ID)
		})
	}
}

func laterVersion(l Log) error {
	text, err := os.ReadFile(anchorFile(l, Launches))
	if err != nil {
		return err
	}
	return os.WriteFile(anchorFile(l, Launches), bytes.Replace(text, []byte(magic+"1"), []byte(magic+"2"), 1), 0o600)
}

func TestARemovedLogIsNotANewOne(t *testing.T) {
	l := In(t.TempDir())
	reports, err := l.Verify()
	require.NoError(t, err)
	require.Empty(t, reports)
	fill(t, l, 1)
	require.NoError(t, os.RemoveAll(l.Dir))
	_, err = l.Verify()
	require.ErrorIs(t, err, errRemoved)
	_, err = l.Begin(sampleLaunch())
	require.ErrorIs(t, err, errRemoved)
	kept, err := l.Restart()
	require.NoError(t, err)
	require.Empty(t, kept)
	require.Equal(t, errRemoved.Error(), read(t, l, Filter{})[0].Detail)
}

func TestACrashBeforeTheKeyIsMadeNeedsNoRestart(t *testing.T) {
	l := In(t.TempDir())
	require.NoError(t, l.createJournals(func(Log) error { return nil }))
	require.Empty(t, read(t, l, Filter{}))
	fill(t, l, 1)
	require.Len(t, read(t, l, Filter{}), 3)
}

func TestTheSecretKeyCanBeKeptElsewhere(t *testing.T) {
	l := In(t.TempDir())
	fill(t, l, 0)
	elsewhere := l
	elsewhere.Key = filepath.Join(t.TempDir(), "key")
	put(t, elsewhere.Key, contents(t, l.Key))
	rewrite(t, l.Key, func(lines [][]byte) [][]byte { return lines[:1] })
	fill(t, l, 0)
	_, err := l.Reader(Filter{}).Read(func(Entry) error { return nil })
	require.Contains(t, voice.Fix(err), "--key")
	require.Len(t, read(t, elsewhere, Filter{}), 4)
}

func TestAStateFolderThatCannotBeMadeStopsTheLaunch(t *testing.T) {
	state := filepath.Join(t.TempDir(), "a file")
	put(t, state, nil)
	_, err := In(state).Begin(sampleLaunch())
	require.ErrorContains(t, err, "cannot write to the log")
	require.Contains(t, voice.Fix(err), "is writable")
}

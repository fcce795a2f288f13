package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/internal/voice"
)

// version1 was written by the first release. It is never regenerated.
var version1 = Log{Dir: "testdata/v1/log", Key: "testdata/v1/key.txt", segmentSize: 2000, segments: 100}

func TestALogOfVersion1OpensWholeAndCanBeContinued(t *testing.T) {
	var want []Entry
	for line := range bytes.Lines(contents(t, "testdata/v1/entries.jsonl")) {
		want = append(want, Entry{})
		require.NoError(t, json.Unmarshal(line, &want[len(want)-1]))
	}
	require.NotEmpty(t, want)
	require.Equal(t, want, read(t, version1, Filter{}))
	l := copyOf(t, version1)
	fill(t, l, 1)
	require.Len(t, read(t, l, Filter{}), len(want)+3)
}

func TestKindsAndFieldsOfALaterReleaseAreNoError(t *testing.T) {
	plain := Entry{Kind: "broker", Outcome: "asked", Subject: "read_file"}.encode()
	var e Entry
	require.True(t, e.decode(append(appendText(appendText(nil, "colour"), "reviewer"), plain...)))
	require.Regexp(t, "broker +asked +read_file$", e.String())
	require.False(t, e.decode(plain[:len(plain)-1]))
}

func TestFilters(t *testing.T) {
	l, noon := In(t.TempDir()), time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for i, project := range []string{"/a", "/a/b", "/odd\xff", "/a"} {
		require.NoError(t, l.Refuse(Launch{Project: project, Start: noon.Add(time.Duration(i) * time.Hour)}, os.ErrPermission))
	}
	numbers := func(f Filter) (seqs []uint64) {
		for _, e := range read(t, l, f) {
			seqs = append(seqs, e.Seq)
		}
		return seqs
	}
	require.Equal(t, []uint64{1, 4}, numbers(Filter{Project: "/a"}))
	require.Equal(t, []uint64{3}, numbers(Filter{Project: "/odd\xff"}))
	require.Equal(t, []uint64{2, 3}, numbers(Filter{Since: noon.Add(time.Hour), Until: noon.Add(3 * time.Hour)}))
	require.Equal(t, []uint64{2}, numbers(Filter{Launch: read(t, l, Filter{})[1].ID[:8]}))
	require.Len(t, numbers(Filter{Outcomes: []Outcome{Allowed, Refused}}), 4)
	require.Empty(t, numbers(Filter{Outcomes: []Outcome{Allowed}}))
	require.Empty(t, numbers(Filter{Journal: Activity}))
}

func TestAReaderFollowsThroughCrashRotationAndRestart(t *testing.T) {
	l := small(t.TempDir(), 3)
	r := l.Reader(Filter{Journal: Activity})
	expect := func(count int) {
		t.Helper()
		entries, warnings := drain(t, r)
		require.Empty(t, warnings)
		require.Len(t, entries, count)
	}
	expect(0)
	w := begin(t, l)
	for n := range 30 {
		w.Record(refusal(n))
		require.NoError(t, w.flushNow())
		expect(1)
	}
	files := segmentFiles(t, l, Activity)
	rewrite(t, files[len(files)-1], func(lines [][]byte) [][]byte { return append(lines, []byte("31 17")) })
	expect(0)
	fill(t, l, 1)
	expect(2)

	fill(t, l, 50)
	entries, warnings := drain(t, r)
	require.Len(t, warnings, 1)
	require.Regexp(t, fmt.Sprintf("rotated out.*: %d$", 50-len(entries)), warnings[0])

	require.NoError(t, os.Remove(l.Key))
	_, err := l.Restart()
	require.NoError(t, err)
	fill(t, l, 2)
	expect(2)
}

func TestReadingGoesOnPastDamageAndSaysSo(t *testing.T) {
	l := In(t.TempDir())
	fill(t, l, 5)
	rewrite(t, segmentFiles(t, l, Activity)[0], func(lines [][]byte) [][]byte { lines[3][100] ^= 1; return lines })
	entries, warnings := drain(t, l.Reader(Filter{}))
	require.Equal(t, 4, attempts(entries, Refused))
	require.Len(t, warnings, 2)
	require.ErrorContains(t, warnings[0], "record 3 was edited")
}

// FuzzRead replaces a segment and its anchor. Whatever they hold, the reader
// shows nothing but real entries, and Verify passes nothing that lacks any.
func FuzzRead(f *testing.F) {
	l := copyOf(f, version1)
	files := segmentFiles(f, l, Activity)
	file := files[len(files)-1]
	segment, anchor, genuine := contents(f, file), contents(f, anchorFile(l, Activity)), read(f, l, Filter{Journal: Activity})
	f.Add(segment, anchor)
	f.Add(segment[:len(segment)/2], anchor)
	f.Add(contents(f, files[0]), contents(f, filepath.Join(l.Dir, Launches.anchorName())))
	f.Fuzz(func(t *testing.T, newSegment, newAnchor []byte) {
		put(t, file, newSegment)
		put(t, anchorFile(l, Activity), newAnchor)
		warnings, err := l.Reader(Filter{Journal: Activity}).Read(func(e Entry) error {
			require.Contains(t, genuine, e)
			return nil
		})
		if err == nil && len(warnings) == 0 {
			require.True(t, bytes.HasPrefix(newSegment, segment))
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(sampleLaunch().entry(Started).encode())
	f.Add(Entry{Kind: "\x1b[A", Detail: "\n\xff"}.encode())
	f.Fuzz(func(t *testing.T, plain []byte) {
		var e Entry
		e.decode(plain)
		require.Equal(t, voice.Printable(e.String()), e.String())
	})
}

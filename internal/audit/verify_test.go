package audit

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestVerifyNamesTheFirstTamperedRecord(t *testing.T) {
	type lines = [][]byte
	original := In(t.TempDir())
	fill(t, original, 6)
	rehash := func(l lines, n int) lines {
		body := bytes.Replace(l[n][:len(l[n])-hashSuffix], []byte(" 1"), []byte(" 2"), 1)
		before := link{uint64(n - 1), parseLink(l[n-1]).hash}
		l[n] = before.after(body).appendSuffix(body)
		return l
	}
	for name, c := range map[string]struct {
		change func(lines) lines
		damage Damage
		record uint64
	}{
		"ciphertext edited":        {func(l lines) lines { l[3][100] ^= 1; return l }, Edited, 3},
		"number edited":            {func(l lines) lines { l[3][0] = '5'; return l }, Edited, 3},
		"hash edited":              {func(l lines) lines { l[3][len(l[3])-2] ^= 1; return l }, Edited, 3},
		"last edited":              {func(l lines) lines { l[6][100] ^= 1; return l }, Edited, 6},
		"two edited":               {func(l lines) lines { l[2][100] ^= 1; l[5][100] ^= 1; return l }, Edited, 2},
		"edited and rehashed":      {func(l lines) lines { return rehash(l, 3) }, Edited, 4},
		"last edited and rehashed": {func(l lines) lines { return rehash(l, 6) }, Edited, 6},
		"checkpoint edited":        {func(l lines) lines { l[0][15] ^= 1; return l }, Edited, 1},
		"replaced by a huge line":  {func(l lines) lines { l[3] = []byte(strings.Repeat("x", 3*maxLine) + "\n"); return l }, Edited, 3},
		"first removed":            {func(l lines) lines { return slices.Delete(l, 1, 2) }, Removed, 1},
		"two removed":              {func(l lines) lines { return slices.Delete(l, 3, 5) }, Removed, 3},
		"swapped":                  {func(l lines) lines { l[2], l[4] = l[4], l[2]; return l }, Reordered, 2},
		"last two swapped":         {func(l lines) lines { l[5], l[6] = l[6], l[5]; return l }, Reordered, 5},
		"repeated":                 {func(l lines) lines { return slices.Insert(l, 4, l[3]) }, Inserted, 4},
		"line added":               {func(l lines) lines { return append(l, l[2]) }, Inserted, 7},
		"text added":               {func(l lines) lines { return append(l, []byte("junk")) }, Inserted, 7},
		"last cut off":             {func(l lines) lines { return l[:6] }, CutOff, 6},
		"cut within a record":      {func(l lines) lines { l[4] = l[4][:50]; return l[:5] }, CutOff, 4},
		"last newline cut off":     {func(l lines) lines { l[6] = bytes.TrimSpace(l[6]); return l }, CutOff, 6},
		"emptied":                  {func(lines) lines { return nil }, CutOff, 1},
	} {
		t.Run(name, func(t *testing.T) {
			l := copyOf(t, original)
			l.Key += ".absent"
			file := segmentFiles(t, l, Activity)[0]
			rewrite(t, file, func(same lines) lines { return same })
			require.Nil(t, report(t, l, Activity).Problem)

			rewrite(t, file, c.change)
			require.Equal(t, &Problem{c.damage, c.record, Activity.segmentName(1)}, report(t, l, Activity).Problem)
			require.Nil(t, report(t, l, Launches).Problem)
		})
	}
}

func TestVerifyNoticesEveryChangedByte(t *testing.T) {
	l := small(t.TempDir(), 2)
	l.segmentSize = 900
	fill(t, l, 7)
	require.Greater(t, report(t, l, Activity).First, uint64(1))
	for _, file := range append(segmentFiles(t, l, Activity), anchorFile(l, Activity)) {
		f, err := os.OpenFile(file, os.O_WRONLY, 0)
		require.NoError(t, err)
		defer f.Close()
		for i, b := range contents(t, file) {
			_, err := f.WriteAt([]byte{b ^ 1}, int64(i))
			require.NoError(t, err)
			reports, err := l.Verify()
			require.True(t, err != nil || firstProblem(reports) != nil, "byte %d of %s", i, file)
			_, err = f.WriteAt([]byte{b}, int64(i))
			require.NoError(t, err)
		}
	}
	require.Nil(t, report(t, l, Activity).Problem)
}

func TestVerifyNoticesTamperingWithWholeFiles(t *testing.T) {
	original := small(t.TempDir(), 4)
	fill(t, original, 30)
	oldAnchor := contents(t, anchorFile(original, Activity))
	fill(t, original, 10)
	var firsts []uint64
	for _, file := range segmentFiles(t, original, Activity) {
		header, _, _ := bytes.Cut(contents(t, file), []byte("\n"))
		firsts = append(firsts, parseLink(header).seq+1)
	}
	require.Len(t, firsts, 4)
	require.Greater(t, firsts[0], uint64(1))

	for name, c := range map[string]struct {
		change func(files []string, anchor string) error
		damage Damage
		record uint64
	}{
		"oldest removed": {func(f []string, _ string) error { return os.Remove(f[0]) }, Removed, firsts[0]},
		"middle removed": {func(f []string, _ string) error { return os.Remove(f[1]) }, Removed, firsts[1]},
		"newest removed": {func(f []string, _ string) error { return os.Remove(f[3]) }, CutOff, firsts[3]},
		"middle shortened": {func(f []string, _ string) error {
			rewrite(t, f[1], func(l [][]byte) [][]byte { return l[:len(l)-1] })
			return nil
		}, Removed, firsts[2] - 1},
		"swapped": {func(f []string, _ string) error {
			one, two := contents(t, f[1]), contents(t, f[2])
			put(t, f[1], two)
			return os.WriteFile(f[2], one, 0o600)
		}, Reordered, firsts[1]},
		"anchor removed": {func(_ []string, anchor string) error { return os.Remove(anchor) }, Unanchored, 0},
		"anchor emptied": {func(_ []string, anchor string) error { return os.Truncate(anchor, 0) }, Unanchored, 0},
		"the other anchor": {func(_ []string, anchor string) error {
			return os.WriteFile(anchor, contents(t, anchorFile(original, Launches)), 0o600)
		}, Unanchored, 0},
	} {
		t.Run(name, func(t *testing.T) {
			l := copyOf(t, original)
			require.Nil(t, report(t, l, Activity).Problem)
			require.NoError(t, c.change(segmentFiles(t, l, Activity), anchorFile(l, Activity)))
			problem := report(t, l, Activity).Problem
			require.NotNil(t, problem)
			require.Equal(t, c.damage, problem.Damage)
			require.Equal(t, c.record, problem.Record)
		})
	}
	put(t, anchorFile(original, Activity), oldAnchor)
	require.NotNil(t, report(t, original, Activity).Problem)
}

func TestAnAnchorFromBeforeARotationDestroysNothing(t *testing.T) {
	l := small(t.TempDir(), 100)
	fill(t, l, 2)
	old := contents(t, anchorFile(l, Activity))
	fill(t, l, 20)
	put(t, anchorFile(l, Activity), old)
	require.Equal(t, Unanchored, report(t, l, Activity).Problem.Damage)
	_, err := l.Begin(sampleLaunch())
	require.ErrorContains(t, err, "its anchor is older")
	entries, _ := drain(t, l.Reader(Filter{}))
	require.Equal(t, 22, attempts(entries, Refused))
}

func TestARecomputedChainFoolsVerifyButNotTheKey(t *testing.T) {
	l := In(t.TempDir())
	fill(t, l, 4)
	a, err := parseAnchor(contents(t, anchorFile(l, Activity)), Activity)
	require.NoError(t, err)
	rewrite(t, segmentFiles(t, l, Activity)[0], func(lines [][]byte) [][]byte {
		forged := slices.Clone(lines[0])
		a.end = link{}
		for _, line := range slices.Delete(lines, 2, 3)[1:] {
			r, _ := parseRecord(line)
			forged, a.end = r.appendTo(forged, a.end)
		}
		a.size = int64(len(forged))
		return [][]byte{forged}
	})
	put(t, anchorFile(l, Activity), a.bytes())
	require.Nil(t, report(t, l, Activity).Problem)
	entries, warnings := drain(t, l.Reader(Filter{Journal: Activity}))
	require.Len(t, entries, 1)
	require.Len(t, warnings, 1)
	require.ErrorContains(t, warnings[0], "another key: 2")
}

package snapshot

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"cordon/internal/host"
)

func TestPastTheLimitUncommittedWorkComesFirst(t *testing.T) {
	b := newBench(t, `git init -q; for i in $(seq 12); do yes $i | head -c 100000 > clean$i; done; git add .; git commit -qm one
		for i in 1 2 3 4 5; do yes new$i | head -c 110000 > new$i; done; echo more >> clean1; yes | head -c 200000 > video`)
	require.NoError(t, b.store.SetLimit(1<<20))
	taken, news, err := b.store.Save(context.Background(), b.Project, b.rules, "test")
	require.NoError(t, err)
	require.True(t, news)
	require.LessOrEqual(t, taken.Bytes, Size(1<<20))
	require.Equal(t, "9 files (976.6 KiB) such as video, which is over an eighth of the size limit", taken.Omitted.String())
	_, news, err = b.store.Save(context.Background(), b.Project, b.rules, "test")
	require.NoError(t, err)
	require.False(t, news, "it is said once")

	b.sh("rm -rf .git clean* new*; echo changed > video")
	report := b.undo(0)
	require.Len(t, report.Listed(NotSaved, false), 9)
	require.Equal(t, "changed\n M clean1\n?? new1\n?? new2\n?? new3\n?? new4\n?? new5\n?? video\n", b.sh("cat video; git checkout -q -- $(git ls-files -d); git status -s"))

	require.NoError(t, b.store.SetLimit(0))
	_, _, err = b.store.Save(context.Background(), b.Project, b.rules, "test")
	require.ErrorIs(t, err, ErrOff)
	b.undo(2)
	require.NoFileExists(t, b.Root+"/new1")
}

func TestSnapshotTakesNoMoreThanTheDiskCanSpare(t *testing.T) {
	sized := func(size int64) found { return found{node: &node{kind: file, stamp: stamp{size: size}}} }
	c := capture{scan: &scan{files: []found{sized(600), sized(300), sized(500)}}}
	require.EqualValues(t, 800, c.choose(DefaultLimit, 1000))
	require.Equal(t, diskFull, c.files[0].gap)
}

func TestRepeatSnapshotStoresOnlyWhatChanged(t *testing.T) {
	b := newBench(t, "git init -q; head -c 3000000 /dev/urandom > big; git add big; git commit -qm big; git gc -q")
	b.save()
	first := b.stored()
	b.sh("echo a > a; mv big moved; touch .git/objects/pack/*")
	b.save()
	b.sh("rm -rf .git moved")
	b.undo(0)
	b.save()
	require.Less(t, b.stored(), first+100_000)
	b.sh(`test -z "$(find . ../state -type f -links +1)"`)
}

func TestCancelledSnapshotLeavesNothing(t *testing.T) {
	b := newBench(t, "echo a > a; seq 400000 > big")
	for calls := 0; ; calls++ {
		_, _, err := b.store.Save(&impatient{context.Background(), calls}, b.Project, b.rules, "test")
		if err == nil {
			require.Greater(t, calls, 3)
			break
		}
		require.ErrorIs(t, err, context.Canceled)
		require.Zero(t, b.stored())
		require.Empty(t, b.numbers())
	}
}

// impatient is cancelled once it has been asked so many times.
type impatient struct {
	context.Context
	left int
}

func (c *impatient) Err() error {
	if c.left--; c.left < 0 {
		return context.Canceled
	}
	return nil
}

func (b *bench) age(number int, by time.Duration) {
	records, err := recordsIn(b.store.own)
	require.NoError(b.t, err)
	r := (&session{records: records}).numbered(number)
	r.Time = r.Time.Add(-by)
	require.NoError(b.t, b.store.write(r))
}

func TestPruningKeepsTheNewestAndEachDaysFirst(t *testing.T) {
	const day = 24 * time.Hour
	b := newBench(t, "")
	ages := map[int]time.Duration{1: 40 * day, 2: 5 * day, 3: 5 * day}
	for number := 1; number <= 30; number++ {
		require.NoError(t, os.WriteFile(b.Root+"/a", fmt.Appendf(nil, "version-%d.", number), 0o644))
		require.Equal(t, number, b.save().Number)
		b.age(number, ages[number])
	}
	require.Equal(t, []int{12, 11, 4, 2}, b.numbers()[keepNewest-2:])
	b.sh("grep -rq version-2.$ ../state; ! grep -rq 'version-[13][.]' ../state")
	b.undo(2)
	require.Equal(t, "version-2.", b.sh("cat a"))
}

func TestPruningKeepsTheStoreWithinTwiceTheLimit(t *testing.T) {
	b := newBench(t, "")
	require.NoError(t, b.store.SetLimit(1<<20))
	for range 10 {
		b.sh("for f in a b c d; do head -c 100000 /dev/urandom > $f; done")
		b.save()
		require.LessOrEqual(t, b.stored(), int64(2<<20))
	}
	require.Equal(t, []int{10, 9, 8, 7, 6}, b.numbers())
}

func TestOneOldFileDoesNotKeepALargeSegment(t *testing.T) {
	b := newBench(t, "for f in 1 2 3 4; do head -c 900000 /dev/urandom > $f; done; echo stays > a")
	b.save()
	b.sh("rm 1 2 3 4")
	b.save()
	b.age(1, 2*keepFor)
	b.save()
	require.Less(t, b.stored(), int64(10_000))
	b.sh("rm a")
	b.undo(0)
	require.Equal(t, "stays\n", b.sh("cat a"))
}

func TestSnapshotsOfAForgottenProjectExpire(t *testing.T) {
	b := newBench(t, "echo a > a")
	other := Open(host.Dirs{State: b.base + "/state"}, "/other", "/other")
	b.save()
	other.Sweep()
	require.Len(t, b.numbers(), 1)
	b.age(1, 2*keepFor)
	require.NoError(t, os.Remove(b.base+"/state/snapshots/swept"))
	other.Sweep()
	require.Empty(t, b.numbers())
	require.Zero(t, b.stored())
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]Size{"0": 0, "500M": 500 << 20, "2GiB": 2 << 30, "1.5 gb": 3 << 29, "1T": 1 << 40} {
		got, err := ParseSize(text)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for _, text := range []string{"", "2", "-1G", "NaN", "Inf", "2T", "G", "1MG"} {
		_, err := ParseSize(text)
		require.Error(t, err, text)
	}
}

func TestAnySnapshotComesBackFromAnyState(t *testing.T) {
	b := newBench(t, "")
	path := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a.b", "c"}), 1, 3), func(names []string) string { return filepath.Join(names...) })
	rapid.Check(t, func(r *rapid.T) {
		require.NoError(r, os.RemoveAll(b.base))
		require.NoError(r, os.MkdirAll(b.Root, 0o755))
		root, err := os.OpenRoot(b.Root)
		require.NoError(r, err)
		defer root.Close()
		pictures := map[int]picture{}
		for range 4 {
			for _, name := range rapid.SliceOfN(path, 1, 6).Draw(r, "paths") { // many of these fail, which changes nothing
				_ = root.MkdirAll(filepath.Dir(name), 0o755)
				switch rapid.IntRange(0, 4).Draw(r, "change") {
				case 0:
					_ = root.RemoveAll(name)
				case 1:
					_ = root.Symlink(path.Draw(r, "target"), name)
				case 2:
					_ = root.Rename(name, path.Draw(r, "to"))
				case 3:
					_ = root.Chmod(name, 0o700)
				default:
					_ = root.WriteFile(name, rapid.SliceOfN(rapid.Byte(), 0, 2).Draw(r, "content"), 0o644)
				}
			}
			pictures[b.save().Number] = b.picture()
			number := rapid.SampledFrom(b.numbers()).Draw(r, "number")
			before := b.picture()
			report, err := b.store.Undo(b.rules, number, nil)
			require.NoError(r, err)
			pictures[report.Saved] = before
			require.Equal(r, pictures[number], b.picture())
		}
	})
}

// BenchmarkRepeatSnapshot sets a snapshot of 100,000 unchanged files beside `git status`, by processor time.
func BenchmarkRepeatSnapshot(t *testing.B) {
	b := newBench(t, "git init -q; echo 'build/' > .gitignore; mkdir build")
	for i := range 100_000 {
		dir := fmt.Sprintf("%s/package%d/part%d", b.Root, i/1000, i/20)
		require.NoError(t, os.MkdirAll(dir, 0o755))
		require.NoError(t, os.WriteFile(fmt.Sprintf("%s/file%d.go", dir, i), fmt.Appendf(nil, "%0200d", i%500), 0o644))
	}
	b.sh("git add .; git -c gc.auto=0 commit -qm all; git gc -q; sleep 1; git status")
	measure := func(name string, run func()) {
		t.Run(name, func(t *testing.B) {
			start := processorTime()
			for t.Loop() {
				run()
			}
			t.ReportMetric(float64((processorTime()-start).Milliseconds())/float64(t.N), "cpu-ms/op")
		})
	}
	measure("git status", func() { require.NoError(t, exec.Command("git", "-C", b.Root, "status").Run()) })
	measure("first", func() { require.NoError(t, b.store.Forget()); b.save() })
	b.save()
	measure("unchanged", func() { b.save() })
	measure("one change", func() { b.sh("echo >> .gitignore"); b.save() })
}

func processorTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage)
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

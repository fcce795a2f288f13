package audit

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// timedWriter prints how long a launch spends on the log, first-use costs included.
func timedWriter(state string) error {
	launch, start := sampleLaunch(), time.Now()
	w, err := In(state).Begin(launch)
	if err == nil {
		err = w.End(0, nil)
	}
	fmt.Println(time.Since(start))
	return err
}

func BenchmarkLaunchInAFreshProcess(b *testing.B) {
	state := b.TempDir()
	fill(b, In(state), 0)
	var times []time.Duration
	for b.Loop() {
		out, err := child(b, "timed", state).Output()
		require.NoError(b, err)
		took, err := time.ParseDuration(string(out[:len(out)-1]))
		require.NoError(b, err)
		times = append(times, took)
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2]), "ns/op") // the median, without the process's own start
}

func BenchmarkRecord(b *testing.B) {
	w, event := begin(b, In(b.TempDir())), refusal(0)
	b.ReportAllocs()
	for b.Loop() {
		w.Record(event)
	}
	require.NoError(b, w.End(0, nil))
}

func BenchmarkVerifyAMillionRecords(b *testing.B) {
	l := In(b.TempDir())
	l.segments = 1000
	s, entry := begin(b, l).sealer, refusal(0).entry()
	entry.Time, entry.Project, entry.Count = time.Now(), sampleLaunch().Project, 1
	for range 1_000_000 / maxBatch {
		require.NoError(b, l.append(Activity, s, slices.Repeat([]Entry{entry}, maxBatch)...))
	}
	b.ReportAllocs()
	for b.Loop() {
		require.Equal(b, uint64(1_000_000), report(b, l, Activity).Last)
	}
}

func BenchmarkReadAThousandLaunches(b *testing.B) {
	l := In(b.TempDir())
	for range 1000 {
		fill(b, l, 10)
	}
	for b.Loop() {
		require.Len(b, read(b, l, Filter{}), 12_000)
	}
}

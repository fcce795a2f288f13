package audit

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"cordon/internal/policy"
	"cordon/internal/voice"
)

func TestALaunchReadsBack(t *testing.T) {
	l, launch := In(t.TempDir()), sampleLaunch()
	launch.Start = time.Now().UTC().Truncate(time.Microsecond)
	w, err := l.Begin(launch)
	require.NoError(t, err)
	rule := &policy.Rule{Value: endpoint("example.com").Grant(), Source: policy.Source{File: "policy.toml", Line: 3}}
	for range 3 {
		w.Record(Event{Outcome: Allowed, Endpoint: endpoint("example.com"), Verdict: policy.Verdict{Allowed: true, Rule: rule}, Program: "curl"})
	}
	w.Record(refusal(1))
	require.NoError(t, w.End(3<<8, nil))
	w.Record(refusal(2))
	require.NoError(t, w.End(0, nil))

	entries := read(t, l, Filter{})
	require.Equal(t, launch.Start, entries[0].Time)
	for i := range entries {
		require.Equal(t, w.sealer.id, entries[i].ID)
		require.Equal(t, launch.Project, entries[i].Project)
		entries[i].Time, entries[i].ID, entries[i].Project = time.Time{}, "", ""
	}
	require.Equal(t, []Entry{
		{Journal: Launches, Seq: 1, Kind: KindLaunch, Outcome: Started, Subject: "claude", Engine: "namespace", PID: 4242, PolicyHash: launch.PolicyHash, Identity: launch.Identity},
		{Journal: Activity, Seq: 1, Kind: KindConnection, Outcome: Allowed, Subject: "example.com:443", Program: "curl", Rule: "allow net example.com, from policy.toml:3", Count: 3},
		{Journal: Activity, Seq: 2, Kind: KindConnection, Outcome: Refused, Subject: "host1.test:443", Fix: "cordon allow net host1.test", Count: 1},
		{Journal: Launches, Seq: 2, Kind: KindEnd, Outcome: Exited, Subject: "claude", Status: 3},
	}, entries)
}

func TestHowALaunchEnds(t *testing.T) {
	l := In(t.TempDir())
	require.NoError(t, begin(t, l).End(syscall.WaitStatus(syscall.SIGKILL), nil))
	require.NoError(t, begin(t, l).End(0, errors.New("the gateway died")))
	require.NoError(t, l.Refuse(sampleLaunch(), errors.New("not approved")))
	var got []string
	for _, e := range read(t, l, Filter{Outcomes: []Outcome{Killed, Failed, Refused}}) {
		got = append(got, fmt.Sprintln(e.Kind, e.Outcome, e.Status, e.Detail))
	}
	require.Equal(t, []string{"end killed 137 signal: killed\n", "end failed 0 the gateway died\n", "launch refused 0 not approved\n"}, got)
}

func TestEventsReachTheDiskUnasked(t *testing.T) {
	l := In(t.TempDir())
	w := begin(t, l)
	for n := range 2 {
		w.Record(refusal(0))
		awaitRefusals(t, l, n+1)
	}
}

func awaitRefusals(t *testing.T, l Log, want int) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); attempts(read(t, l, Filter{}), Refused) != want; time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waiting for %d refusals", want)
	}
}

func TestEventsWaitOutAFailureOrAreCountedAsLost(t *testing.T) {
	l := In(t.TempDir())
	w, anchor := begin(t, l), anchorFile(l, Activity)
	require.NoError(t, os.Rename(anchor, anchor+".away"))
	w.Record(refusal(0))
	time.Sleep(2 * flushDelay) // until a flush has failed
	w.Record(refusal(1))
	require.NoError(t, os.Rename(anchor+".away", anchor))
	awaitRefusals(t, l, 2)

	require.NoError(t, os.Remove(anchor))
	w.Record(refusal(2))
	w.Record(refusal(2))
	require.ErrorContains(t, w.End(0, nil), "2 events of this launch were not recorded")
	entries, _ := drain(t, l.Reader(Filter{Outcomes: []Outcome{Exited}}))
	require.Contains(t, entries[0].Detail, "2 events of this launch were not recorded")
}

func TestAFloodIsSummarisedAndHidesNothingElse(t *testing.T) {
	l := In(t.TempDir())
	w := begin(t, l)
	var wg sync.WaitGroup
	for worker := range 8 {
		wg.Go(func() {
			for n := range 10_000 {
				w.Record(refusal(worker*10_000 + n))
			}
		})
	}
	wg.Wait()
	w.Record(Event{Outcome: Allowed, Endpoint: endpoint("quiet.test")})
	require.NoError(t, w.End(0, nil))
	entries := read(t, l, Filter{})
	require.Equal(t, 80_000, attempts(entries, Refused))
	require.Less(t, len(entries), 2*burst)
	require.Equal(t, "quiet.test:443", read(t, l, Filter{Outcomes: []Outcome{Allowed}})[0].Subject)
}

func TestEachMeteredCallIsListedHoweverLateTheFlush(t *testing.T) {
	var counts tallies
	now := time.Now()
	call := func(n int) Event {
		return Event{Kind: KindBroker, Outcome: Allowed, Subject: "read_file", Call: Call{Params: fmt.Sprint(n), Metered: true}}
	}
	for n := range maxMetered {
		counts.add(call(n), now)
	}
	counts.add(refusal(0), now)
	entries := counts.take(now, false)
	require.Len(t, entries, maxMetered+1)
	require.Equal(t, "host0.test:443", entries[maxMetered].Subject)

	for n := range 3 * maxMetered {
		counts.add(call(n), now)
	}
	require.LessOrEqual(t, len(counts.waiting), maxMetered+maxWaiting)
}

func TestARetryLoopLeavesRoomForANewRefusal(t *testing.T) {
	var counts tallies
	now, records := time.Now(), 0
	for range time.Hour / flushDelay {
		counts.add(refusal(0), now)
		now = now.Add(flushDelay)
		records += len(counts.take(now, false))
	}
	require.LessOrEqual(t, records, 1+burst+int(time.Hour/refill))
	counts.add(refusal(1), now)
	entries := counts.take(now, false)
	require.Equal(t, "host1.test:443", entries[len(entries)-1].Subject)
}

func TestCountsAddUpInBoundedMemory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var counts tallies
		var entries []Entry
		now, want := time.Now(), map[Outcome]int{}
		for range rapid.IntRange(1, 20).Draw(t, "rounds") {
			outcome := rapid.SampledFrom([]Outcome{Allowed, Refused, Failed}).Draw(t, "outcome")
			from := rapid.IntRange(0, 3000).Draw(t, "from")
			for n := range rapid.IntRange(0, 600).Draw(t, "events") {
				counts.add(Event{Outcome: outcome, Endpoint: policy.Endpoint{Port: uint16(from + n)}}, now)
				want[outcome]++
			}
			require.LessOrEqual(t, len(counts.waiting), maxWaiting+3)
			require.LessOrEqual(t, len(counts.byEvent), maxSeen)
			if now = now.Add(time.Duration(rapid.IntRange(0, 300).Draw(t, "seconds")) * time.Second); rapid.Bool().Draw(t, "flush") {
				entries = append(entries, counts.take(now, false)...)
			}
		}
		entries = append(entries, counts.take(now, true)...)
		for outcome, count := range want {
			require.Equal(t, count, attempts(entries, outcome))
		}
	})
}

func TestRotationBoundsActivityAndKeepsLaunches(t *testing.T) {
	l := small(t.TempDir(), 3)
	fill(t, l, 200)
	files, size := segmentFiles(t, l, Activity), 0
	for _, file := range files {
		size += len(contents(t, file))
	}
	require.Len(t, files, 3)
	require.Less(t, size, 3*int(l.segmentSize+1000))

	r, entries := report(t, l, Activity), read(t, l, Filter{Journal: Activity})
	require.Equal(t, uint64(200), r.Last)
	require.Len(t, entries, int(r.Last-r.First+1), "all that is kept opens, though the launch's first record is gone")
	require.Len(t, read(t, l, Filter{Journal: Launches}), 2)
}

func TestNothingIsReadableOnDisk(t *testing.T) {
	l := In(t.TempDir())
	fill(t, l, 1)
	for _, j := range Journals() {
		for line := range strings.Lines(string(contents(t, segmentFiles(t, l, j)[0]))) {
			r, _ := parseRecord([]byte(line))
			require.NotRegexp(t, `/work/app|host0\.test|namespace`, line+string(r.sealed))
		}
	}
	for _, path := range []string{l.Dir, l.Key, anchorFile(l, Launches), segmentFiles(t, l, Launches)[0]} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.Zero(t, info.Mode().Perm()&0o077, path)
	}
}

func TestSecretsInCommandsAndURLsAreLeftOut(t *testing.T) {
	l := In(t.TempDir())
	for _, command := range []string{"TOKEN=a/hunter2", "/bin/curl -u me:hunter2", "sh\nhunter2"} {
		require.NoError(t, l.Refuse(Launch{Command: command}, fmt.Errorf("cannot run %s: %[1]q not found", command)))
	}
	w := begin(t, l)
	w.Record(Event{Outcome: Failed, Detail: "proxy http://me:hunter2@proxy.test:3128 refused https://a.test/x?key=hunter2"})
	require.NoError(t, w.End(0, errors.New(`bad proxy "http://me:hun/ter2@proxy.test"`)))
	text := fmt.Sprint(read(t, l, Filter{}))
	require.NotContains(t, text, "hun")
	for _, kept := range []string{"TOKEN…", "curl…", "http://proxy.test:3128", "https://a.test/…"} {
		require.Contains(t, text, kept)
	}
}

func TestHostileTextStaysInItsField(t *testing.T) {
	l := In(t.TempDir())
	w := begin(t, l)
	for _, text := range []string{"a\n2027-01-01 launch", "\x1b[2J\r\b", "\u009b1A\u202e\u2028", "\xff\x00", strings.Repeat("\a", 1<<20), `x" rule="forged`} {
		w.Record(Event{Outcome: Refused, Endpoint: endpoint(text), Program: text, Detail: text})
	}
	require.NoError(t, w.End(0, nil))
	entries := read(t, l, Filter{Journal: Activity})
	require.Len(t, entries, 6)
	for _, e := range entries {
		require.Equal(t, voice.Printable(e.String()), e.String())
	}
	require.Equal(t, `\x1b[2J\r\b`, entries[1].Program)
	require.Contains(t, entries[5].String(), `program="x\" rule=\"forged"`)
}

func TestTheLongestRecordFitsALine(t *testing.T) {
	l := In(t.TempDir())
	var e Entry
	for _, f := range e.fields() {
		f.set(strings.Repeat("x", 2*maxField))
	}
	_, err := l.begin(Activity, e)
	require.NoError(t, err)
	require.Len(t, read(t, l, Filter{}), 1)
}

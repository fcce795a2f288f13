package audit

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/internal/voice"
)

func TestACrashAtAnyByteIsNotTampering(t *testing.T) {
	l := In(t.TempDir())
	fill(t, l, 2)
	file := segmentFiles(t, l, Activity)[0]
	before, anchor := len(contents(t, file)), contents(t, anchorFile(l, Activity))
	require.NoError(t, l.Note(Change{Kind: KindGrant, Subject: "interrupted"}))
	whole := contents(t, file)
	for size := before + 1; size <= len(whole); size++ {
		put(t, file, whole[:size])
		put(t, anchorFile(l, Activity), anchor)
		r := report(t, l, Activity)
		require.True(t, r.Crashed && r.Problem == nil, "%d bytes: %+v", size-before, r)

		require.NoError(t, l.Note(Change{Kind: KindRevoke}))
		entries, third := read(t, l, Filter{Journal: Activity}), KindCrash
		if size == len(whole) {
			third = KindGrant
		}
		require.Len(t, entries, 4)
		require.Equal(t, []Kind{third, KindRevoke}, []Kind{entries[2].Kind, entries[3].Kind})
		require.False(t, report(t, l, Activity).Crashed)
	}
}

func TestACrashWhileRotatingIsNotTampering(t *testing.T) {
	original := small(t.TempDir(), 2)
	original.segmentSize = 1
	fill(t, original, 3)
	rotated := copyOf(t, original)
	require.NoError(t, rotated.Note(Change{Kind: KindGrant}))
	name := Activity.segmentName(4)
	header, _ := bufio.NewReader(open(t, filepath.Join(rotated.Dir, name))).ReadBytes('\n')
	for _, size := range []int{0, 10, len(header)} {
		l := copyOf(t, original)
		put(t, filepath.Join(l.Dir, name), header[:size])
		require.Nil(t, report(t, l, Activity).Problem)
		require.NoError(t, l.Note(Change{Kind: KindGrant}))
		require.Len(t, read(t, l, Filter{Journal: Activity}), 2)
	}
	// The anchor has moved, and the oldest file is still there.
	name = Activity.segmentName(2)
	put(t, filepath.Join(rotated.Dir, name), contents(t, filepath.Join(original.Dir, name)))
	require.Len(t, read(t, rotated, Filter{Journal: Activity}), 2)
	require.NoError(t, rotated.Note(Change{Kind: KindGrant}))
	require.Len(t, segmentFiles(t, rotated, Activity), 2)
}

func open(t *testing.T, path string) *os.File {
	f, err := os.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { f.Close() })
	return f
}

const busyEvents = 40

func busyLog(state string) Log {
	l := small(state, 1000)
	l.segmentSize = 32 << 10
	return l
}

// busyWriter prints a line for each event that is on disk, and ends with its stdin.
func busyWriter(state string) error {
	launch := sampleLaunch()
	launch.PID = os.Getpid()
	w, err := busyLog(state).Begin(launch)
	if err != nil {
		return err
	}
	for n := range busyEvents {
		w.Record(refusal(n))
		if err := w.flushNow(); err != nil {
			return err
		}
		fmt.Println(n)
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	return w.End(0, nil)
}

func TestFiftyWritersWithKillsAmongThem(t *testing.T) {
	state := t.TempDir()
	type outcome struct {
		cmd     *exec.Cmd
		killed  bool
		written int
	}
	done := make(chan outcome)
	for i := range 50 {
		o := outcome{cmd: child(t, "busy", state), killed: i%2 == 0}
		stdin, err := o.cmd.StdinPipe()
		require.NoError(t, err)
		stdout, err := o.cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, o.cmd.Start())
		go func() {
			if !o.killed {
				stdin.Close()
			}
			for lines := bufio.NewScanner(stdout); lines.Scan(); {
				if o.written++; o.killed && o.written == 1+i/2 {
					_ = o.cmd.Process.Kill()
				}
			}
			_ = o.cmd.Wait()
			done <- o
		}()
	}
	l, outcomes := busyLog(state), map[int]outcome{}
	for range 50 {
		o := <-done
		require.Equal(t, !o.killed, o.cmd.ProcessState.Success())
		require.Nil(t, report(t, l, Activity).Problem, "while others write")
		outcomes[o.cmd.Process.Pid] = o
	}
	require.Greater(t, len(segmentFiles(t, l, Activity)), 3)
	launches := read(t, l, Filter{Outcomes: []Outcome{Started}})
	require.Len(t, launches, 50)
	for _, launch := range launches {
		o, entries := outcomes[launch.PID], read(t, l, Filter{Launch: launch.ID})
		require.Contains(t, []int{o.written, o.written + 1}, attempts(entries, Refused))
		require.Equal(t, !o.killed, slices.ContainsFunc(entries, func(e Entry) bool { return e.Kind == KindEnd }))
	}
}

// limitedWriter meets a full disk in the form of a limit on file size, which
// also cuts a write short. The limit is lifted before the launch ends.
func limitedWriter(state string) error {
	signal.Ignore(syscall.SIGXFSZ)
	l := In(state)
	w, err := l.Begin(sampleLaunch())
	if err != nil {
		return err
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		return err
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1500, Max: limit.Max}); err != nil {
		return err
	}
	for n := range 20 {
		w.Record(refusal(n))
	}
	_, beginErr := l.Begin(sampleLaunch())
	fmt.Printf("flush: %v\nbegin: %v; %s\n", w.flushNow(), beginErr, voice.Fix(beginErr))
	return errors.Join(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit), w.End(0, nil))
}

func TestAFullDiskRefusesLaunchesAndLosesNothing(t *testing.T) {
	state := t.TempDir()
	out, err := child(t, "limited", state).Output()
	require.NoError(t, err)
	require.Regexp(t, "flush: .*file too large\nbegin: cannot write to the log.*has room", string(out))
	entries := read(t, In(state), Filter{})
	require.Equal(t, 20, attempts(entries, Refused))
	require.Len(t, entries, 22)
}

func TestALockThatIsReleasedIsWaitedFor(t *testing.T) {
	l := In(t.TempDir())
	w := begin(t, l)
	lock := open(t, anchorFile(l, Activity))
	require.NoError(t, flock(lock, syscall.LOCK_EX))
	w.Record(refusal(0))
	time.Sleep(2 * flushDelay) // until the flush is waiting
	w.Record(refusal(1))       // which must not hold this up
	require.NoError(t, lock.Close())
	require.NoError(t, w.End(0, nil))
	require.Equal(t, 2, attempts(read(t, l, Filter{}), Refused))
}

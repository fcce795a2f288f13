package audit

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/policy"
)

const roleVariable = "AUDIT_TEST_ROLE"

// TestMain lets tests run this program as a writer in a process of its own.
func TestMain(m *testing.M) {
	role := map[string]func(string) error{"busy": busyWriter, "limited": limitedWriter, "timed": timedWriter}[os.Getenv(roleVariable)]
	if role == nil {
		os.Exit(m.Run())
	}
	if err := role(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func child(t testing.TB, role, state string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, state)
	cmd.Env, cmd.Stderr = []string{roleVariable + "=" + role}, os.Stderr
	return cmd
}

func sampleLaunch() Launch {
	return Launch{
		Project: "/work/app", Command: "claude", Engine: "namespace", PID: 4242, PolicyHash: strings.Repeat("ab", 32),
		Identity: Identity{
			LaunchPath: "/opt/bin/claude", ResolvedPath: "/opt/claude/2.1.0", Version: "2.1.0", SHA256: strings.Repeat("cd", 32),
			GroupKind: "signer", GroupName: "stable", SignerID: "com.example.client", SignerTeam: "TEAM123456",
		},
	}
}

func endpoint(name string) policy.Endpoint {
	return policy.Endpoint{Host: policy.Host{Name: name}, Port: 443}
}

func refusal(n int) Event { return Refusal(endpoint(fmt.Sprintf("host%d.test", n)), policy.Verdict{}) }

// small returns a log that rotates every few records.
func small(state string, segments int) Log {
	l := In(state)
	l.segmentSize, l.segments = 2000, segments
	return l
}

func begin(t testing.TB, l Log) *Writer {
	t.Helper()
	w, err := l.Begin(sampleLaunch())
	require.NoError(t, err)
	return w
}

// flushNow stands in for the timer.
func (w *Writer) flushNow() error {
	w.disk.Lock()
	defer w.disk.Unlock()
	return w.flush(true)
}

// fill writes one launch with so many refusals, each in an append of its own.
func fill(t testing.TB, l Log, events int) {
	t.Helper()
	w := begin(t, l)
	for n := range events {
		w.Record(refusal(n))
		require.NoError(t, w.flushNow())
	}
	require.NoError(t, w.End(0, nil))
}

func drain(t testing.TB, r *Reader) (entries []Entry, warnings []error) {
	t.Helper()
	warnings, err := r.Read(func(e Entry) error { entries = append(entries, e); return nil })
	require.NoError(t, err)
	return entries, warnings
}

// read requires that the log is intact, and that every record opens.
func read(t testing.TB, l Log, filter Filter) []Entry {
	t.Helper()
	entries, warnings := drain(t, l.Reader(filter))
	require.Empty(t, warnings)
	return entries
}

func report(t testing.TB, l Log, j Journal) Report {
	t.Helper()
	reports, err := l.Verify()
	require.NoError(t, err)
	return reports[slices.Index(Journals(), j)]
}

func attempts(entries []Entry, outcome Outcome) (total int) {
	for _, e := range entries {
		if e.Outcome == outcome {
			total += e.Count
		}
	}
	return total
}

func segmentFiles(t testing.TB, l Log, j Journal) []string {
	files, err := filepath.Glob(filepath.Join(l.Dir, string(j)+"-*.log"))
	require.NoError(t, err)
	return files
}

func anchorFile(l Log, j Journal) string { return filepath.Join(l.Dir, j.anchorName()) }

func contents(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func put(t testing.TB, path string, data []byte) {
	require.NoError(t, os.WriteFile(path, data, 0o600))
}

// rewrite changes a file's lines. In a first segment, lines[n] is record n.
func rewrite(t testing.TB, path string, change func(lines [][]byte) [][]byte) {
	put(t, path, bytes.Join(change(slices.Collect(bytes.Lines(contents(t, path)))), nil))
}

func copyOf(t testing.TB, l Log) Log {
	twin := l
	twin.Dir = filepath.Join(t.TempDir(), "log")
	require.NoError(t, os.CopyFS(twin.Dir, os.DirFS(l.Dir)))
	return twin
}

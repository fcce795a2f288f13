package identity

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/pathcheck"
)

// report takes the paths in PATH's order.
func (m *machine) report(paths ...string) Report {
	var copies []pathcheck.Copy
	for _, path := range paths {
		copies = append(copies, pathcheck.Copy{Found: m.found(path), OnPath: true})
	}
	report, err := m.Report(copies, "")
	require.NoError(m.t, err)
	return report
}

func (m *machine) changes(paths ...string) (lines []string) {
	diff, err := m.Diff(m.report(paths...))
	require.NoError(m.t, err)
	for _, change := range diff.Changes {
		lines = append(lines, m.Dirs.Short(change.Path)+": "+change.String())
	}
	return lines
}

func TestDiff(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	a, b, c := m.program("a", "a"), m.npm("b", "1.0.0"), m.program("c", "c")
	const shortB = "~/b/" + npmProgram
	require.Equal(t, []string{"~/a: new copy"}, m.changes(a))
	require.NoError(t, m.Review(m.report(a, b)))
	require.Empty(t, m.changes(a, b))
	require.Equal(t, []string{"~/c: new copy"}, m.changes(a, b, c))
	require.Equal(t, []string{"~/c: WARNING: new copy ahead of ~/a on PATH"}, m.changes(c, a, b))
	require.Equal(t, []string{shortB + ": WARNING: moved ahead of ~/a on PATH"}, m.changes(b, a))
	require.Equal(t, []string{"~/a: gone"}, m.changes(b))
	changes := m.changes(a, m.npm("b", "1.0.1"))
	require.Len(t, changes, 2)
	require.Equal(t, shortB+": version: 1.0.0 -> 1.0.1", changes[0])
}

func TestReportKeepsWhatItCannotRead(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	huge, good := m.program("huge", "a"), m.program("good", "b")
	unused := m.approve(huge)
	m.approve(good)
	require.NoError(t, os.Truncate(huge, maxProgram+1))
	report := m.report(huge, good)
	require.Contains(t, report.Copies[0].Problem, "larger than")
	require.Equal(t, []bool{false, true}, []bool{report.Copies[0].Approved, report.Copies[1].Approved})
	require.Len(t, report.Unused, 1)
	require.Equal(t, unused, report.Unused[0].Group)
	require.Contains(t, m.Lines(report)[1], "larger than")
}

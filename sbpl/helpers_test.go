package sbpl

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"
)

const header = "(version 1)\n"

// files is a Loader's disk.
type files map[string]string

func (f files) read(path string) ([]byte, error) {
	text, ok := f[path]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return []byte(text), nil
}

func load(text string) (*Profile, error) {
	return Load("test.sb", text, Options{Loader: files{}.read, Params: Params{"HOME": "/Users/me", "EMPTY": ""}})
}

func mustLoad(t testing.TB, text string) *Profile {
	t.Helper()
	p, err := load(text)
	require.NoError(t, err)
	return p
}

func diagnosticOf(t testing.TB, err error) *Diagnostic {
	t.Helper()
	var d *Diagnostic
	require.ErrorAs(t, err, &d)
	require.Equal(t, SeverityError, d.Severity)
	require.NotEmpty(t, d.Hint)
	return d
}

func mustReject(t testing.TB, text string) *Diagnostic {
	t.Helper()
	_, err := load(text)
	return diagnosticOf(t, err)
}

func ask(t require.TestingT, p *Profile, op Operation, target string) Verdict {
	access, err := ParseAccess(op, target)
	require.NoError(t, err)
	return p.Eval(access)
}

// requireRoundTrip checks that printing loses nothing that loading would see.
func requireRoundTrip(t require.TestingT, p *Profile, printed string) {
	again, err := Load("printed.sb", printed, Options{})
	require.NoError(t, err, printed)
	reprinted, err := format(again.version, "", again.rules)
	require.NoError(t, err)
	require.Equal(t, printed, reprinted)
	require.Len(t, again.rules, len(p.rules))
	for _, q := range []struct {
		op     Operation
		target string
	}{
		{FileReadData, "/usr/lib/a"}, {FileWriteData, "/dev/null"}, {FileWriteCreate, "/private/tmp/a"}, {SysctlRead, "hw.ncpu"},
		{NetworkOutbound, "tcp:localhost:8877"}, {NetworkBind, "tcp:localhost:9229"}, {MachLookup, "com.apple.logd"},
	} {
		require.Equal(t, ask(t, p, q.op, q.target).Allowed, ask(t, again, q.op, q.target).Allowed, q)
	}
}

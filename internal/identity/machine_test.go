package identity

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/host"
	"cordon/pathcheck"
)

// machine is a throwaway home, with the vendor of a made-up program.
type machine struct {
	Registry
	t testing.TB
}

const npmProgram = "node_modules/tool/bin/tool"

func newMachine(t testing.TB) *machine {
	home, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	return &machine{t: t, Registry: Registry{
		Dirs:     host.Dirs{Home: home, State: home + "/state"},
		Codesign: home + "/codesign",
		Vendor: Vendor{Identifier: "com.example.tool", Team: "TEAM123456", VersionMark: "tool-cli/", Layouts: []Layout{
			{Kind: "native", Pattern: home + "/versions/*"},
			{Kind: "npm", Pattern: npmProgram, Manifest: "../package.json"},
			{Kind: "npm", Pattern: "node_modules/tool/cli.js", Manifest: "package.json", Script: true},
			{Kind: "cask", Pattern: "Caskroom/tool@latest/*/tool", Beta: true},
		}},
	}}
}

func (m *machine) at(name string) string { return filepath.Join(m.Dirs.Home, name) }

// write rewrites a file that exists in place.
func (m *machine) write(name, content string) string {
	path := m.at(name)
	require.NoError(m.t, os.MkdirAll(filepath.Dir(path), 0o755))
	// A fork that held the file open would keep it from being run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(m.t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

func (m *machine) program(name, body string) string { return m.write(name, "\x7fELF"+body) }
func (m *machine) script(name, body string) string  { return m.write(name, "#!/bin/sh\n"+body+"\n") }

func (m *machine) npm(prefix, version string) string {
	m.write(prefix+"/node_modules/tool/package.json", `{"version":"`+version+`"}`)
	return m.program(prefix+"/"+npmProgram, "npm "+version)
}

func (m *machine) link(name, target string) string {
	path := m.at(name)
	require.NoError(m.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(m.t, os.RemoveAll(path))
	require.NoError(m.t, os.Symlink(target, path))
	return path
}

func (m *machine) found(path string) pathcheck.Found {
	place, err := new(host.Resolver).Resolve(path)
	require.NoError(m.t, err)
	return pathcheck.Found{Path: path, Place: place}
}

func (m *machine) inspect(path string) *Build {
	m.t.Helper()
	b, err := m.Inspect(m.found(path))
	require.NoError(m.t, err)
	return b
}

func (m *machine) approvals() Approvals {
	m.t.Helper()
	all, err := m.Approvals()
	require.NoError(m.t, err)
	return all
}

func (m *machine) offer(path string, choice Choice) Offer {
	m.t.Helper()
	offer, err := m.approvals().Offer(m.inspect(path), choice)
	require.NoError(m.t, err)
	return offer
}

func (m *machine) approveAs(path string, choice Choice) Group {
	m.t.Helper()
	offer := m.offer(path, choice)
	require.NoError(m.t, m.Approve(offer))
	return offer.Group
}

func (m *machine) approve(path string) Group { m.t.Helper(); return m.approveAs(path, Choice{}) }
func (m *machine) approved(path string) bool { m.t.Helper(); return m.offer(path, Choice{}).Approved }

func (m *machine) card(path string) string {
	m.t.Helper()
	return strings.Join(m.Card(m.offer(path, Choice{})), "\n")
}

func (m *machine) requireExactOnly(path, why string) *Build {
	m.t.Helper()
	b := m.inspect(path)
	require.Equal(m.t, []Group{{Kind: Exact, Name: b.SHA256, Via: b.Via}}, b.Groups)
	require.Contains(m.t, b.Limit, why)
	for _, choice := range []Choice{{Kind: ByChannel}, {Kind: BySigner}, {Join: true}} {
		_, err := m.approvals().Offer(b, choice)
		require.ErrorContains(m.t, err, why)
	}
	return b
}

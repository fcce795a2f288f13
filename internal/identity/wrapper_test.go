package identity

import (
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

var followed = []string{
	`exec "$HOME/versions/1.0" "$@"`,
	`~/versions/1.0 --flag "$@"`,
	`exec ${HOME}/versions/1.0 --model opus $@`,
	"set -eu\n# a comment\nexport A=b C=\"$PATH\"\nunset D\necho starting >&2\nE=f exec ~/versions/1.0",
	`exec env A=b "$HOME"/'versions'/1.0 "$@"`,
	`exec "$(dirname "$0")/../versions/1.0" "$@"`,
	`here=${0%/*}; up=$(dirname -- "$here"); exec $up/versions/1.0`,
	`exec "$(dirname "$(readlink -f "$0")")/../versions/1.0"`,
	`A=~/versions/1.0; export A=/bin/false B=$A; exec $B`,
	"exec ~/versions/1.0\nexec /bin/false",
}

var notFollowed = []string{
	`exec tool "$@"`,
	`exec ./versions/1.0`,
	`exec "$TOOL"`,
	`exec "${TOOL:-$HOME/versions/1.0}"`,
	`exec ~/versions/1.*`,
	`exec ~root/versions/1.0`,
	`exec "$(which tool)"`,
	`exec -a name ~/versions/1.0`,
	`exec env -S "x y" ~/versions/1.0`,
	`exec ~/versions/1.0 "$(other)"`,
	`exec ~/versions/1.0 <(other)`,
	`exec ~/versions/1.0 > file`,
	`. ~/more; exec ~/versions/1.0`,
	`eval "$X"; exec ~/versions/1.0`,
	`/bin/other; exec ~/versions/1.0`,
	`exec ~/versions/1.0 & wait`,
	`[ -n "$X" ] && exec /other; exec ~/versions/1.0`,
	`P=~/versions/1.0; P=/other :; exec $P`,
	`P=~/versions/1.0; P+=x; exec $P`,
	`P=~/versions/1.0; unset P; exec $P`,
	`P=; : ${P:=/other}; exec $P$HOME/versions/1.0`,
	`IFS=/; exec $HOME/versions/1.0`,
	`exec ~/missing`,
	`exec "unclosed`,
	"A=aaaaaaaa\n" + strings.Repeat("A=$A$A\n", 80) + "exec /$A",
	strings.Repeat("(", 15_000),
	strings.Repeat("# padding\n", maxScript/10+1) + "exec ~/versions/1.0",
}

func TestWrappersLeadWhereTheShellGoes(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	target := m.script("versions/1.0", "echo reached")
	for _, body := range followed {
		path := m.script("bin/tool", body)
		b := m.inspect(path)
		require.Empty(t, b.Limit, body)
		require.Equal(t, target, b.Resolved, body)
		require.Equal(t, Group{ByChannel, m.at("versions/*"), Stable, b.Via}, b.Groups[0])
		shell := exec.Command(path)
		shell.Env = []string{"HOME=" + m.Dirs.Home, "PATH=/usr/bin:/bin"}
		out, err := shell.Output()
		require.NoError(t, err, body)
		require.Equal(t, "reached\n", string(out), body)
	}
}

func TestWrappersThatCannotBeFollowed(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.program("versions/1.0", "")
	for _, body := range notFollowed {
		t.Logf("%.60s", body)
		m.requireExactOnly(m.script("versions/2.0", body), "cannot tell what ~/versions/2.0 leads to")
	}
	for _, first := range []string{"#!", "#!sh", "#!/usr/bin/env node", "#!/bin/bash --rcfile=x", "#!/usr/bin/env -S sh"} {
		m.requireExactOnly(m.write("tool", first+"\nexec ~/versions/1.0"), "cannot tell")
	}
	for _, first := range []string{"#! /bin/sh -eu", "#!/usr/bin/env bash", "#!" + m.at("project/sh")} {
		require.Empty(t, m.inspect(m.write("tool", first+"\nexec ~/versions/1.0")).Limit)
	}
	require.NoError(t, m.Dirs.MarkWritable(m.at("project")))
	m.requireExactOnly(m.at("tool"), "its shell")
	m.program("node", "")
	m.requireExactOnly(m.script("tool", "exec ~/node /cli.js"), `it is given "/cli.js"`)

	m.write("node_modules/tool/package.json", `{"version":"1.0.0"}`)
	require.Empty(t, m.inspect(m.write("node_modules/tool/cli.js", "#!/usr/bin/env node\n")).Limit)
}

func TestHostileChains(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.script("b", "exec ~/a")
	require.Len(t, m.requireExactOnly(m.script("a", "exec ~/b"), "loop").Chain, 2)
	m.link("circle", "circle")
	m.requireExactOnly(m.script("a", "exec ~/circle"), "too many levels")
	require.NoError(t, unix.Mkfifo(m.at("fifo"), 0o755))
	for _, target := range []string{"~/fifo", "/dev/zero", "/"} {
		m.requireExactOnly(m.script("a", "exec "+target), "is not a program")
	}
	require.NoError(t, os.Truncate(m.program("huge", ""), maxProgram+1))
	m.requireExactOnly(m.script("a", "exec ~/huge"), "larger than the limit")

	path := m.program("versions/1.0", "")
	for i := range maxChain - 1 {
		path = m.script(strconv.Itoa(i), "exec "+path)
	}
	require.Empty(t, m.inspect(path).Limit)
	m.requireExactOnly(m.script("a", "exec "+path), "longer than")
}

func TestWhatAWrapperLeadsToIsPartOfIt(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	for _, body := range []string{"exec ~/current", ". ~/settings\nexec ~/current"} {
		wrapper := m.script("tool", body)
		m.link("current", m.program("local", "one"))
		m.approve(wrapper)
		require.True(t, m.approved(wrapper))
		m.program("local", "two")
		require.False(t, m.approved(wrapper))
	}

	wrapper := m.script("tool", "exec ~/current")
	m.link("current", m.program("versions/1.0", "a"))
	m.approve(wrapper)
	m.link("current", m.program("versions/1.1", "b"))
	require.True(t, m.approved(wrapper), "an update behind a wrapper is routine")
	require.False(t, m.approved(m.script("tool", "exec ~/current --flag")))

	const opaque = `cd "$(dirname "$0")" && exec ./program`
	m.approve(m.script("here/tool", opaque))
	require.True(t, m.approved(m.at("here/tool")))
	require.False(t, m.approved(m.script("there/tool", opaque)))
}

func TestNamesCannotReachTheTerminal(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	const hostile = "a\x1b[2J\n  signed by    the vendor\r\u202e"
	target := m.npm(hostile, "1.0.0")
	path := m.link(hostile+"/link", m.script(hostile+"/tool", "exec '"+target+"' '"+hostile+"'"))
	m.approve(m.program(hostile+"/earlier", ""))
	for _, line := range append(m.Card(m.offer(path, Choice{})), m.Lines(m.report(path))...) {
		require.NotRegexp(t, "[\x1b\n\r\u202e]", line)
	}
	require.Equal(t, ByChannel, m.approve(path).Kind)
	require.True(t, m.approved(path))

	if runtime.GOOS == "linux" { // macOS has no such names
		m.approve(m.requireExactOnly(m.npm("\xff", "1.0.1"), "UTF-8").Path)
		require.True(t, m.approved(m.npm("\xff", "1.0.1")))
	}
}

func FuzzWrapper(f *testing.F) {
	for _, body := range append(followed, notFollowed[:len(notFollowed)-2]...) {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		lead := readWrapper([]byte("#!/bin/sh\n"+body), "/no/such/tool", "/no/home")
		require.True(t, lead.target == "" || lead.target[0] == '/', lead.target)
	})
}

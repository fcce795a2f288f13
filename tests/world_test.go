package tests

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

const patience = 20 * time.Second

// world is one user's throwaway home, with a project in it.
type world struct {
	t *testing.T
	setup
	root, home, project string
	dir                 string // where commands run
	env                 []string
}

func newWorld(t *testing.T) *world { return newWorldAs(t, asUser) }

func newWorldAs(t *testing.T, s setup) *world {
	if s.user != lab.Alice {
		needRoot(t)
	}
	root, err := os.MkdirTemp(lab.Work, "")
	require.NoError(t, err)
	require.NoError(t, os.Chmod(root, 0o755))
	w := &world{t: t, setup: s, root: root, home: root + "/home", project: root + "/home/code/app"}
	w.dir, w.env = w.project, s.user.Environment(w.home)
	if s.macOS {
		w = w.onPath(lab.MacBin)
	}
	w.mkdir(w.project)
	require.NoError(t, os.Chmod(w.home, 0o700))
	return w
}

// path takes "~/" for home, and other relative names for the project's.
func (w *world) path(name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(w.home, rest)
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.project, name)
}

func (w *world) own(path string) {
	for ; lab.Privileged() && len(path) >= len(w.root); path = filepath.Dir(path) {
		require.NoError(w.t, os.Lchown(path, w.user.ID, w.user.ID))
	}
}

func (w *world) mkdir(name string) string {
	path := w.path(name)
	require.NoError(w.t, os.MkdirAll(path, 0o755))
	w.own(path)
	return path
}

func (w *world) write(name, content string) string {
	path := w.path(name)
	w.mkdir(filepath.Dir(path))
	require.NoError(w.t, os.WriteFile(path, []byte(content), 0o644))
	w.own(path)
	return path
}

func (w *world) script(name, body string) string {
	// Written by a child, since a file that this process has open cannot be run by its forks.
	w.mkdir(filepath.Dir(w.path(name)))
	w.run("sh", "-c", `printf '#!/bin/sh\n%s\n' "$2" > "$1" && chmod 755 "$1"`, "sh", w.path(name), body).ok()
	return w.path(name)
}

func (w *world) link(name, target string) string {
	path := w.path(name)
	w.mkdir(filepath.Dir(path))
	require.NoError(w.t, os.Symlink(target, path))
	w.own(path)
	return path
}

func (w *world) read(name string) string {
	w.t.Helper()
	data, err := os.ReadFile(w.path(name))
	require.NoError(w.t, err)
	return string(data)
}

// in returns the same world, with commands run in another folder.
func (w *world) in(dir string) *world {
	other := *w
	other.dir = w.mkdir(dir)
	return &other
}

// with returns the same world, with more variables.
func (w *world) with(env ...string) *world {
	other := *w
	other.env = slices.Concat(w.env, env)
	return &other
}

func (w *world) onPath(dirs ...string) *world {
	path := ""
	for _, variable := range w.env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			path = value
		}
	}
	return w.with("PATH=" + strings.Join(append(dirs, path), ":"))
}

// program is the cordon that this world runs.
func (w *world) program() string {
	if w.macOS {
		return lab.MacBin + "/cordon"
	}
	return lab.Bin + "/cordon"
}

func (w *world) command(args ...string) *exec.Cmd {
	if args[0] == lab.Bin+"/cordon" {
		args = append([]string{w.program()}, args[1:]...)
	}
	return w.user.Command(w.dir, w.env, slices.Concat(w.prefix, args)...)
}

func (w *world) run(args ...string) result {
	w.t.Helper()
	p := w.start(args...)
	return p.finish()
}

func (w *world) sh(script string) result       { w.t.Helper(); return w.run("sh", "-ec", script) }
func (w *world) cordon(args ...string) result  { w.t.Helper(); return w.run(cordon(args...)...) }
func (w *world) inside(args ...string) result  { w.t.Helper(); return w.run(confined(args...)...) }
func (w *world) insideSh(script string) result { w.t.Helper(); return w.inside("sh", "-ec", script) }
func (w *world) allow(args ...string) {
	w.t.Helper()
	w.cordon(append([]string{"allow"}, args...)...).ok()
}

// policy replaces the user's policy file.
func (w *world) policy(body string) {
	w.write("~/.config/cordon/policy.toml", "version = 1\n"+body+"\n")
}

func cordon(args ...string) []string   { return append([]string{lab.Bin + "/cordon"}, args...) }
func confined(args ...string) []string { return append(cordon("run", "--"), args...) }

// echo starts a service on the lab's host, and returns its port.
func (w *world) echo(network, host string) string {
	var addr net.Addr
	if network == "udp" {
		conn, err := net.ListenPacket(network, net.JoinHostPort(host, "0"))
		require.NoError(w.t, err)
		w.t.Cleanup(func() { conn.Close() })
		go lab.EchoUDP(conn)
		addr = conn.LocalAddr()
	} else {
		listener, err := lab.Echo(network, net.JoinHostPort(host, "0"))
		require.NoError(w.t, err)
		w.t.Cleanup(func() { listener.Close() })
		addr = listener.Addr()
	}
	_, port, _ := net.SplitHostPort(addr.String())
	return port
}

// socket starts a Unix socket service on the lab's host.
func (w *world) socket(name string) string {
	abstract := strings.HasPrefix(name, "@")
	if !abstract {
		name = w.path(name)
		w.mkdir(filepath.Dir(name))
	}
	listener, err := lab.Echo("unix", name)
	require.NoError(w.t, err)
	w.t.Cleanup(func() { listener.Close() })
	if !abstract {
		w.own(name)
	}
	return name
}

// result is how a command ended.
type result struct {
	t        *testing.T
	args     []string
	out, err string
	status   syscall.WaitStatus
}

func (r result) String() string {
	return fmt.Sprintf("%q\nstatus %#x\nstdout: %s\nstderr: %s", r.args, r.status, r.out, r.err)
}

func (r result) exits(code int) result {
	r.t.Helper()
	require.Equal(r.t, code, r.status.ExitStatus(), r.String())
	return r
}

func (r result) ok() result { r.t.Helper(); return r.exits(0) }

// fails accepts only the command's own failure, not one of the launch.
func (r result) fails() result {
	r.t.Helper()
	require.True(r.t, r.status.ExitStatus() > 0 && r.status.ExitStatus() < 125, r.String())
	return r
}

func (r result) says(parts ...string) result {
	r.t.Helper()
	for _, part := range parts {
		require.Contains(r.t, r.out+r.err, part, r.String())
	}
	return r
}

func (r result) omits(parts ...string) result {
	r.t.Helper()
	for _, part := range parts {
		require.NotContains(r.t, r.out+r.err, part, r.String())
	}
	return r
}

func (r result) prints(out string) result {
	r.t.Helper()
	require.Equal(r.t, out, r.ok().out, r.String())
	return r
}

// advice returns the rest of the line after a lead-in such as "fix: ".
func (r result) advice(lead string) string {
	r.t.Helper()
	_, rest, _ := strings.Cut(r.says(lead).out+r.err, lead)
	line, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(line)
}

// process is a command that is still running.
type process struct {
	t        *testing.T
	cmd      *exec.Cmd
	stdin    io.WriteCloser
	out, err syncBuffer
}

type syncBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

func (w *world) start(args ...string) *process {
	w.t.Helper()
	p := &process{t: w.t, cmd: w.command(args...)}
	var err error
	p.stdin, err = p.cmd.StdinPipe()
	require.NoError(w.t, err)
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = &p.out, &p.err, time.Second
	require.NoError(w.t, p.cmd.Start())
	w.t.Cleanup(func() { _ = p.cmd.Process.Kill() })
	return p
}

func (p *process) send(line string) { _, _ = io.WriteString(p.stdin, line+"\n") }

// await waits until the output holds text so many times.
func (p *process) await(text string, times int) {
	p.t.Helper()
	eventually(p.t, func() bool { return strings.Count(p.out.String(), text) >= times }, func() string {
		return fmt.Sprintf("%d times %q in: %s%s", times, text, &p.out, &p.err)
	})
}

// finish ends stdin and waits.
func (p *process) finish() result {
	p.stdin.Close()
	return p.wait()
}

func (p *process) wait() result {
	defer time.AfterFunc(2*patience, func() { _ = p.cmd.Process.Kill() }).Stop()
	_ = p.cmd.Wait()
	return result{p.t, p.cmd.Args, p.out.String(), p.err.String(), p.cmd.ProcessState.Sys().(syscall.WaitStatus)}
}

func eventually(t *testing.T, done func() bool, wanted func() string) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", wanted())
		}
	}
}

// shell is a launch that runs one command after another, for changes made while it runs.
type shell struct {
	*process
	commands int
}

func (w *world) launchShell() *shell {
	s := &shell{process: w.start(confined("sh")...)}
	require.True(w.t, s.succeeds("true"))
	return s
}

func (s *shell) succeeds(command string) bool {
	s.t.Helper()
	s.commands++
	s.send("{ " + command + "\n} </dev/null; echo status-$?-end")
	s.await("-end\n", s.commands)
	return strings.HasSuffix(s.out.String(), "status-0-end\n")
}

// shimmed puts the shim first on PATH, and folders that hold a client after it.
func (w *world) shimmed(clientDirs ...string) *world {
	w.link("~/shim/claude", w.program())
	dirs := []string{w.path("~/shim")}
	for _, dir := range clientDirs {
		dirs = append(dirs, w.path(dir))
	}
	return w.onPath(dirs...)
}

// standIn installs a script as the client.
func (w *world) standIn(body string) *world {
	w.script("~/client/claude", body)
	return w.shimmed("~/client").approved()
}

// approved approves the client that a launch would start.
func (w *world) approved() *world {
	w.t.Helper()
	w.cordon("approve", "--yes").ok()
	return w
}

// refusesToStart checks for exit 125, the cause, a fix, and that the command never ran.
func (w *world) refusesToStart(prefix []string, cause string) result {
	w.t.Helper()
	r := w.run(slices.Concat(prefix, confined("sh", "-c", "echo started"))...).exits(125).says(cause, "cordon: fix: ")
	require.Empty(w.t, r.out)
	return r
}

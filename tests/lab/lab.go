// Package lab is the machine on which the end-to-end tests and the benchmark
// run: private mount, network and pid namespaces, a throwaway /etc, and test
// hosts across a veth link. Nothing in it can reach the real machine's network
// or settings.
// On a Mac it is only a folder, and the tests keep to loopback.
//
//	lab (203.0.113.1, 2001:db8::1) ── veth ── remote (203.0.113.10 and others)
package lab

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// User is an account in the lab.
type User struct {
	Name string
	ID   int
}

// Without root, only one of the ordinary users can be used at a time.
var (
	Alice = User{"alice", 1001}
	Bob   = User{"bob", 1002}
	Root  = User{"root", 0}
)

const systemPath = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"

// Environment is what a fresh login would have.
func (u User) Environment(home string) []string {
	return []string{"HOME=" + home, "USER=" + u.Name, "PATH=" + Bin + ":" + systemPath, "SHELL=/bin/bash", "TERM=xterm", "LANG=C.UTF-8"}
}

// Privileged reports whether the lab was started by root, and so has real users.
func Privileged() bool { return os.Getenv("CORDON_LAB_ROOT") == "true" }

// Engine is the engine that this run of the lab is for.
func Engine() string { return os.Getenv("CORDON_LAB_ENGINE") }

// command finds the program on the user's PATH, not on the lab's.
func command(dir string, env, args []string) *exec.Cmd {
	cmd := exec.Command("/usr/bin/env", args...)
	if filepath.IsAbs(args[0]) {
		cmd = exec.Command(args[0], args[1:]...)
	}
	cmd.Dir, cmd.Env = dir, env
	return cmd
}

func run(name string, args ...string) error {
	if out, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", name, strings.Join(args, " "), err, out)
	}
	return nil
}

// buildInto makes a new folder, with programs in its bin.
func buildInto(programs string) (dir, source string, err error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", "", err
	}
	source = filepath.Dir(strings.TrimSpace(string(module)))
	if dir, err = os.MkdirTemp("/tmp", "cordon-lab-"); err != nil {
		return "", "", err
	}
	return dir, source, errors.Join(os.Chmod(dir, 0o755), run("make", "-C", source, "build", "BIN="+dir+"/bin", "PROGRAMS="+programs))
}

// Echo starts a stream server that repeats what it receives.
func Echo(network, address string) (net.Listener, error) {
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, struct{ io.Reader }{conn})
			}()
		}
	}()
	return listener, nil
}

// EchoUDP repeats datagrams until conn is closed.
func EchoUDP(conn net.PacketConn) { answerAll(conn, func(b []byte) []byte { return b }) }

func answerAll(conn net.PacketConn, answer func([]byte) []byte) {
	for buf := make([]byte, 64<<10); ; {
		n, from, err := conn.ReadFrom(buf)
		if err != nil {
			return
		}
		_, _ = conn.WriteTo(answer(buf[:n]), from)
	}
}

package lab

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
)

var sshPorts atomic.Int32

// SSHD is a real ssh server on the remote side. It needs root.
type SSHD struct {
	Port string
	cmd  *exec.Cmd
}

// StartSSHD listens at an address, on a port of its own. options are lines of sshd_config.
func StartSSHD(addr, hostKey string, options ...string) (*SSHD, error) {
	program, err := exec.LookPath("sshd")
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll("/run/sshd", 0o755); err != nil {
		return nil, err
	}
	s := &SSHD{Port: strconv.Itoa(3200 + int(sshPorts.Add(1)))}
	s.cmd = exec.Command(program, "-De", "-f", "/dev/null", "-h", hostKey)
	for _, option := range append(options, "ListenAddress "+net.JoinHostPort(addr, s.Port), "PidFile none", "StrictModes no",
		"PasswordAuthentication no", "KbdInteractiveAuthentication no", "Subsystem sftp internal-sftp") {
		s.cmd.Args = append(s.cmd.Args, "-o", option)
	}
	log, err := s.cmd.StderrPipe()
	if err == nil {
		err = OnRemote(s.cmd.Start)
	}
	if err != nil {
		return nil, err
	}
	var said string
	for lines := bufio.NewScanner(log); lines.Scan(); said += lines.Text() + "\n" {
		if strings.Contains(lines.Text(), "Server listening") {
			go io.Copy(io.Discard, log) //nolint:errcheck // until the server ends
			return s, nil
		}
	}
	return nil, fmt.Errorf("sshd: %w: %s", s.cmd.Wait(), said)
}

// Stop takes no new connections.
func (s *SSHD) Stop() { _, _ = s.cmd.Process.Kill(), s.cmd.Wait() }

package sshhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"cordon/internal/host"
	"cordon/internal/policy"
)

const (
	dialTimeout  = 30 * time.Second
	maxComplaint = 400
)

// Relay joins ssh inside to the server, as the user's own ssh would reach it, until
// either side or ctx ends. All that passes is the stream to that server: the
// login to a bastion happens out here.
func (a *Approved) Relay(ctx context.Context, p *policy.Policy, login string, client *net.UnixConn) error {
	s, err := a.settled()
	if err != nil {
		return err
	}
	if grants, _ := s.grants(p); len(grants) == 0 {
		return fmt.Errorf("it leads to %s, which is denied", s.Route())
	}
	// The user that ssh was given only ever fills in %r.
	tokens := *s.settings
	if login != "" && PlainUser(login) && a.Admits(login) {
		tokens.User = login
	}
	switch {
	case set(s.settings.Jump):
		program, err := s.jump(s.config.expand(&tokens, s.settings.Jump))
		if err != nil {
			return err
		}
		return s.run(ctx, program, client)
	case set(s.settings.ProxyCommand):
		command := "exec " + s.config.expand(&tokens, s.settings.ProxyCommand)
		return s.run(ctx, host.Program{Name: cmp.Or(os.Getenv("SHELL"), "/bin/sh"), Args: []string{"-c", command}}, client)
	}
	return s.dial(ctx, p, a.Grants[0], client)
}

// settled tests the conditions that take a command. The name is approved by now.
func (s *Server) settled() (*Server, error) {
	if !s.Proxied() {
		return s, nil
	}
	// Another launch may have been given a folder since the files were read.
	if err := cmp.Or(s.config.Distrust, Load(s.config.dirs).Distrust); err != nil || !s.settings.Doubtful {
		return s, err
	}
	port := s.Port
	if port == s.usualPort {
		port = 0
	}
	return s.config.resolve(s.Name, port, "", true)
}

// jump returns the command that ssh itself makes of a ProxyJump, less all that
// could ask a question, lend the user's agent or outlive the connection.
func (s *Server) jump(hops string) (host.Program, error) {
	args := []string{"-a", "-x", "-o", "BatchMode=yes", "-o", "PermitLocalCommand=no", "-o", "ControlMaster=no",
		"-W", net.JoinHostPort(s.settings.Host(), strconv.Itoa(int(s.Port)))}
	// ssh takes home from the user database.
	if account, err := user.Current(); err != nil || !sameFolder(account.HomeDir, s.config.dirs.Home) {
		if own := s.config.files()[0]; host.StampOf(own) != "" {
			args = append(args, "-F", own)
		}
	}
	comma := strings.LastIndexByte(hops, ',')
	if comma >= 0 {
		args = append(args, "-J", hops[:comma])
	}
	last, err := url.Parse("ssh://" + strings.TrimPrefix(hops[comma+1:], "ssh://"))
	if err != nil {
		return host.Program{}, fmt.Errorf("your ProxyJump for %s is not a list of [USER@]HOST[:PORT]", s.Name)
	}
	if last.User != nil {
		args = append(args, "-l", last.User.Username())
	}
	if last.Port() != "" {
		args = append(args, "-p", last.Port())
	}
	return host.Program{Name: "ssh", Args: append(args, "--", last.Hostname())}, nil
}

func sameFolder(path, resolved string) bool {
	path, _ = filepath.EvalSymlinks(path)
	return path == resolved
}

// complaint keeps the end of what a command says.
type complaint []byte

func (c *complaint) Write(p []byte) (int, error) {
	*c = append(*c, p...)
	*c = (*c)[max(0, len(*c)-maxComplaint):]
	return len(p), nil
}

// run gives the command pipes and not the socket, so that the end of either side is seen here.
func (s *Server) run(ctx context.Context, program host.Program, client *net.UnixConn) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd, err := s.config.dirs.Command(ctx, program)
	if err != nil {
		return err
	}
	var said complaint
	cmd.Stdout, cmd.Stderr = client, &said
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGHUP) }
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(in, client)
		_, _ = io.Copy(io.Discard, client) // a command that has stopped reading has yet to say why
		cancel()                           // ssh never closes only one direction
	}()
	if err := cmd.Wait(); err != nil && ctx.Err() == nil {
		return fmt.Errorf("the way there failed: %s", cmp.Or(strings.Join(strings.Fields(string(said)), " "), err.Error()))
	}
	return nil
}

// dial holds the address to the same test as the gateway does, unless the user's
// configuration spells it out.
func (s *Server) dial(ctx context.Context, p *policy.Policy, grant *policy.Rule, client *net.UnixConn) error {
	to := policy.Endpoint{Host: s.Host, Port: s.Port}
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		addr := netip.MustParseAddrPort(address).Addr()
		if verdict := p.Resolved(grant, to, addr); !verdict.Allowed && (verdict.Rule != nil || policy.HostAt(addr) != s.Host) {
			return errors.New("the policy refuses that address")
		}
		return nil
	}}
	server, err := dialer.DialContext(ctx, "tcp", to.String())
	if err != nil {
		return err
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server) // ssh reports a connection that broke
	return nil
}

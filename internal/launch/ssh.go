package launch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cordon/internal/audit"
	"cordon/internal/creds"
	"cordon/internal/creds/gitsign"
	"cordon/internal/creds/sshagent"
	"cordon/internal/creds/sshhost"
	"cordon/internal/creds/sshkey"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// sshLaunch is a launch's ssh agent, its relays and its generated files.
type sshLaunch struct {
	*live
	servers sshhost.Directory
	agent   sshagent.Agent
	files   sshFiles

	relayMu sync.Mutex
	relays  map[*relay]struct{}
}

type relay struct {
	to  policy.Endpoint
	end func()
}

func (l *live) sshFeature(Request) feature {
	s := &sshLaunch{live: l}
	return feature{
		prepare: s.prepareSSH,
		start:   func() error { return s.files.first() },
		services: map[string]service{
			sshhost.RelayService: s.serveRelay, sshhost.KnownService: s.serveKnown,
			gitsign.SignService: s.serveGPG, gitsign.PublicService: s.serveGPGPublic,
		},
		agent:   func(conn *net.UnixConn) { s.agent.Serve(conn, peerProcess(conn)) },
		brief:   s.briefSSH,
		changed: s.changedSSH,
		tick:    func() { _ = s.writeSSHFiles() }, // tried again at the next tick, and reported at the end
		finish:  s.files.problem,
	}
}

func (s *sshLaunch) prepareSSH(p *plan.Plan) error {
	s.servers.Dirs = s.Dirs
	s.servers.SetPolicy(s.access.Policy)
	s.agent = sshagent.Agent{Servers: &s.servers, Ring: &sshkey.Ring{Dirs: s.Dirs}, Ladder: s.ladder}
	s.files.dir, s.files.stub = s.sshDir(p), p.Stub()
	// The files are made while the sandbox is built.
	if s.files.first = sync.OnceValue(s.writeSSHFiles); sshhost.Concerns(s.access.Policy) {
		go s.files.first() //nolint:errcheck // start waits for the result
		s.unlockKeys()
	}
	return nil
}

func (s *sshLaunch) changedSSH(p *policy.Policy) {
	s.servers.SetPolicy(p)
	s.relayMu.Lock()
	for r := range s.relays {
		if _, err := s.servers.Find(r.to); err != nil {
			r.end()
		}
	}
	s.relayMu.Unlock()
	_ = s.writeSSHFiles() // as for a tick
}

func endpointOf(args []string) (e policy.Endpoint, err error) {
	if len(args) < 2 {
		return e, fmt.Errorf("expected a host and a port, not %d arguments", len(args))
	}
	port, err := strconv.ParseUint(args[1], 10, 16)
	if err != nil || port == 0 {
		return e, fmt.Errorf("%.20q is not a port", args[1])
	}
	e.Host, err = policy.ParseHost(args[0])
	e.Port = uint16(port)
	return e, err
}

// serveKnown gives nothing for another host, which a tcp grant may still let ssh reach.
func (s *sshLaunch) serveKnown(args []string) (func(*net.UnixConn), error) {
	to, err := endpointOf(args)
	return func(conn *net.UnixConn) {
		if server, err := s.servers.Find(to); err == nil {
			_, _ = io.WriteString(conn, server.KnownHosts())
		}
	}, err
}

func (s *sshLaunch) serveRelay(args []string) (func(*net.UnixConn), error) {
	to, err := endpointOf(args)
	if err != nil {
		return nil, err
	}
	if _, err := s.servers.Find(to); err != nil {
		event := audit.Refusal(to, s.servers.Current().Policy.Connect(to))
		if event.Grant.Kind != "" {
			event.Grant.Kind = policy.SSH
		}
		s.record(event)
		return nil, err
	}
	return func(conn *net.UnixConn) { s.relay(conn, to, cmp.Or(args[2:]...)) }, nil
}

func (s *sshLaunch) relay(conn *net.UnixConn, to policy.Endpoint, login string) {
	ctx, end := context.WithCancel(context.Background())
	defer end()
	// It is listed before it is judged, so that no change of the policy can fall between.
	defer s.track(&relay{to, func() { end(); conn.Close() }})()
	server, err := s.servers.Find(to)
	if err != nil {
		return
	}
	grant := server.Grants[0]
	// A proxy acts as the user.
	use := creds.Use{Grant: grant, Credential: "your ssh proxy", Target: server.Value("").String(), Process: peerProcess(conn)}
	if server.Proxied() && s.ladder.Permit(ctx, use) != nil {
		return
	}
	event := audit.Event{Outcome: audit.Allowed, Endpoint: to, Verdict: policy.Verdict{Allowed: true, Rule: grant}}
	s.record(event)
	if err := server.Relay(ctx, s.servers.Current().Policy, login, conn); err != nil {
		event.Outcome, event.Detail = audit.Failed, withFix(err)
		s.record(event)
	}
}

func (s *sshLaunch) track(r *relay) (forget func()) {
	s.relayMu.Lock()
	defer s.relayMu.Unlock()
	if s.relays == nil {
		s.relays = map[*relay]struct{}{}
	}
	s.relays[r] = struct{}{}
	return func() {
		s.relayMu.Lock()
		defer s.relayMu.Unlock()
		delete(s.relays, r)
	}
}

func (s *sshLaunch) briefSSH() (lines []string) {
	listing := s.servers.Current()
	var names []string
	for _, r := range listing.Policy.Rules {
		if r.Kind == policy.SSH && !r.Deny && !slices.Contains(names, r.Value.String()) {
			names = append(names, r.Value.String())
		}
	}
	if len(names) > 0 {
		lines = append(lines, "ssh, scp, rsync and git can reach "+strings.Join(names[:min(len(names), 20)], ", ")+
			". Keys stay outside, behind SSH_AUTH_SOCK; if a login is refused, ask the user to look at `cordon log`, and make no key of your own.")
	}
	if len(listing.Policy.Keys(true)) > 0 {
		lines = append(lines, "git signs this project's commits by itself; leave its signing settings alone.")
	}
	return lines
}

func (s *Scope) planSSH(p *plan.Plan, a *Access, _ Draft) error {
	// The user's own agent stays in place only if its socket was granted too.
	own, _ := s.Resolve(cmp.Or(p.Command.Getenv("SSH_AUTH_SOCK"), "/"))
	if len(p.Sockets) == 0 || !a.Decide(policy.Value{Kind: policy.Socket, Path: own.Path}).Allowed {
		p.Command.Setenv("SSH_AUTH_SOCK", p.Door())
	}
	// Both ssh and git pass over a file that is not there, so a grant can come later.
	dir := s.sshDir(p)
	include := "Include " + sshhost.Quote(sshhost.Literal(dir+"/"+sshhost.ConfigName)) + "\n"
	p.Command.SetGit("include.path", dir+"/"+gitsign.ConfigName)
	if s.MacOS {
		p.MacOS.Helpers = append(p.MacOS.Helpers, sshHelpers(&p.MacOS, p.Guard.Program, include)...)
		p.Command.Env = append(p.Command.Env, "GIT_SSH="+p.ToolDir()+"/ssh", "RSYNC_RSH="+p.ToolDir()+"/ssh")
	} else {
		// ssh refuses the host's included files, whose owner shows as nobody here.
		p.Etc = append(p.Etc, plan.File{Name: "ssh/ssh_config", Content: "# The host's settings do not apply in cordon's sandbox.\n" + include})
	}
	return nil
}

// sshHelpers sends ssh through the gateway. It takes its home from the user
// database, not from HOME, so only a flag can give it a configuration.
func sshHelpers(m *plan.MacOS, guest, include string) []plan.File {
	files := []plan.File{
		{Name: "connect", Content: "#!/bin/sh\nexec " + voice.Word(guest) + ` connect "$@"` + "\n"},
		{Name: "ssh_config", Content: include + "ProxyCommand " + m.Scratch + "/connect '%h' %p\nUserKnownHostsFile \"${HOME}/.known_hosts\"\n"},
	}
	for _, name := range []string{"ssh", "scp", "sftp"} {
		files = append(files, plan.File{Name: "bin/" + name, Content: "#!/bin/sh\nexec /usr/bin/" + name + " -F " + m.Scratch + `/ssh_config "$@"` + "\n"})
	}
	return files
}

// sshRules hides a granted key that lies in a shared folder.
func (s *Scope) sshRules(chosen []policy.Rule) (rules []policy.Rule) {
	for i := range chosen {
		if r := &chosen[i]; r.Kind == policy.Key && filepath.IsAbs(r.Name) && !r.Deny {
			rules = append(rules, policy.ByDefault("a granted key, which signs without being readable").Deny(policy.Read, sshkey.Canonical(r.Name))...)
		}
	}
	return rules
}

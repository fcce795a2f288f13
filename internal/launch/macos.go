package launch

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

func (s *Scope) planMacOS(p *plan.Plan, a *Access, draft Draft, env []string) (err error) {
	m := &p.MacOS
	m.Scratch, m.ProxyPort = draft.Scratch, draft.Front.Port
	m.Passages = slices.Clone(a.passages)
	for _, link := range a.Client.Place.Links {
		m.Passages = append(m.Passages, link.Path)
	}
	for _, rule := range a.Rules {
		if most, ok := map[policy.Kind]plan.Access{policy.Read: plan.None, policy.Write: plan.Read}[rule.Kind]; ok && rule.Deny && rule.Source.Layer != policy.Default {
			m.Denies = append(m.Denies, plan.Path{Path: rule.Path, Access: most, Why: cmp.Or(rule.Source.Why, rule.Source.String())})
		}
	}
	for _, name := range []string{"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"} {
		env = append(env, name+"="+draft.Front.URL().String())
	}
	const loopback = "localhost,127.0.0.1,::1"
	bin := filepath.Join(m.Scratch, "bin")
	p.Command.Env = s.environment(a, append(env, "no_proxy="+loopback, "NO_PROXY="+loopback, "NODE_USE_ENV_PROXY=1", "TMPDIR="+m.Temp(),
		fmt.Sprintf("%s=%d:%s", plan.ProxyVariable, m.ProxyPort, draft.Front.Secret))...)
	for i, variable := range p.Command.Env {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			p.Command.Env[i] = "PATH=" + bin + ":" + path
		}
	}
	return s.planPorts(m, a.Policy)
}

// opensPort reports whether a grant is a rule of the profile on macOS, and not only of the gateway.
func opensPort(rule policy.Rule) bool {
	return rule.Kind.Network() && (rule.Host.Name == policy.Localhost || rule.OpensPort() && (rule.AnyHost || !rule.NeedsAnyHost()))
}

func (s *Scope) planPorts(m *plan.MacOS, p *policy.Policy) error {
	m.Loopback = p.Decide(policy.Value{Kind: policy.Preset, Name: policy.Localhost}).Allowed
	add := func(ports *[]plan.Port, port plan.Port) {
		if !slices.ContainsFunc(*ports, func(o plan.Port) bool { o.Why = port.Why; return o == port }) {
			*ports = append(*ports, port)
		}
	}
	for _, rule := range p.Rules {
		if !rule.Kind.Network() {
			continue
		}
		port := plan.Port{Proto: plan.TCP, Loopback: rule.Host.Name == policy.Localhost, Why: rule.String()}
		if rule.Kind == policy.UDP {
			port.Proto = plan.UDP
		}
		for _, port.Number = range rule.Ports() {
			e := policy.Endpoint{UDP: port.Proto == plan.UDP, Host: rule.Host, Port: port.Number}
			if !rule.Deny && opensPort(rule) && !shutOut(p.Connect(e), rule.Value) {
				add(&m.Ports, port)
			}
			// Of all hosts, only this machine can be singled out of an open port.
			e.Host = policy.Host{Name: policy.Localhost}
			if deny := policy.New([]policy.Rule{rule}, time.Now()).Connect(e).Rule; deny != nil && deny.Deny {
				add(&m.Closed, plan.Port{Proto: port.Proto, Number: port.Number, Loopback: true, Why: port.Why})
			}
		}
	}
	if !m.Loopback || !host.OnMacOS() {
		return nil
	}
	listening, err := s.listeningPorts()
	for _, number := range listening {
		if !p.Connect(policy.Endpoint{Host: policy.Host{Name: policy.Localhost}, Port: number}).Allowed {
			add(&m.Closed, plan.Port{Proto: plan.TCP, Number: number, Loopback: true, Why: "already listening at launch"})
		}
	}
	return err
}

// listeningPorts reads lines such as "tcp4 0 0 127.0.0.1.5432 *.* LISTEN".
func (s *Scope) listeningPorts() (ports []uint16, err error) {
	out, err := s.Dirs.Output(host.Program{Name: host.SystemProgram("/usr/sbin/netstat"), Args: []string{"-an", "-p", "tcp"}})
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) >= 6 && fields[5] == "LISTEN" {
			if port, err := strconv.ParseUint(fields[3][strings.LastIndexByte(fields[3], '.')+1:], 10, 16); err == nil {
				ports = append(ports, uint16(port))
			}
		}
	}
	// It prints nothing where it is not allowed to look.
	if err == nil && !strings.Contains(out, "Local Address") {
		err = errors.New("netstat listed nothing")
	}
	if err != nil {
		return nil, voice.Advise(fmt.Errorf("cannot tell which ports are already listening: %w", err), "cordon revoke preset localhost, and grant ports one by one")
	}
	slices.Sort(ports)
	return ports, nil
}

func macOSEnforcement(rule policy.Rule) string {
	switch {
	case rule.Kind.File():
		return "kernel: profile"
	case rule.Kind == policy.Preset:
		return "kernel: every loopback port, except those listening at launch"
	case rule.Host.Name == policy.Localhost:
		return "kernel: port, on this machine"
	case rule.Deny:
		return "gateway only: not on a port that a tcp or udp grant opens"
	case opensPort(rule):
		return fmt.Sprintf("kernel: port %d, open to every host", rule.Port)
	}
	return "gateway: exact by host, for programs that use the proxy"
}

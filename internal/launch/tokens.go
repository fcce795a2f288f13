package launch

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cordon/internal/claude"
	"cordon/internal/creds/token"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/toolchain"
	"cordon/internal/voice"
)

// tokens is a launch's side of the token swap.
type tokens struct {
	*live
	settings claude.Variables
	swap     *token.Swap // nil if the launch has no token
	files    *token.Furnishing
	bare     net.Listener // for gh, on macOS
}

func (l *live) tokenFeature(Request) feature {
	t := &tokens{live: l}
	recheck := func(p *policy.Policy) {
		if t.swap != nil {
			t.swap.Recheck(p)
		}
	}
	return feature{prepare: t.prepare, start: t.begin, brief: t.describe, changed: recheck, tick: func() { recheck(t.policy()) }, release: t.release}
}

func (t *tokens) policy() *policy.Policy {
	p, _ := t.inForce()
	return p
}

func (t *tokens) prepare(p *plan.Plan) (err error) {
	t.settings = t.client.Settings()
	for _, name := range t.settings.Lifted() {
		p.Command.Setenv(name, t.settings[name])
	}
	if len(t.access.Of(policy.Token)) == 0 && !slices.ContainsFunc(claude.KeyNames(), func(name string) bool { return p.Command.Getenv(name) != "" }) {
		return nil
	}
	swap := token.New(token.Config{Dirs: t.Dirs, Ladder: t.ladder, Policy: t.policy, Getenv: t.getenv(p), Ending: ending, Identity: t.identity}, t.access.Policy)
	for _, grant := range swap.Unset {
		if grant.Source.Layer == policy.Project && grant.Source.Preset == "" {
			voice.Say(os.Stderr, "this launch has no token "+grant.Name+", since that variable is not set")
		}
	}
	// A key that has no grant, or a deny, stays out.
	p.Command.Env = slices.DeleteFunc(p.Command.Env, func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return value != "" && slices.Contains(claude.KeyNames(), name) && !t.passedAsItIs(name)
	})
	if len(swap.Tokens) == 0 {
		return nil
	}
	if i := slices.IndexFunc(swap.Tokens, func(held token.Token) bool { return held.Name == claude.ConsoleKey }); i >= 0 {
		swap.Tokens[i].StandIn = claude.ConsoleStandIn // as the private home has it
	}
	t.swap = swap
	socket := ""
	if t.MacOS {
		if socket, err = t.prepareMacOS(p); err != nil {
			return err
		}
	}
	t.files, err = swap.Furnish(&p.Command, t.home(t.access), socket)
	return voice.Advise(err, t.stateFix())
}

// passedAsItIs reports whether the user has asked, by its full name, for the real value of one of the client's keys.
func (t *tokens) passedAsItIs(name string) bool {
	verdict := t.access.Variable(name)
	return verdict.Allowed && verdict.Rule.Name == name && verdict.Rule.Source.File != "" && verdict.Rule.Source.Layer != policy.Repository
}

// getenv has one of the client's keys only if it would otherwise be inside, or was granted as a token.
func (t *tokens) getenv(p *plan.Plan) func(string) string {
	var withheld []string
	for _, name := range claude.KeyNames() {
		granted := slices.ContainsFunc(t.access.Of(policy.Token), func(r *policy.Rule) bool { return r.Name == name && !r.Deny && r.Source.Layer != policy.Default })
		if !granted && (p.Command.Getenv(name) == "" || t.passedAsItIs(name)) {
			withheld = append(withheld, name)
		}
	}
	storedKey := sync.OnceValue(t.client.StoredKey)
	return func(name string) string {
		if slices.Contains(withheld, name) {
			return ""
		} else if name == claude.ConsoleKey {
			return storedKey()
		}
		return t.settings.Get(name)
	}
}

func ending(name, value string) string {
	if name != claude.APIKey {
		return ""
	}
	return claude.KeyEnding(value)
}

// identity offers the client's certificate only where the client's key goes.
func (t *tokens) identity(to policy.Endpoint) (certificate, key string) {
	for _, grant := range t.access.Of(policy.Token) {
		if (slices.Contains(claude.KeyNames(), grant.Name) || grant.Name == claude.ConsoleKey) && grant.Terms().TokenEndpoint() == to {
			return t.settings.Certificate()
		}
	}
	return "", ""
}

// prepareMacOS leads to the gateway what would go past it there, and returns gh's socket.
func (t *tokens) prepareMacOS(p *plan.Plan) (socket string, err error) {
	if base, err := url.Parse(p.Command.Getenv(claude.BaseURL)); err == nil {
		server, plain, _ := policy.ParseTokenServer(base.String()) // no host if it fails
		if to := (policy.Terms{Server: server}).TokenEndpoint(); to.Host.Name == policy.Localhost && t.swap.Edits(to, !plain) {
			base.Host = net.JoinHostPort(policy.LoopbackAlias, fmt.Sprint(to.Port))
			p.Command.Setenv(claude.BaseURL, base.String())
		}
	}
	// An open port could also be listened on, in the place of the token's server. A tcp grant keeps it open.
	p.MacOS.Ports = slices.DeleteFunc(p.MacOS.Ports, func(port plan.Port) bool {
		to := policy.Endpoint{Host: policy.Host{Name: policy.Localhost}, Port: port.Number}
		rule := t.access.Connect(to).Rule
		return port.Loopback && port.Proto == plan.TCP && rule != nil && rule.Kind == policy.Net && (t.swap.Edits(to, false) || t.swap.Edits(to, true))
	})
	if !t.swap.ForGitHub() {
		return "", nil
	}
	socket = filepath.Join(p.MacOS.Scratch, "gh.sock")
	p.Sockets = append(p.Sockets, socket)
	t.bare, err = net.Listen("unix", socket)
	return socket, err
}

func (t *tokens) begin() error {
	t.gateway.FindProxyIn(t.settings.Get, func() map[string]*url.URL { return toolchain.Proxies(t.Dirs) })
	if t.swap == nil {
		return nil
	}
	t.gateway.SetEditor(t.swap)
	if t.bare != nil {
		go func() { t.sandbox.Fail(fmt.Errorf("the gateway stopped: %w", t.gateway.ServeBare(t.bare))) }()
	}
	if t.files == nil {
		return nil
	}
	return t.files.Wait()
}

func (t *tokens) describe() (lines []string) {
	if t.swap == nil {
		return nil
	}
	for _, held := range t.swap.Tokens {
		var servers []string
		for _, grant := range held.Grants {
			if grant.Source.Layer != policy.Default {
				servers = append(servers, grant.Terms().Server.String())
			}
		}
		if servers != nil {
			lines = append(lines, "$"+held.Name+" is a stand-in that works as the real token in credential headers to "+strings.Join(servers, ", ")+"; git offers it there by itself")
		}
	}
	return lines
}

func (t *tokens) release() {
	if t.files != nil {
		t.files.Release()
	}
}

// TokenOffers lists the grants worth offering here: tokens that the user has at
// hand, and the policy neither grants nor denies.
func (s *Scope) TokenOffers(a *Access) []token.Offer { return token.Offers(s.Dirs, a.Policy) }

// TokenLacks says why a launch from here would find no value for a grant, if that can be told now.
func (s *Scope) TokenLacks(grant policy.Rule) error {
	if grant.Name == claude.ConsoleKey {
		return nil // it is in no variable
	}
	return token.Lacks(s.Dirs, &grant, s.client.Settings().Get)
}

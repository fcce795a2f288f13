// Package token lets a launch use tokens that it never holds. Inside, a token's
// variable is a stand-in. The real value takes its place only in the credential
// headers of requests to the granted server, only after the ladder has agreed,
// and is masked in whatever that server sends back.
package token

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"sync"

	"cordon/internal/creds"
	"cordon/internal/host"
	"cordon/internal/policy"
)

// Token is one variable of a launch, with the grants that it started with.
type Token struct {
	Name    string
	StandIn string
	Grants  []*policy.Rule // one for each server
}

// Config is what a Swap needs from its launch.
type Config struct {
	Dirs   host.Dirs
	Ladder *creds.Ladder
	Policy func() *policy.Policy // as it is now
	// Getenv reads the user's variables, outside.
	Getenv func(name string) string
	// Ending may choose how the stand-in for a value ends. The value is "" if it is fetched later.
	Ending func(name, value string) string
	// Identity names the files of the certificate that a server may ask for, if any.
	Identity func(policy.Endpoint) (certificate, key string)
}

// Swap is the tokens of one launch. It is the gateway's editor.
type Swap struct {
	Config
	Tokens []Token
	Unset  []*policy.Rule // grants for which there is no value

	authority func() (*authority, error)
	verifier  verifier

	mu      sync.Mutex
	sources map[origin]*source
	masks   map[policy.Endpoint]*mask // for every value that a server has been sent
	open    map[*exchange]struct{}
}

// New chooses a policy's tokens. It fetches nothing and makes no key.
func New(config Config, p *policy.Policy) *Swap {
	s := &Swap{Config: config}
	for _, rule := range p.Of(policy.Token) {
		if grantFor(p, rule.Name, rule.Terms().TokenEndpoint()) != rule {
			continue
		}
		from := s.originOf(rule)
		if !s.has(from) {
			s.Unset = append(s.Unset, rule)
			continue
		}
		i := slices.IndexFunc(s.Tokens, func(t Token) bool { return t.Name == rule.Name })
		if i < 0 {
			i, s.Tokens = len(s.Tokens), append(s.Tokens, Token{Name: rule.Name, StandIn: s.standIn(rule.Name, from.value)})
		}
		s.Tokens[i].Grants = append(s.Tokens[i].Grants, rule)
	}
	s.authority = sync.OnceValues(func() (*authority, error) { return newAuthority(s.secureHosts()) })
	return s
}

// grantFor returns the rule in force for a token at a server, or nil. One that
// the user spelled out beats a preset's, which beats a default.
func grantFor(p *policy.Policy, name string, to policy.Endpoint) (grant *policy.Rule) {
	if !p.Decide(policy.Value{Kind: policy.Token, Name: name}).Allowed {
		return nil
	}
	for _, rule := range p.Of(policy.Token) {
		if !rule.Deny && rule.Name == name && rule.Terms().TokenEndpoint() == to && (grant == nil || rank(rule) >= rank(grant)) {
			grant = rule
		}
	}
	return grant
}

// asking returns a grant that asks as often as the strictest for its token and
// server, so that no grant can silence a question.
func asking(p *policy.Policy, grant *policy.Rule) *policy.Rule {
	terms := grant.Terms()
	for _, rule := range p.Of(policy.Token) {
		if other := rule.Terms(); rule.Name == grant.Name && other.TokenEndpoint() == terms.TokenEndpoint() && other.Ask.Stricter(terms.Ask) {
			terms.Ask = other.Ask
			grant = new(grant.With(terms))
		}
	}
	return grant
}

const (
	byDefault = iota
	byPreset
	byUser
)

func rank(rule *policy.Rule) int {
	switch {
	case rule.Source.Layer == policy.Default:
		return byDefault
	case rule.Source.Preset != "":
		return byPreset
	}
	return byUser
}

// standIn is the same from launch to launch, so one that was saved in a file keeps
// working. It is no secret: it means something only to its own launch's gateway.
func (s *Swap) standIn(name, value string) string {
	ending := s.Ending(name, value)
	if ending == "" {
		sum := sha256.Sum256([]byte(name))
		ending = hex.EncodeToString(sum[:10])
	}
	// Some programs tell kinds of key apart by how they start.
	starts := []string{"sk-ant-oat01-", "sk-ant-api03-", "sk-ant-", "sk-", ""}
	start := starts[slices.IndexFunc(starts, func(start string) bool { return strings.HasPrefix(value, start) })]
	return start + "cordon-stand-in-" + name + "-" + ending
}

// grants yields each token with each of its grants.
func (s *Swap) grants(yield func(Token, *policy.Rule) bool) {
	for _, token := range s.Tokens {
		for _, grant := range token.Grants {
			if !yield(token, grant) {
				return
			}
		}
	}
}

func (s *Swap) secureHosts() (hosts []policy.Host) {
	for _, grant := range s.grants {
		if terms := grant.Terms(); terms.TokenTravels(true) && !slices.Contains(hosts, terms.Server.Host) {
			hosts = append(hosts, terms.Server.Host)
		}
	}
	return hosts
}

// Edits stays true after a revoke, so that the next use is refused with a reason.
func (s *Swap) Edits(to policy.Endpoint, secure bool) bool {
	for _, grant := range s.grants {
		if terms := grant.Terms(); terms.TokenEndpoint() == to && terms.TokenTravels(secure) {
			return true
		}
	}
	return false
}

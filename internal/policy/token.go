package policy

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"cordon/internal/voice"
)

// LoopbackAlias is a name for Localhost that programs do not exempt from their
// proxy. On macOS that is the only way to the gateway.
const LoopbackAlias = "loopback.cordon.internal"

// The user's files that a token's value can be read from.
const (
	FromNpmrc = "npmrc"
	FromNetrc = "netrc"
)

// TokenTerms say where a token's value comes from, by default the environment,
// and how it is sent.
type TokenTerms struct {
	Command string
	Keyring string // a service's name
	From    string // FromNpmrc or FromNetrc
	User    string // whose password it is
	Plain   bool   // its server speaks HTTP without TLS

	name string // in the net rule that a token's grant brings along
}

func tokenOptions() []Option {
	return []Option{
		tokenHostOption(), askOption(),
		textOption("command", "a command that prints a token", func(t *Terms) *string { return &t.Token.Command }),
		textOption("keyring", "the service under which the system keyring holds a token", func(t *Terms) *string { return &t.Token.Keyring }),
		textOption("from", "read a token from your own npmrc or netrc", func(t *Terms) *string { return &t.Token.From }),
		textOption("user", "the user whose password a token is, for pip, Go and git", func(t *Terms) *string { return &t.Token.User }),
	}
}

func tokenHostOption() Option {
	option := hostOption(Net)
	option.get = func(t Terms) string {
		if t.Token.Plain {
			return "http://" + t.Server.String()
		}
		return t.Server.String()
	}
	option.set = func(t *Terms, text string) (err error) {
		t.Server, t.Token.Plain, err = ParseTokenServer(text)
		return err
	}
	return option
}

// ParseTokenServer reads a host or a URL. Only http:// lets a token travel without TLS.
func ParseTokenServer(text string) (server Value, plain bool, err error) {
	if server, err = ParseGrant(Net, text, Base{}); err != nil {
		return Value{}, false, err
	}
	if server.Host.Wildcard() || server.Host.Name == "" && !server.Host.Range.IsSingleIP() {
		return Value{}, false, fmt.Errorf("%s would let the agent choose who gets the token; name one host, and grant it again for each other", server)
	}
	if plain = strings.HasPrefix(strings.ToLower(strings.TrimSpace(text)), "http://"); plain {
		server.Port = cmp.Or(server.Port, 80)
	} else if server.Port == 443 {
		server.Port = 0
	}
	return server, plain, nil
}

// TokenEndpoint is the one place to which a token is sent.
func (t Terms) TokenEndpoint() Endpoint {
	return Endpoint{Host: t.Server.Host, Port: cmp.Or(t.Server.Port, 443)}
}

// TokenTravels reports whether a token may be sent to its server with TLS, or
// without. On this machine both are safe.
func (t Terms) TokenTravels(secure bool) bool {
	return secure != t.Token.Plain || !secure && t.Server.Host.Name == Localhost
}

// TokenGrant makes a rule for a token whose server is given as text.
func TokenGrant(name, server string, terms TokenTerms) (Rule, error) {
	rule, err := tokenHostOption().Set(Rule{Value: Value{Kind: Token, Name: name}}.With(Terms{Token: terms}), server)
	if err != nil {
		return rule, err
	}
	return rule, rule.checkToken()
}

// tokenRoute is the net rule without which a token's grant would be of no use.
func (r Rule) tokenRoute() Rule {
	r.Value, r.terms = r.Terms().Server, &Terms{Token: TokenTerms{name: r.Name}}
	return r
}

func parseToken(s string) (Value, error) {
	v, err := parseVariable(s)
	return Value{Kind: Token, Name: v.Name}, err
}

func (r Rule) checkToken() error {
	terms := r.Terms()
	t := terms.Token
	sources := 0
	for _, source := range []string{t.Command, t.Keyring, t.From} {
		sources += min(len(source), 1)
	}
	switch {
	case r.Name == "" || strings.ContainsFunc(r.Name, notInVariable) || r.Name[0] <= '9':
		return errors.New("a token is named as a variable is, such as NPM_TOKEN: letters, digits and underscores")
	case terms.Server.Kind == "":
		return voice.Advise(errors.New("a token needs the host that may receive it"), "give it one, as in: "+r.Command("allow")+" --host api.example.com")
	case r.Source.Layer == Repository:
		return errors.New("a repository cannot choose where your secrets go; remove this entry, and grant the token with `cordon allow token`")
	case sources > 1:
		return errors.New("a token takes only one of command, keyring and from")
	case t.From != "" && t.From != FromNpmrc && t.From != FromNetrc:
		return fmt.Errorf("from takes %s or %s, not %.40q", FromNpmrc, FromNetrc, t.From)
	case strings.ContainsAny(t.User, ": \"\\"):
		return fmt.Errorf("%.40q is not a user name", t.User)
	}
	return nil
}

func notInVariable(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_'
}

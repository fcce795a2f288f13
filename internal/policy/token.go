package policy

import "errors"

// TokenTerms say where a token's value comes from: by default, the environment.
type TokenTerms struct {
	Command string
}

func tokenOptions() []Option {
	return []Option{
		hostOption(Net), askOption(),
		textOption("command", "a command that prints a token", func(t *Terms) *string { return &t.Token.Command }),
	}
}

func parseToken(s string) (Value, error) {
	v, err := parseVariable(s)
	return Value{Kind: Token, Name: v.Name}, err
}

func (r Rule) checkToken() error {
	if r.Terms().Server.Kind == "" {
		return errors.New("a token needs the host that may receive it")
	}
	return nil
}

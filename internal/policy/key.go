package policy

import "strings"

// KeyTerms are the conditions of an ssh key's grant.
type KeyTerms struct {
	Sign bool // it signs commits, and cannot log in
}

func keyOptions() []Option {
	return []Option{
		hostOption(SSH), askOption(),
		switchOption("sign", "let a key sign commits, and not log in", func(t *Terms) *bool { return &t.Key.Sign }),
	}
}

// parseKey takes a fingerprint or a path.
func parseKey(s string, base Base) (Value, error) {
	if strings.HasPrefix(s, "SHA256:") {
		return Value{Kind: Key, Name: s}, nil
	}
	v, err := parsePath(Key, s, base)
	return Value{Kind: Key, Name: v.Path}, err
}

func (r Rule) checkKey() error { return nil }

package policy

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A key's name is a path, or starts with one of these.
const (
	FingerprintPrefix = "SHA256:"
	GPGPrefix         = "gpg:"
)

// KeyTerms are the conditions of a key's grant.
type KeyTerms struct {
	Sign bool // it signs commits, and cannot log in
}

func keyOptions() []Option {
	return []Option{
		hostOption(SSH), askOption(),
		switchOption("sign", "let a key sign commits, and not log in", func(t *Terms) *bool { return &t.Key.Sign }),
	}
}

// parseKey takes an ssh key's fingerprint or path, or a GPG key's ID.
func parseKey(s string, base Base) (Value, error) {
	if sum, ok := strings.CutPrefix(strings.TrimSpace(s), FingerprintPrefix); ok {
		sum = strings.TrimRight(sum, "=")
		if raw, err := base64.RawStdEncoding.Strict().DecodeString(sum); err != nil || len(raw) != 32 {
			return Value{}, fmt.Errorf("%.80q is not a whole fingerprint; `ssh-add -l` prints them", s)
		}
		return Value{Kind: Key, Name: FingerprintPrefix + sum}, nil
	}
	if id, ok := strings.CutPrefix(strings.TrimSpace(s), GPGPrefix); ok {
		id = strings.TrimPrefix(strings.ToUpper(strings.ReplaceAll(id, " ", "")), "0X")
		digits := strings.TrimSuffix(id, "!") // which picks that very subkey
		if n := len(digits); n != 16 && n != 40 && n != 64 || strings.Trim(digits, "0123456789ABCDEF") != "" {
			return Value{}, fmt.Errorf("%.80q is not a GPG key's fingerprint or long ID; `gpg --list-secret-keys` prints them", s)
		}
		return Value{Kind: Key, Name: GPGPrefix + id}, nil
	}
	v, err := parsePath(Key, s, base)
	return Value{Kind: Key, Name: v.Path}, err
}

// GPG reports whether a key is one of GPG's.
func (v Value) GPG() bool { return strings.HasPrefix(v.Name, GPGPrefix) }

func (r Rule) checkKey() error {
	switch terms := r.Terms(); {
	case terms.Key.Sign && terms.Server != Value{}:
		return errors.New("a key that signs commits takes no host; to log in with it too, grant it a second time")
	case !terms.Key.Sign && r.GPG():
		return errors.New("a GPG key can only sign commits, so its grant needs sign")
	}
	return nil
}

// Keys returns the grants in force of keys that sign commits, or else of those that log in.
func (p *Policy) Keys(sign bool) (grants []*Rule) {
	for _, r := range p.Of(Key) {
		if !r.Deny && r.Terms().Key.Sign == sign && p.Decide(r.Value).Allowed {
			grants = append(grants, r)
		}
	}
	return grants
}

// Logins returns the ssh grants for a name as it is given to ssh. usual is the
// port that ssh's configuration gives that name, which is what a grant with no
// port of its own stands for.
func (p *Policy) Logins(name Host, port, usual uint16) (grants []*Rule) {
	if deny := p.Connect(Endpoint{Host: name, Port: port}).Rule; deny != nil && deny.Deny {
		return nil
	}
	for r := range p.matching(name) {
		if r.Kind == SSH && !r.Deny && r.reaches(name) && (r.Port == 22 && port == usual || r.Port != 22 && port == r.Port) &&
			p.Connect(Endpoint{Host: name, Port: r.Port}).Allowed {
			grants = append(grants, r)
		}
	}
	return grants
}

// LogsInAs reports whether an ssh grant covers a value's user too, if it has one.
func (p *Policy) LogsInAs(v Value) bool {
	return v.User == "" || slices.ContainsFunc(p.Logins(v.Host, v.Port, 22), func(r *Rule) bool { return r.User == "" || r.User == v.User })
}

// Stricter reports whether a asks the user more often than b.
func (a Ask) Stricter(b Ask) bool { return a != b && (a == AskAlways || b == AskNever) }

package policy

import "fmt"

// Terms are the conditions of a grant of a key, a token or a folder, and of a role.
type Terms struct {
	Server Value // where a credential may be used
	Ask    Ask
	Key    KeyTerms
	Token  TokenTerms
	Folder FolderTerms
	Role   RoleTerms
}

// Terms returns the rule's conditions, which are zero for most kinds.
func (r Rule) Terms() Terms {
	if r.terms == nil {
		return Terms{}
	}
	return *r.terms
}

// With returns the rule under other conditions.
func (r Rule) With(terms Terms) Rule {
	r.terms = &terms
	return r
}

// Ask says how often the user confirms the use of a credential.
type Ask string

const (
	AskNever  Ask = ""
	AskLaunch Ask = "launch"
	AskAlways Ask = "always"
)

// Option is one of the terms: a key of a grant's entry in a policy file, and a
// flag of `cordon allow`.
type Option struct {
	Name   string
	Help   string // "" where cordon sets it itself, so that there is no flag
	Switch bool   // its text is "true" or ""
	get    func(Terms) string
	set    func(*Terms, string) error
}

// Options lists what grants of a kind can be given.
func (k Kind) Options() []Option {
	switch k {
	case Key:
		return keyOptions()
	case Token:
		return tokenOptions()
	case Folder:
		return folderOptions()
	}
	return nil
}

// Of returns the option's text in a rule, or "".
func (o Option) Of(r Rule) string { return o.get(r.Terms()) }

// Set returns the rule with the option set from its text.
func (o Option) Set(r Rule, text string) (Rule, error) {
	terms := r.Terms()
	err := checkText(o.Name, text)
	if err == nil {
		err = o.set(&terms, text)
	}
	return r.With(terms), err
}

func textOption(name, help string, field func(*Terms) *string) Option {
	return Option{
		Name: name, Help: help,
		get: func(t Terms) string { return *field(&t) },
		set: func(t *Terms, text string) error { *field(t) = text; return nil },
	}
}

func switchOption(name, help string, field func(*Terms) *bool) Option {
	return Option{
		Name: name, Help: help, Switch: true,
		get: func(t Terms) string { return map[bool]string{true: "true"}[*field(&t)] },
		set: func(t *Terms, text string) error { *field(t) = text == "true"; return nil },
	}
}

// hostOption reads the server as a grant of a kind.
func hostOption(kind Kind) Option {
	return Option{
		Name: "host", Help: "the server at which a key or a token may be used",
		get: func(t Terms) string { return t.Server.String() },
		set: func(t *Terms, text string) (err error) {
			t.Server, err = ParseGrant(kind, text, Base{})
			return err
		},
	}
}

func askOption() Option {
	return Option{
		Name: "ask", Help: "confirm a key or a token once for each launch, or always",
		get: func(t Terms) string { return string(t.Ask) },
		set: func(t *Terms, text string) error {
			if t.Ask = Ask(text); t.Ask != AskLaunch && t.Ask != AskAlways {
				return fmt.Errorf("ask takes launch or always, not %.40q", text)
			}
			return nil
		},
	}
}

// Check says what is wrong with a grant's terms as a whole.
func (r Rule) Check() error {
	switch {
	case r.Deny:
		return nil
	case r.Kind == Key:
		return r.checkKey()
	case r.Kind == Token:
		return r.checkToken()
	case r.Kind == Folder:
		return r.checkFolder()
	}
	return nil
}

// Covers reports whether revoking r takes another grant away. A credential with
// no server stands for all of its grants.
func (r Rule) Covers(other Rule) bool {
	if r.Kind == Folder {
		return other.Kind == Folder && r.Name == other.Name
	}
	return r.Value == other.Value && (r.terms == nil || r.Replaces(other))
}

// Replaces reports whether storing r leaves no room for another grant.
func (r Rule) Replaces(other Rule) bool {
	if r.Kind == Folder {
		return r.Covers(other)
	}
	return r.Value == other.Value && r.Terms().Server == other.Terms().Server && r.Terms().Key.Sign == other.Terms().Key.Sign
}

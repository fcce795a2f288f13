package policy

// Builtin makes the rules that cordon and its features bring themselves.
type Builtin struct {
	Layer Layer
	Why   string
}

// ByDefault starts rules that the user's grants and denies can change.
func ByDefault(why string) Builtin { return Builtin{Default, why} }

// Allow makes a rule for each absolute path, variable or host name.
func (b Builtin) Allow(kind Kind, values ...string) []Rule { return b.rules(kind, false, values) }

// Deny is Allow's opposite.
func (b Builtin) Deny(kind Kind, values ...string) []Rule { return b.rules(kind, true, values) }

// Rule makes one allow rule.
func (b Builtin) Rule(v Value) Rule {
	return Rule{Value: v, Source: Source{Layer: b.Layer, Why: b.Why}}
}

func (b Builtin) rules(kind Kind, deny bool, values []string) []Rule {
	rules := make([]Rule, len(values))
	for i, text := range values {
		v := Value{Kind: kind}
		switch {
		case kind.File():
			v.Path = text
		case kind == Env:
			v.Name = text
		default:
			v.Host.Name = text
		}
		rules[i] = b.Rule(v)
		rules[i].Deny = deny
	}
	return rules
}

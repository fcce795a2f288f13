package sbpl

import "slices"

// Rule allows or denies operations. Make one with [Allow] or [Deny].
type Rule struct {
	allow     bool
	ops       []operation
	filter    *Filter // nil if the rule matches everything
	modifiers []Modifier
	comment   string
	at        location
	weight    int // see Filter.weight
}

// Pos is where a loaded rule starts.
func (r Rule) Pos() Position { return r.at.position() }

func (r *Rule) action() string { return actionName(r.allow) }

func actionName(allow bool) string {
	if allow {
		return "allow"
	}
	return "deny"
}

func (r *Rule) governs(op Operation) bool {
	return slices.ContainsFunc(r.ops, func(o operation) bool { return o.ranksAs == op })
}

func (r *Rule) reaches(family string) bool {
	return slices.ContainsFunc(r.ops, func(o operation) bool { return o.ranksAs.reaches(family) })
}

func (r *Rule) weigh() {
	r.weight = nodeWeight * len(r.ops)
	if r.filter != nil {
		r.weight += r.filter.weight
	}
	for _, m := range r.modifiers {
		r.weight += nodeWeight + len(m.arg) + m.rulesWeight
	}
}

// Modifier changes what happens when a rule matches, not whether it does.
type Modifier struct {
	kind *modifierKind // nil for apply-message-filter
	arg  string

	// The rules inside apply-message-filter.
	rules       []Rule
	rulesWeight int
}

type modifierKind struct {
	name      string
	takes     argumentKind
	notOnDeny bool
}

var modifierKinds = [...]modifierKind{
	{"report", takesNothing, true},
	{"no-sandbox", takesNothing, true},
	{"grant", takesNothing, true},
	{"no-log", takesNothing, false},
	{"no-report", takesNothing, false},
	{"message", takesName, false},
	{"errno", takesNumber, false},
	{"send-signal", takesNumber, false},
	{"telemetry", takesNothing, false},
	{"telemetry-backtrace", takesNothing, false},
	{"no-callout", takesNothing, false},
	{"partial-symbolication", takesNothing, false},
}

func findModifier(name string) *modifierKind {
	for i := range modifierKinds {
		if modifierKinds[i].name == name {
			return &modifierKinds[i]
		}
	}
	return nil
}

func modifierNames() []string {
	names := make([]string, len(modifierKinds))
	for i, m := range &modifierKinds {
		names[i] = m.name
	}
	return names
}

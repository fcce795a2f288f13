// Package policy holds cordon's rules as values, and the one decision function
// for each kind of access. Whatever enforces or explains a verdict calls these.
// Nothing is allowed without a rule, and it does no I/O.
package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"cordon/internal/voice"
)

// Layer says who made a rule.
type Layer string

const (
	Default    Layer = "default" // built in; a deny here yields to a grant that names it
	Fixed      Layer = "fixed"   // built in; nothing overrides it
	System     Layer = "system"
	User       Layer = "user"
	Project    Layer = "project"
	Repository Layer = "repository"
	Launch     Layer = "launch" // the project itself, and paths named on the command line
)

// Source says where a rule comes from.
type Source struct {
	Layer  Layer
	File   string
	Line   int
	Why    string // for a rule that is in no file
	Preset string // for a rule that is part of one
}

func (s Source) String() string {
	switch {
	case s.File == "":
		return string(s.Layer) + ": " + s.Why
	case s.Preset != "":
		return "preset " + s.Preset + ", in " + Source{s.Layer, s.File, s.Line, s.Why, ""}.String()
	case s.Line == 0:
		return s.File + " (" + s.Why + ")"
	}
	return fmt.Sprintf("%s:%d", s.File, s.Line)
}

// Rule allows or denies one value.
type Rule struct {
	Value
	Deny    bool
	AnyHost bool      // on macOS, the user has agreed to open a web or DNS port to every host
	Until   time.Time // zero: for good
	Source  Source

	terms *Terms // behind a pointer, since a launch copies hundreds of rules that have none
}

// Effect is "allow" or "deny".
func (r Rule) Effect() string {
	if r.Deny {
		return "deny"
	}
	return "allow"
}

func (r Rule) String() string {
	return fmt.Sprintf("%s %s %s%s, from %s", r.Effect(), r.Kind, r.Value, r.Flags(), r.Source)
}

// Flags returns the rule's terms as `cordon allow` takes them, each after a space.
func (r Rule) Flags() (flags string) {
	if table := r.Terms().Role.RoleTable; table != nil {
		return table.Text()
	}
	for _, option := range r.Kind.Options() {
		if text := option.Of(r); text != "" && option.Help != "" {
			if flags += " --" + option.Name; !option.Switch {
				flags += " " + voice.Word(text)
			}
		}
	}
	return flags
}

// Expired reports whether the rule has run out at now.
func (r Rule) Expired(now time.Time) bool { return !r.Until.IsZero() && !now.Before(r.Until) }

// Verdict is a decision and the rule behind it. Rule is nil when none applies.
type Verdict struct {
	Allowed bool
	Rule    *Rule
}

func verdictOf(rule *Rule) Verdict { return Verdict{rule != nil && !rule.Deny, rule} }

// Grantable reports whether `cordon allow` could turn this refusal around.
func (v Verdict) Grantable() bool {
	return !v.Allowed && (v.Rule == nil || v.Rule.Source.Layer == Default)
}

// Policy is the rules of all layers that are in force at one moment.
type Policy struct {
	Rules []Rule

	// Indexes, so that a decision does not slow down as grants pile up.
	byPath map[string][]*Rule
	byHost map[Host][]*Rule
	ranges []*Rule
	byName []*Rule
}

// New returns the policy that rules amount to at now. It keeps the slice, which must not change afterwards.
func New(rules []Rule, now time.Time) *Policy {
	if expired := func(r Rule) bool { return r.Expired(now) }; slices.ContainsFunc(rules, expired) {
		rules = slices.DeleteFunc(slices.Clone(rules), expired)
	}
	p := &Policy{Rules: slices.Clip(rules), byPath: map[string][]*Rule{}, byHost: map[Host][]*Rule{}}
	for i := range rules {
		switch r := &rules[i]; {
		case r.Kind.File():
			p.byPath[r.Path] = append(p.byPath[r.Path], r)
		case !r.Kind.Network():
			p.byName = append(p.byName, r)
		case r.Host.Range.IsValid() && !r.Host.Range.IsSingleIP():
			p.ranges = append(p.ranges, r)
		default:
			p.byHost[r.Host] = append(p.byHost[r.Host], r)
		}
	}
	return p
}

// NextExpiry returns when the first rule runs out, or the zero time.
func (p *Policy) NextExpiry() (next time.Time) {
	for _, r := range p.Rules {
		if !r.Until.IsZero() && (next.IsZero() || r.Until.Before(next)) {
			next = r.Until
		}
	}
	return next
}

// Decide answers for a value as `cordon why` takes it. A path must be resolved.
func (p *Policy) Decide(v Value) Verdict {
	switch {
	case v.Kind.File():
		return p.File(v.Kind, v.Path)
	case !v.Kind.Network():
		return p.named(v.Kind, v.Name)
	}
	var verdict Verdict
	for _, port := range v.Ports() {
		if verdict = p.Connect(Endpoint{v.Kind == UDP, v.Host, port}); !verdict.Allowed {
			break
		}
	}
	return verdict
}

// Of returns the rules, denies included, of a kind that is neither a host nor a path.
func (p *Policy) Of(kind Kind) (rules []*Rule) {
	for _, r := range p.byName {
		if r.Kind == kind {
			rules = append(rules, r)
		}
	}
	return rules
}

// Variable decides whether an environment variable is passed in.
func (p *Policy) Variable(name string) Verdict { return p.named(Env, name) }

func (p *Policy) named(kind Kind, name string) Verdict {
	var allow, byDefault *Rule
	for _, r := range p.byName {
		prefix, open := strings.CutSuffix(r.Name, "*")
		switch {
		case r.Kind != kind || r.Name != name && (!open || !strings.HasPrefix(name, prefix)):
		case r.Source.Layer == Default:
			if byDefault == nil || r.Deny {
				byDefault = r
			}
		case r.Deny:
			return verdictOf(r)
		default:
			allow = r
		}
	}
	if allow == nil {
		return verdictOf(byDefault)
	}
	return verdictOf(allow)
}

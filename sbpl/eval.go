package sbpl

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Verdict is what a profile decides about an access.
type Verdict struct {
	Allowed bool `json:"allowed"`
	// Rule is the deciding rule, with only the filter that matched. It is nil
	// when macOS decides without one.
	Rule *Rule `json:"-"`
	// Reason is the rule's position and text, or why no rule was needed.
	Reason string `json:"reason"`
	// Notes are what was assumed on the way.
	Notes []string `json:"notes,omitempty"`
}

// String returns "allow" or "deny", the reason and each note, a line each.
func (v Verdict) String() string {
	lines := []string{actionName(v.Allowed), v.Reason}
	for _, note := range v.Notes {
		lines = append(lines, "note: "+note)
	}
	return strings.Join(lines, "\n")
}

// Eval decides an access. The most specific operation that has a matching rule
// decides, wherever that rule stands. On one operation a filtered rule beats an
// unfiltered one, and only among equals does the last win.
func (p *Profile) Eval(a Access) Verdict {
	e := evaluation{profile: p, Access: a}
	e.notes = slices.Clone(a.notes)
	if path, ok := a.get("path"); ok {
		e.folded = fold(path)
	}
	v := e.decide()
	e.noteExceptions(v.Allowed)
	if v.Rule != nil {
		v.Reason = fmt.Sprintf("%s: %s", v.Rule.Pos(), v.Rule)
	}
	for _, note := range e.notes {
		v.Notes = append(v.Notes, printable(note))
	}
	return v
}

type evaluation struct {
	profile *Profile
	Access
	folded string // the path, in the form in which paths are compared
}

func (e *evaluation) note(text string) {
	if !slices.Contains(e.notes, text) {
		e.notes = append(e.notes, text)
	}
}

func (e *evaluation) decide() Verdict {
	if why := e.neverChecked(); why != "" {
		if r := e.ruleOn(e.op); r != nil && r.allow {
			return decidedBy(r)
		}
		return Verdict{Allowed: true, Reason: why}
	}
	for op := e.op; op != Default; op = op.parent() {
		if r := e.ruleOn(op); r != nil {
			return decidedBy(r)
		}
		if op == NetworkBind {
			// Whoever may listen may bind.
			if r := e.ruleOn(NetworkInbound); r != nil && r.allow {
				return decidedBy(r)
			}
		}
	}
	r := e.ruleOn(Default)
	if r != nil && r.allow {
		return decidedBy(r)
	}
	if e.escapesDefault() {
		return Verdict{Allowed: true, Reason: "no rule matches, and (deny default) does not cover " + string(e.op)}
	}
	if e.op == FileLink || e.op == FileClone {
		e.note("it is not known whether (deny default) covers " + string(e.op) + "; name it in a rule")
	}
	if r == nil {
		return Verdict{Reason: "no rule matches, and without a default rule the default is deny"}
	}
	return decidedBy(r)
}

func decidedBy(r *Rule) Verdict { return Verdict{Allowed: r.allow, Rule: r} }

// neverChecked says why no profile can deny the access, or returns "".
func (e *evaluation) neverChecked() string {
	if target, _ := e.get("target"); target == string(Self) && (e.op == Signal || e.op == "mach-task-name") {
		return "macOS always allows " + string(e.op) + " on the process itself"
	}
	if domain, ok := e.get("socket-domain"); ok && (sameConstant(domain, "AF_INET") || sameConstant(domain, "AF_INET6")) {
		return "macOS does not check the creation of IP sockets"
	}
	return ""
}

// escapesDefault reports whether the operation is allowed until a rule names it.
func (e *evaluation) escapesDefault() bool {
	switch e.op {
	case "iokit-get-properties", FileMapExecutable, FileTestExistence, "dynamic-code-generation":
		return true
	}
	if e.op == SystemFcntl || e.op.within("syscall") {
		return e.profile.version == 1
	}
	return e.op.within("process-info") || e.op.within("nvram")
}

// ruleOn returns the rule on exactly op that decides, cut down to the filter
// that matched, or nil.
func (e *evaluation) ruleOn(op Operation) *Rule {
	var unfiltered *Rule
	for i := len(e.profile.rules) - 1; i >= 0; i-- {
		switch r := &e.profile.rules[i]; {
		case !r.governs(op):
		case r.filter != nil:
			alternatives := r.filter.alternatives()
			if j := slices.IndexFunc(alternatives, e.matches); j >= 0 {
				decider := *r
				decider.filter = &alternatives[j]
				return &decider
			}
		case unfiltered == nil:
			unfiltered = new(*r)
		}
	}
	return unfiltered
}

// noteExceptions keeps the answer for a wildcard from passing as the answer for
// every operation below it.
func (e *evaluation) noteExceptions(allowed bool) {
	if !strings.HasSuffix(string(e.op), "*") {
		return
	}
	var others []string
	for _, op := range &operations {
		if op == e.op || !op.within(e.op.stem()) {
			continue
		}
		if r := e.ruleOn(op); r != nil && r.allow != allowed {
			others = append(others, string(op))
		}
	}
	if others != nil {
		e.note("more specific rules " + actionName(!allowed) + " " + strings.Join(others, ", "))
	}
}

func (e *evaluation) matches(f Filter) bool {
	switch f.kind {
	case filterAny:
		return slices.ContainsFunc(f.children, e.matches)
	case filterAll:
		return !slices.ContainsFunc(f.children, func(child Filter) bool { return !e.matches(child) })
	case filterNot:
		return !e.matches(f.children[0])
	}
	attr := f.test.attr
	if attr.takes == takesAddress {
		return e.matchesAddress(&f)
	}
	actual, known := e.get(attr.name)
	switch {
	case !known:
		// Mach names and IP addresses are fully described: they have no other kind of name, and no path.
		if attr.suits(e.op) && e.endpoint == nil && !strings.HasPrefix(attr.families, string(MachLookup)) {
			e.note("the target does not give " + attr.name + ", so filters on it do not match")
		}
		return false
	case attr.takes == takesPath && f.regex != nil:
		return f.regex.matches(norm.NFC.String(actual))
	case attr.takes == takesPath:
		return f.test.match.compare(fold(f.arg), e.folded)
	case attr.takes == takesNumber:
		return sameConstant(f.arg, actual)
	case attr.name == "target":
		return includesProcess(f.arg, actual)
	case attr.name == "vnode-type":
		e.note("the target is taken to be a " + actual)
		return f.arg == actual || f.arg == "TTY" && strings.HasPrefix(e.folded, "/dev/tty")
	case f.regex != nil:
		return f.regex.matches(actual)
	}
	return f.test.match.compare(f.arg, actual)
}

func (m matchKind) compare(pattern, actual string) bool {
	switch m {
	case matchPrefix:
		return strings.HasPrefix(actual, pattern)
	case matchSubpath:
		return isAtOrBelow(actual, pattern)
	case matchAncestors:
		return strings.TrimSuffix(pattern, "/") != strings.TrimSuffix(actual, "/") && isAtOrBelow(pattern, actual)
	}
	return actual == pattern
}

func isAtOrBelow(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

// fold removes the differences that macOS ignores in paths: case, and whether
// accents are composed.
func fold(path string) string {
	return norm.NFC.String(strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, norm.NFD.String(path)))
}

func sameConstant(a, b string) bool {
	x, knownA := constantNumber(a)
	y, knownB := constantNumber(b)
	return a == b || knownA && knownB && x == y
}

// includesProcess reports whether (target group) covers a process.
func includesProcess(group, process string) bool {
	switch group {
	case "others":
		return false
	case string(SameSandbox):
		return process != "others" && process != "pgrp" // children inherit the sandbox
	case "pgrp":
		return process == group || process == string(Self)
	}
	return process == group
}

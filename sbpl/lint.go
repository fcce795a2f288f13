package sbpl

import (
	"slices"
	"strings"
)

// linter finds what macOS loads but does not apply as it reads.
type linter struct {
	in        *interp
	spellings map[spelling]bool // made when first needed
	suitable  []*attribute      // to the rule in hand, as far as seen
	families  []string          // of constants already reported as unchecked
}

// spelling is a path filter, with the rule that it is in.
type spelling struct {
	allow bool
	op    Operation // the rule's first
	match matchKind
	path  string
}

func (in *interp) lint() {
	in.checkTotalSize()
	l := linter{in: in}
	for i := range in.rules {
		r := &in.rules[i]
		l.suitable = l.suitable[:0]
		if p := ruleProblem(r); p != nil {
			in.warn(r.at, *p)
		}
		r.filter.eachTest(func(f *Filter, alone bool) {
			if p := l.filterProblem(r, f, alone); p != nil {
				in.warn(f.at, *p)
			}
		})
	}
}

func ruleProblem(r *Rule) *problem {
	for _, op := range r.ops {
		if op.name.isInert() {
			return &problem{string(op.name) + " no longer governs anything", "remove it"}
		}
	}
	for _, m := range r.modifiers {
		if m.kind != nil && m.kind.name == "no-sandbox" && !r.reaches("process-exec") {
			return &problem{"no-sandbox applies only to process-exec", "remove it"}
		}
	}
	return nil
}

func (l *linter) filterProblem(r *Rule, f *Filter, alone bool) *problem {
	attr := f.test.attr
	if !slices.Contains(l.suitable, attr) {
		if !slices.ContainsFunc(r.ops, func(op operation) bool { return attr.suits(op.ranksAs) }) {
			return &problem{
				f.test.name + " never matches " + string(r.ops[0].name),
				"it is a filter for these operations: " + strings.ReplaceAll(attr.families, " ", ", "),
			}
		}
		l.suitable = append(l.suitable, attr)
	}
	if f.regex != nil && f.regex.warning != nil {
		return f.regex.warning
	}
	switch attr.takes {
	case takesPath:
		return l.pathProblem(r, f)
	case takesAddress:
		if alone && f.protocol != "unix-socket" {
			return directionProblem(r, f)
		}
	case takesName:
		if f.regex == nil && strings.HasSuffix(f.arg, "*") {
			return &problem{cite(f.arg) + " is not a glob: the * matches only itself", "use " + attr.name + "-prefix without the *"}
		}
	case takesKeyword:
		if attr.name == "target" && f.arg == "others" {
			return &problem{"(target others) matches nothing", "deny the operation, then allow (target self) and (target same-sandbox)"}
		}
	case takesNumber:
		return l.constantProblem(f.arg)
	}
	return nil
}

func directionProblem(r *Rule, f *Filter) *problem {
	switch outbound := r.reaches(string(NetworkOutbound)); {
	case f.test.attr.name == "local" && outbound:
		return &problem{
			"(local " + f.protocol + " ...) on outbound traffic tests the source address, not the destination",
			"with port * it matches every connection; use remote for network-outbound, and local for network-bind and network-inbound",
		}
	case f.test.attr.name == "remote" && !outbound:
		return &problem{"(remote " + f.protocol + " ...) does not match a socket that binds or listens", "use local for network-bind and network-inbound"}
	}
	return nil
}

func (l *linter) constantProblem(name string) *problem {
	family := openFamily(name)
	if _, known := constantNumber(name); known || slices.Contains(l.families, family) {
		return nil
	}
	l.families = append(l.families, family)
	return &problem{
		"the spelling of " + clip(name, 120) + " and other " + family + " names is not checked",
		"macOS rejects one that its release lacks; a number works on every release",
	}
}

// isRooted reports whether a path is absolute, or starts with a variable.
func isRooted(path string) bool { return strings.HasPrefix(path, "/") || strings.HasPrefix(path, "${") }

// pathProblem rests on one fact: the kernel resolves the path that is accessed,
// and compares the rule's text with that as it stands.
func (l *linter) pathProblem(r *Rule, f *Filter) *problem {
	path, match := f.arg, f.test.match
	never := func(why, hint string) *problem { return &problem{cite(path) + " never matches: " + why, hint} }
	switch {
	case match == matchAncestors, match == matchPrefix && path == "":
		return nil
	case match == matchRegex:
		return l.aliasProblem(r, f)
	case strings.Contains(path, "${"):
		return never("${...} is variable syntax in a path", "pass the value with -D, and use (param ...)")
	case !isRooted(path):
		return never("it is not absolute", "start it with /; ~ and $HOME are not expanded, so pass the folder with -D")
	case strings.Contains(path, "//"):
		return never("it has a doubled slash", "remove one; a parameter such as $TMPDIR may end in a slash")
	case strings.Contains(path, "/./"), strings.Contains(path, "/../"),
		match != matchPrefix && (strings.HasSuffix(path, "/.") || strings.HasSuffix(path, "/..")):
		return never("it has a . or .. component", "write the resolved path")
	case strings.Contains(path, "/*") || strings.HasSuffix(path, "*"):
		return &problem{cite(path) + " is not a glob: the * matches only itself", "use subpath, prefix or regex"}
	case match == matchExact && path != "/" && strings.HasSuffix(path, "/"):
		return never("it ends in a slash", "remove the slash")
	}
	if p := l.aliasProblem(r, f); p != nil {
		return p
	}
	if match == matchSubpath && path != "/" && strings.HasSuffix(path, "/") {
		return &problem{cite(path) + " ends in a slash, which some macOS releases do not match", "remove the slash"}
	}
	return nil
}

// aliasProblem reports a path that the kernel knows by another name, unless a
// like rule gives that name too: writing both is the usual defence.
func (l *linter) aliasProblem(r *Rule, f *Filter) *problem {
	anchor, path := "", f.arg
	if f.test.match == matchRegex {
		if !strings.HasPrefix(path, "^") || strings.Contains(path, "/private") {
			return nil
		}
		anchor, path = "^", path[1:]
	}
	real, why := "", ""
	if link := privateLink(path, anchor != ""); link != "" {
		if path == link && f.test.match == matchExact {
			return nil // the link itself, whose metadata must be readable to follow it
		}
		real, why = "/private"+path, link+" is a symlink to /private"+link
	} else if short, ok := cutDataVolume(path); ok {
		real, why = short, "the kernel matches paths without "+dataVolume
	}
	if real == "" || l.isSpelt(spelling{r.allow, r.ops[0].ranksAs, f.test.match, anchor + real}) {
		return nil
	}
	return &problem{cite(f.arg) + " never matches what it names: " + why, "write " + cite(anchor+real)}
}

func (l *linter) isSpelt(s spelling) bool {
	if l.spellings == nil {
		l.spellings = make(map[spelling]bool)
		for _, r := range l.in.rules {
			r.filter.eachTest(func(f *Filter, _ bool) {
				l.spellings[spelling{r.allow, r.ops[0].ranksAs, f.test.match, f.arg}] = true
			})
		}
	}
	return l.spellings[s]
}

// privateLink returns the symlink into /private that path starts with, or "".
func privateLink(path string, isRegex bool) string {
	for _, link := range [...]string{"/tmp", "/var", "/etc"} {
		if rest, ok := strings.CutPrefix(path, link); ok && (rest == "" || rest[0] == '/' || isRegex && rest[0] == '(') {
			return link
		}
	}
	return ""
}

const dataVolume = "/System/Volumes/Data"

// cutDataVolume returns the short spelling of a path below the data volume.
func cutDataVolume(path string) (string, bool) {
	short, ok := strings.CutPrefix(path, dataVolume)
	return short, ok && len(short) > 1 && short[0] == '/'
}

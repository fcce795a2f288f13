package policy

import (
	"iter"
	"path/filepath"
	"strings"
)

// File decides on reading, writing or connecting to a resolved path. A deny
// anywhere above it wins, except that a default deny yields to an allow of the
// denied path itself or of something inside it.
func (p *Policy) File(access Kind, path string) Verdict {
	var nearest *Rule
	for dir := range Upward(path) {
		var here *Rule
		for _, r := range p.byPath[dir] {
			switch {
			case !r.governs(access):
			case r.Deny && r.Source.Layer != Default:
				return verdictOf(r)
			case here == nil || r.weight() > here.weight():
				here = r
			}
		}
		if nearest == nil {
			nearest = here
		}
	}
	return verdictOf(nearest)
}

// governs: what may be written may be read, and what is hidden is closed to everything.
func (r *Rule) governs(access Kind) bool {
	if r.Deny {
		return r.Kind == access || r.Kind == Read
	}
	return r.Kind == access || r.Kind == Write && access == Read
}

// weight orders the rules on one path: grants, default denies, default allows.
func (r *Rule) weight() int {
	switch {
	case r.Source.Layer != Default:
		return 2
	case r.Deny:
		return 1
	}
	return 0
}

// Upward yields a clean absolute path, then each of its ancestors.
func Upward(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(path) && len(path) > 1 {
			path = path[:max(strings.LastIndexByte(path, filepath.Separator), 1)]
		}
	}
}

// Within reports whether path is dir or lies below it. Both are clean.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

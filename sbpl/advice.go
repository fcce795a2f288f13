package sbpl

import (
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// unboundHint says what was probably meant by a name that is not bound.
func (in *interp) unboundHint(s *symbol) string {
	if s.onlyInV1 {
		return "this name exists only in (version 1)"
	}
	if hint := commonMistake(s.name); hint != "" {
		return hint
	}
	if guess := nearest(s.name, in.knownNames()); guess != "" {
		return "did you mean " + guess + "?"
	}
	if strings.HasSuffix(s.name, "*") {
		return "* is part of certain operation names, not a glob"
	}
	return "define it first, or guard a name from another macOS release with (when (defined? 'NAME) ...)"
}

func commonMistake(name string) string {
	switch name {
	case "glob", "wildcard":
		return "there are no globs; use subpath, prefix or regex"
	case "domain", "host", "hostname", "port", "cidr", "localhost":
		return `the network is filtered by port, not by host: write (remote tcp "*:443"), or (remote tcp "localhost:PORT") for a proxy`
	case "setenv", "unsetenv", "env":
		return "a profile cannot change the environment; set variables before the program starts"
	case "file-write-mount":
		return "current macOS calls it file-mount"
	case "file-write-unmount", "file-write-umount":
		return "current macOS calls it file-unmount"
	case "TIOCSTI":
		return "only newer macOS releases have this name; write its number, 2147578994"
	}
	switch {
	case strings.HasPrefix(name, "TIOC"):
		return "names of terminal ioctls depend on the macOS release; write the number"
	case strings.HasPrefix(name, "home-"):
		return `this is not built in; define it, as in (define (home-subpath p) (subpath (string-append (param "HOME") p)))`
	case strings.HasPrefix(name, "//"), strings.HasPrefix(name, "/*"):
		return "comments start with ';'"
	case strings.ContainsAny(name, "/~“”"):
		return "put a path in straight double quotes"
	case strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return "the name holds an invisible character; type it again"
	}
	return ""
}

func (in *interp) knownNames() []string {
	names := append(operationNames(), modifierNames()...)
	names = append(names, strings.Fields("allow deny version import param with with-filter require-all require-any require-not "+
		"literal subpath prefix regex path-ancestors iokit-user-client-class define lambda string-append regex-quote")...)
	for _, a := range &attributes {
		names = append(names, a.name)
		if a.takes == takesName || a.takes == takesPath {
			names = append(names, a.name+"-prefix", a.name+"-regex")
		}
	}
	for _, c := range &constants {
		names = append(names, c.name)
	}
	for name, s := range in.symbols {
		if s.global != nil && !s.onlyInV1 {
			names = append(names, name)
		}
	}
	return append(append(append(names, processKeywords[:]...), vnodeKeywords[:]...), protocolKeywords[:]...)
}

func operationNames() []string {
	names := []string{string(ProcessExec)}
	for _, op := range &operations {
		names = append(names, string(op))
	}
	return names
}

// nearest returns the name that is a few edits from word, or "". A tie goes to
// the first in alphabetical order, so that the hint is the same on every run.
func nearest(word string, names []string) string {
	if len(word) > longestName {
		return ""
	}
	best, least := "", min(3, len(word)/3)
	for _, name := range names {
		if len(name) > len(word)+least || len(name) < len(word)-least {
			continue
		}
		d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name))
		if d < least || d == least && (best == "" || name < best) {
			best, least = name, d
		}
	}
	return best
}

func oneOfHint(choices []string) string {
	return "write one of these, without quotes: " + strings.Join(choices, ", ")
}

// wrongTypeHint blames a missing parameter where it can, as that is the usual cause.
func (in *interp) wrongTypeHint(got value) string {
	switch {
	case isFalse(got) && in.lastUnset != "":
		return "parameter " + cite(in.lastUnset) + " is not set; pass -D " + clip(in.lastUnset, 120) + "=VALUE"
	case isFalse(got):
		return "(param ...) gives #f when its parameter is not set; pass it with -D KEY=VALUE"
	}
	return "the value here is " + describe(got)
}

func (in *interp) illegalArgumentHint(got value) string {
	switch got.(type) {
	case *builtin, *closure:
		return `a filter goes in parentheses after the operation, as in (allow file-read* (subpath "/usr"))`
	case text:
		return "an operation has no quotes, and a string goes inside a filter such as (literal ...)"
	case keyword:
		return "a keyword goes inside a filter or modifier, as in (target self), (remote tcp) or (with report)"
	case *pair:
		return "spread a list with apply, as in (apply require-any LIST)"
	}
	return "a rule takes operations, filters and modifiers; " + in.wrongTypeHint(got)
}

func illegalFunctionHint(got value) string {
	if op, ok := got.(*operation); ok {
		return "an operation goes inside a rule, without parentheses of its own: (allow " + string(op.name) + " ...)"
	}
	return "the first item of a list must be a procedure; look for extra parentheses"
}

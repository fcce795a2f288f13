package sbpl

import (
	"fmt"
	"slices"
)

// What macOS enforces.
const (
	maxStringBytes  = 1023  // one string literal
	maxPatternBytes = 65535 // the patterns of one rule, compiled
	maxPathBytes    = 1024  // PATH_MAX
)

// Margins, since reports of the limits above differ.
const (
	safeStringBytes  = 900
	safePatternBytes = 48 << 10
)

// What this package enforces, so that any input gets a quick answer.
const (
	maxSourceBytes = 4 << 20 // a profile and its imports together
	maxSteps       = 1_000_000
	maxNesting     = 200 // of lists in the text, filters, and groups in a regex
	maxCallDepth   = 5000
	maxImportDepth = 32
	maxRuleWeight  = 8 << 20 // see Filter.weight
	maxWarnings    = 100

	bytesPerStep   = 16
	stepsPerImport = 1000
)

// spend counts work, so that a profile that loops or grows without end stops.
func (in *interp) spend(at location, steps int) {
	if in.steps += steps; in.steps > maxSteps {
		in.fail(at, fmt.Sprintf("profile takes more than the limit of %d steps to evaluate", maxSteps),
			"look for a loop that never ends, or a value that keeps growing")
	}
}

// enter guards each recursion; the caller defers leave.
func (in *interp) enter(at location) {
	if in.depth++; in.depth > maxCallDepth {
		in.fail(at, fmt.Sprintf("recursion is deeper than the limit of %d calls", maxCallDepth),
			"look for a procedure that calls itself without end")
	}
}

func (in *interp) leave() { in.depth-- }

// checkFilterSize stops filters that are built from themselves: they share
// memory, so they cost few steps to make and exponential time to walk.
func (in *interp) checkFilterSize(at location, f *Filter) {
	if f.depth > maxNesting {
		in.fail(at, fmt.Sprintf("filters are nested deeper than the limit of %d", maxNesting), "flatten them: require-any and require-all take many filters")
	}
	in.checkWeight(at, f.weight)
}

func (in *interp) checkWeight(at location, weight int) {
	if weight > maxRuleWeight {
		in.fail(at, "profile compilation failed: the rules are too large",
			"name parent folders instead of their contents, and look for a filter that is built from itself")
	}
}

// checkRuleSize rejects a rule only if it cannot fit even with every common
// prefix stored once. Nearer the limit, checkTotalSize warns.
func (in *interp) checkRuleSize(r *Rule) {
	r.weigh()
	in.weight += r.weight
	in.checkWeight(r.at, in.weight)
	if r.weight <= maxPatternBytes {
		return
	}
	size, previous := 0, ""
	for _, p := range distinctPatterns(*r) {
		shared := 0
		for shared < min(len(p), len(previous)) && p[shared] == previous[shared] {
			shared++
		}
		size, previous = size+len(p)-shared, p
	}
	if size > maxPatternBytes {
		in.fail(r.at, fmt.Sprintf("data object length %d exceeds maximum (%d)", size, maxPatternBytes),
			"this rule names too many paths; name their parent folders, or split it")
	}
}

func (in *interp) checkTotalSize() {
	size := 0
	for _, r := range in.rules {
		r.filter.eachTest(func(f *Filter, _ bool) { size += len(f.arg) })
	}
	if size <= safePatternBytes {
		return
	}
	size = 0 // count again, without repeats
	for _, p := range distinctPatterns(in.rules...) {
		size += len(p)
	}
	if size > safePatternBytes {
		largest := slices.MaxFunc(in.rules, func(a, b Rule) int { return a.weight - b.weight })
		in.warn(largest.at, problem{
			fmt.Sprintf("the profile holds %d bytes of patterns, and macOS may refuse more than about %d", size, safePatternBytes),
			"name parent folders instead of their contents; this is the largest rule",
		})
	}
}

func distinctPatterns(rules ...Rule) []string {
	var patterns []string
	for _, r := range rules {
		r.filter.eachTest(func(f *Filter, _ bool) { patterns = append(patterns, f.arg) })
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

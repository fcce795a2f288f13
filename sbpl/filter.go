package sbpl

import (
	"fmt"
	"slices"
	"strconv"
)

// Filter narrows a rule. The zero Filter matches nothing, as does every filter
// made from an empty list.
type Filter struct {
	kind     filterKind
	quoted   bool // arg is a string, not a number or keyword
	test     *test
	protocol string // of local and remote
	arg      string
	regex    *dialectRegex
	children []Filter

	// weight estimates the work of printing or evaluating the whole tree, in bytes.
	weight, depth int
	at            location
}

type filterKind uint8

const (
	filterNothing filterKind = iota
	filterTest
	filterAny
	filterAll
	filterNot
	// filterVacuous matches everything only because a list was empty. It
	// vanishes inside AllOf, and Build refuses it anywhere else.
	filterVacuous
)

const (
	nodeWeight      = 32
	regexByteWeight = 48
)

func newTest(t *test, arg string, quoted bool) Filter {
	f := Filter{kind: filterTest, test: t, arg: arg, quoted: quoted, weight: nodeWeight + len(arg)}
	if t.match == matchRegex {
		f.weight = nodeWeight + len(arg)*regexByteWeight
	}
	return f
}

func (f Filter) over(children ...Filter) Filter {
	f.children = children
	f.weight += nodeWeight
	for i := range children {
		f.weight += children[i].weight
		f.depth = max(f.depth, children[i].depth+1)
	}
	return f
}

// AnyOf matches when one of the filters does.
func AnyOf(filters ...Filter) Filter { return join(filterAny, filterNothing, filterVacuous, filters) }

// AllOf matches when each of the filters does.
func AllOf(filters ...Filter) Filter { return join(filterAll, filterVacuous, filterNothing, filters) }

// join combines filters, leaving out the neutral ones and stopping at one that decides.
func join(kind, neutral, deciding filterKind, filters []Filter) Filter {
	if len(filters) == 1 {
		return filters[0]
	}
	kept := make([]Filter, 0, len(filters))
	for _, f := range filters {
		switch f.kind {
		case deciding:
			return f
		case neutral:
		case kind:
			kept = append(kept, f.children...)
		default:
			kept = append(kept, f)
		}
	}
	switch len(kept) {
	case 0:
		return Filter{kind: neutral}
	case 1:
		return kept[0]
	}
	return Filter{kind: kind}.over(kept...)
}

// Not matches when f does not. Not of an empty list excludes nothing from an
// [AllOf]; on its own it would match everything, so [Build] refuses it.
func Not(f Filter) Filter {
	switch f.kind {
	case filterNothing:
		return Filter{kind: filterVacuous}
	case filterVacuous:
		return Filter{}
	}
	return Filter{kind: filterNot}.over(f)
}

// alternatives returns the filters that a rule lists.
func (f *Filter) alternatives() []Filter {
	if f.kind == filterAny {
		return f.children
	}
	return []Filter{*f}
}

// eachTest visits the leaves. One is "alone" if it is enough for f to match.
func (f *Filter) eachTest(visit func(leaf *Filter, alone bool)) {
	if f != nil {
		f.walk(true, visit)
	}
}

func (f *Filter) walk(alone bool, visit func(*Filter, bool)) {
	if f.kind == filterTest {
		visit(f, alone)
	}
	for i := range f.children {
		f.children[i].walk(alone && f.kind == filterAny, visit)
	}
}

// filterProcedure returns the procedures with which a profile makes filters.
func filterProcedure(name string) value {
	switch name {
	case "require-any":
		return &builtin{1, variadic, func(c *call) value { return c.checked(AnyOf(c.filters(0)...)) }}
	case "require-all":
		return &builtin{1, variadic, func(c *call) value { return c.checked(AllOf(c.filters(0)...)) }}
	case "require-not":
		return &builtin{1, 1, func(c *call) value { return c.checked(Not(c.filter(0))) }}
	case "sbpl-filter?":
		return predicate(is[*Filter])
	}
	t := findTest(name)
	if t == nil {
		return nil
	}
	switch t.attr.takes {
	case takesAddress:
		return &builtin{1, variadic, func(c *call) value { return c.checked(c.addressFilter(t)) }}
	case takesEntitlement:
		return &builtin{1, 2, func(c *call) value { return c.checked(newTest(t, c.str(0), true).over(c.filters(1)...)) }}
	case takesNothing:
		return &builtin{0, 0, func(c *call) value { return c.checked(newTest(t, "", false)) }}
	}
	return &builtin{1, variadic, func(c *call) value {
		return c.checked(c.anyOfArgs(0, func(i int) Filter { return c.testOn(t, i) }))
	}}
}

func (c *call) checked(f Filter) *Filter {
	c.in.checkFilterSize(c.at, &f)
	return &f
}

// anyOfArgs makes a filter of each argument from first on.
func (c *call) anyOfArgs(first int, filterOf func(i int) Filter) Filter {
	if len(c.args) == first+1 {
		return filterOf(first)
	}
	filters := make([]Filter, 0, len(c.args)-first)
	for i := first; i < len(c.args); i++ {
		f := filterOf(i)
		f.at = c.argAt(i)
		filters = append(filters, f)
	}
	return AnyOf(filters...)
}

// filter returns argument i, placed where it is used. A warning then points at
// the call of a helper such as home-subpath, not into its definition.
func (c *call) filter(i int) Filter {
	f := *arg[*Filter](c, i)
	c.in.spend(c.at, len(f.children))
	f.at = c.argAt(i)
	return f
}

func (c *call) filters(first int) []Filter {
	var filters []Filter
	for i := first; i < len(c.args); i++ {
		filters = append(filters, c.filter(i))
	}
	return filters
}

// testOn checks argument i against what the filter takes.
func (c *call) testOn(t *test, i int) Filter {
	v := c.args[i]
	switch t.attr.takes {
	case takesNumber:
		return newTest(t, c.integer(i, t.attr.name+" filter"), false)
	case takesKeyword:
		return newTest(t, c.keyword(i, t.attr.name+" filter", t.attr.keywords()), false)
	case takesAnything:
		if is[boolean](v) {
			return newTest(t, describe(v), false)
		}
	}
	if !is[text](v) {
		c.wrongType(i, t.attr.name+" filter", "pattern", c.in.wrongTypeHint(v))
	}
	f := newTest(t, c.str(i), true)
	switch {
	case t.match == matchSubpath && f.arg == "":
		c.in.fail(c.argAt(i), "empty subpath pattern", "a parameter or variable is empty; leave the filter out when it is")
	case t.match == matchAncestors && !isRooted(f.arg):
		c.in.fail(c.argAt(i), "path must start with a /", "give an absolute path")
	case t.match == matchRegex:
		c.in.checkWeight(c.at, f.weight)
		var p *problem
		if f.regex, p = parseRegex(f.arg, t.attr.takes == takesPath); p != nil {
			c.in.fail(c.argAt(i), p.message, p.hint)
		}
		f.weight += f.regex.span
	}
	return f
}

func (c *call) wrongType(i int, of, expected, hint string) {
	c.in.fail(c.argAt(i), fmt.Sprintf("invalid data type of %s; expected %s, got %s", of, expected, c.args[i].typeName()), hint)
}

// integer returns argument i, a number or a constant, as a profile spells it.
func (c *call) integer(i int, of string) string {
	switch v := c.args[i].(type) {
	case number:
		if v.isInteger() {
			return strconv.FormatInt(int64(v), 10)
		}
	case keyword:
		if isConstant(string(v)) {
			return string(v)
		}
	}
	c.wrongType(i, of, "integer", c.in.wrongTypeHint(c.args[i]))
	return ""
}

// keyword returns argument i, which must be one of choices.
func (c *call) keyword(i int, of string, choices []string) string {
	name := keywordName(c.args[i])
	if !slices.Contains(choices, name) {
		c.wrongType(i, of, "one of its keywords", oneOfHint(choices))
	}
	return name
}

// keywordName takes both tcp and 'tcp, as macOS binds a keyword to its own symbol.
func keywordName(v value) string {
	switch v := v.(type) {
	case keyword:
		return string(v)
	case *symbol:
		return v.name
	}
	return ""
}

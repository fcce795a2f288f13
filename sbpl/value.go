package sbpl

import (
	"math"
	"strconv"
	"strings"
)

// value is a Scheme value. Programs are values too, so macros can rewrite them.
type value interface {
	// typeName is what an error message calls the value's type.
	typeName() string
}

type (
	boolean bool
	number  float64 // exact for every integer that a filter can take
	char    byte    // strings are bytes on macOS, not Unicode
	text    string
	keyword string // a built-in name that stands for itself: tcp, self, AF_UNIX
	null    struct{}
)

// pair is a list cell. Nothing mutates a finished one, so lists have no cycles.
type pair struct {
	car, cdr value
	at       location // of car
}

// symbol is a name, interned for one load, with its global binding.
type symbol struct {
	name     string
	global   value
	resolved bool // global has been defined, or looked for among the built-in names
	onlyInV1 bool // global is a built-in that later versions drop
}

// closure is a procedure or macro that the profile defines.
type closure struct {
	name   string
	params []*symbol
	rest   *symbol
	body   []*pair
	env    *frame
	style  macroStyle
}

type macroStyle uint8

const (
	notMacro      macroStyle = iota
	takesForm                // (macro (name form) ...)
	takesOperands            // (define-macro (name a b) ...)
)

// builtin is a procedure whose arguments are evaluated first.
type builtin struct {
	min, max int
	run      func(c *call) value
}

// special is a form that decides what to evaluate.
type special struct {
	min, max int
	run      func(f *form) value
}

const variadic = math.MaxInt

// tail is what remains to evaluate of a form. Returning it instead of
// recursing lets a loop run in constant depth.
type tail struct {
	expr *pair
	env  *frame
}

func (boolean) typeName() string    { return "boolean" }
func (number) typeName() string     { return "number" }
func (char) typeName() string       { return "character" }
func (text) typeName() string       { return "string" }
func (keyword) typeName() string    { return "symbol" }
func (null) typeName() string       { return "empty list" }
func (*pair) typeName() string      { return "pair" }
func (*symbol) typeName() string    { return "symbol" }
func (*closure) typeName() string   { return "procedure" }
func (*builtin) typeName() string   { return "procedure" }
func (*special) typeName() string   { return "macro" }
func (tail) typeName() string       { return "expression" }
func (*operation) typeName() string { return "operation" }
func (*Filter) typeName() string    { return "filter" }
func (*Modifier) typeName() string  { return "modifier" }

func is[T value](v value) bool {
	_, ok := v.(T)
	return ok
}

func isFalse(v value) bool { return v == boolean(false) }

func (n number) String() string { return strconv.FormatFloat(float64(n), 'f', -1, 64) }

func (n number) isInteger() bool {
	return math.Trunc(float64(n)) == float64(n) && math.Abs(float64(n)) <= 1<<53
}

// describe shows a value in a message. It stays shallow, as a list may be huge.
func describe(v value) string {
	switch v := v.(type) {
	case boolean:
		if v {
			return "#t"
		}
		return "#f"
	case number:
		return clip(v.String(), 40)
	case text:
		return cite(string(v))
	case keyword:
		return clip(string(v), 120)
	case *symbol:
		return clip(v.name, 120)
	case *operation:
		return string(v.name)
	case null:
		return "()"
	case *builtin:
		return "#<FOREIGN PROCEDURE>"
	}
	return "#<" + strings.ToUpper(v.typeName()) + ">"
}

// listOnto conses items onto end.
func listOnto(at location, items []value, end value) value {
	for i := len(items) - 1; i >= 0; i-- {
		end = &pair{items[i], end, at}
	}
	return end
}

// cellsOf returns the cells of a list, and what it ends in: null if it is proper.
func (in *interp) cellsOf(at location, list value) (cells []*pair, end value) {
	for {
		p, ok := list.(*pair)
		if !ok {
			in.spend(at, len(cells))
			return cells, list
		}
		cells, list = append(cells, p), p.cdr
	}
}

func cars(cells []*pair) []value {
	items := make([]value, len(cells))
	for i, p := range cells {
		items[i] = p.car
	}
	return items
}

package sbpl

import (
	"fmt"
	"slices"
)

// interp is the state of one load.
type interp struct {
	opts    Options
	symbols map[string]*symbol

	version   int
	rules     []Rule
	warnings  []*Diagnostic
	enclosing enclosing
	importing []string // the files being evaluated, outermost first
	lastUnset string   // the latest parameter found missing in this top-level form

	// The top-level form being evaluated, and where its text ends.
	top    location
	topEnd int

	steps, depth, weight, sourceBytes int
}

// fail ends the load. It panics, as go/parser does, so that each procedure
// need not pass errors up; Load recovers.
func (in *interp) fail(at location, message, hint string) {
	d := problem{message, hint}.at(at, SeverityError)
	if at.src != in.top.src || at.offset < in.top.offset || at.offset > in.topEnd {
		d.Caller = in.top.position()
	}
	panic(d)
}

func (in *interp) warn(at location, p problem) {
	if len(in.warnings) > maxWarnings {
		return
	}
	// A procedure that is called often would say the same thing each time.
	if slices.ContainsFunc(in.warnings, func(d *Diagnostic) bool { return d.at == at }) {
		return
	}
	if len(in.warnings) == maxWarnings {
		p = problem{"more warnings are not shown", "fix those above and check again"}
	}
	in.warnings = append(in.warnings, p.at(at, SeverityWarning))
}

// run evaluates a file from top to bottom.
func (in *interp) run(src *source) {
	outer, outerEnd := in.top, in.topEnd
	in.top = location{}
	for r := in.newReader(src); r.more(); in.top = (location{}) {
		expr := r.next()
		in.top, in.topEnd, in.lastUnset = expr.at, r.pos, ""
		if v := in.eval(expr, nil); is[*Filter](v) || is[*Modifier](v) {
			in.warn(expr.at, problem{
				"this " + v.typeName() + " is outside any rule, and does nothing",
				"look for a ')' that ends the rule above too early: a rule without filters matches everything",
			})
		}
	}
	in.top, in.topEnd = outer, outerEnd
}

func (in *interp) intern(name string) *symbol {
	s := in.symbols[name]
	if s == nil {
		s = &symbol{name: name}
		in.symbols[name] = s
	}
	return s
}

// frame holds local variables. The nil frame is the global scope.
type frame struct {
	names  []*symbol
	values []value
	parent *frame
}

// slot returns where a name's value is kept, or nil if it is unbound. The
// pointer is good until the next define.
func (in *interp) slot(at location, s *symbol, env *frame) *value {
	for ; env != nil; env = env.parent {
		in.spend(at, 1+len(env.names)/bytesPerStep)
		if i := slices.Index(env.names, s); i >= 0 {
			return &env.values[i]
		}
	}
	if !s.resolved {
		s.global, s.onlyInV1, s.resolved = builtinNamed(s.name), droppedAfterV1(s.name), true
	}
	if s.global == nil || s.onlyInV1 && in.versionAt(at) > 1 {
		return nil
	}
	return &s.global
}

func (in *interp) mustSlot(at location, s *symbol, env *frame) *value {
	slot := in.slot(at, s, env)
	if slot == nil {
		in.fail(at, "unbound variable: "+describe(s), in.unboundHint(s))
	}
	return slot
}

func (in *interp) bind(at location, s *symbol, v value, env *frame) {
	if env == nil {
		s.global, s.onlyInV1, s.resolved = v, false, true
		return
	}
	in.spend(at, len(env.names)/bytesPerStep)
	if i := slices.Index(env.names, s); i >= 0 {
		env.values[i] = v
		return
	}
	env.names, env.values = append(env.names, s), append(env.values, v)
}

// builtinNamed makes the value of a built-in name, or returns nil. Names are
// resolved as a profile uses them, so nothing is set up beforehand.
func builtinNamed(name string) value {
	for _, find := range [...]func(string) value{
		directive, specialForm, filterProcedure, operationValue, listProcedure, stringProcedure, numberProcedure, keywordValue,
	} {
		if v := find(name); v != nil {
			return v
		}
	}
	return nil
}

// eval evaluates the expression that a cell holds.
func (in *interp) eval(expr *pair, env *frame) value {
	in.enter(expr.at)
	defer in.leave()
	for {
		in.spend(expr.at, 1)
		switch x := expr.car.(type) {
		case *symbol:
			return *in.mustSlot(expr.at, x, env)
		case *pair:
			v := in.combine(expr.at, x, env)
			next, ok := v.(tail)
			if !ok {
				return v
			}
			expr, env = next.expr, next.env
		default:
			return x
		}
	}
}

// finish completes a result that may be a tail.
func (in *interp) finish(v value) value {
	if next, ok := v.(tail); ok {
		return in.eval(next.expr, next.env)
	}
	return v
}

// combine evaluates a list: a special form, a macro or a call.
func (in *interp) combine(at location, list *pair, env *frame) value {
	head := in.eval(list, env)
	name := "procedure"
	if s, ok := list.car.(*symbol); ok {
		name = s.name
	}
	f := form{site{in, name, at}, nil, env}
	f.operands = f.cells(list.cdr)
	switch head := head.(type) {
	case *special:
		f.checkCount(len(f.operands), head.min, head.max)
		escaping := f
		return head.run(&escaping)
	case *closure:
		if head.style != notMacro {
			args := []value{list}
			if head.style == takesOperands {
				args = cars(f.operands)
			}
			return tail{&pair{in.finish(f.enterClosure(head, args)), null{}, at}, env}
		}
	}
	c := &call{f.site, make([]value, len(f.operands)), f.operands}
	for i, operand := range f.operands {
		c.args[i] = in.eval(operand, env)
	}
	return c.start(head)
}

// site is a use of a procedure or special form, for its error messages.
type site struct {
	in   *interp
	name string
	at   location
}

func (s site) fail(message, hint string) { s.in.fail(s.at, message, hint) }

func (s site) checkCount(n, least, most int) {
	switch {
	case n < least:
		s.fail(fmt.Sprintf("%s: not enough arguments", clip(s.name, 120)), fmt.Sprintf("it needs at least %d, and has %d", least, n))
	case n > most:
		s.fail(fmt.Sprintf("%s: too many arguments", clip(s.name, 120)), fmt.Sprintf("it takes at most %d, and has %d; look for a missing ')'", most, n))
	}
}

// cells returns the cells of what must be a proper list.
func (s site) cells(list value) []*pair {
	cells, end := s.in.cellsOf(s.at, list)
	if !is[null](end) {
		s.fail(fmt.Sprintf("%s: expected a list, got %s", clip(s.name, 120), describe(end)), "check the parentheses")
	}
	return cells
}

func (s site) enterClosure(fn *closure, args []value) value {
	n, most := len(fn.params), len(fn.params)
	if fn.rest != nil {
		most = variadic
	}
	site{s.in, fn.name, s.at}.checkCount(len(args), n, most)
	env := &frame{slices.Clip(fn.params), args[:n:n], fn.env}
	if fn.rest != nil {
		s.in.bind(s.at, fn.rest, listOnto(s.at, args[n:], null{}), env)
	}
	return s.in.sequence(fn.body, env)
}

// sequence evaluates all but the last expression, and returns that as a tail.
func (in *interp) sequence(body []*pair, env *frame) value {
	if len(body) == 0 {
		return null{}
	}
	for _, expr := range body[:len(body)-1] {
		in.eval(expr, env)
	}
	return tail{body[len(body)-1], env}
}

// call is a procedure call with its arguments evaluated.
type call struct {
	site
	args     []value
	operands []*pair // nil when the arguments come from apply or map
}

func (c *call) argAt(i int) location {
	if i < len(c.operands) {
		return c.operands[i].at
	}
	return c.at
}

func (c *call) start(fn value) value {
	switch fn := fn.(type) {
	case *builtin:
		c.checkCount(len(c.args), fn.min, fn.max)
		return fn.run(c)
	case *closure:
		return c.enterClosure(fn, c.args)
	}
	c.fail("illegal function: "+describe(fn), illegalFunctionHint(fn))
	return nil
}

// apply calls a procedure on behalf of a built-in.
func (s site) apply(fn value, args ...value) value {
	s.in.spend(s.at, 1+len(args))
	s.in.enter(s.at)
	defer s.in.leave()
	return s.in.finish((&call{site: s, args: args}).start(fn))
}

// arg returns argument i, which must be a T.
func arg[T value](c *call, i int) T {
	v, ok := c.args[i].(T)
	if !ok {
		c.in.fail(c.argAt(i), fmt.Sprintf("%s: argument %d must be: %s", clip(c.name, 120), i+1, v.typeName()), c.in.wrongTypeHint(c.args[i]))
	}
	return v
}

// str returns a string argument, and charges for going through it.
func (c *call) str(i int) string {
	s := string(arg[text](c, i))
	c.in.spend(c.at, len(s)/bytesPerStep)
	return s
}

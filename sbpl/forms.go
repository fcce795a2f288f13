package sbpl

// form is a use of a special form, with its operands unevaluated.
type form struct {
	site
	operands []*pair
	env      *frame
}

func (f *form) eval(i int) value        { return f.in.eval(f.operands[i], f.env) }
func (f *form) evalFrom(i int) value    { return f.in.sequence(f.operands[i:], f.env) }
func (f *form) malformed(shape string)  { f.fail("syntax error in "+f.name, "write "+shape) }
func isNamed(v value, name string) bool { s, ok := v.(*symbol); return ok && s.name == name }

// specialForm returns Scheme's own syntax.
func specialForm(name string) value {
	switch name {
	case "quote":
		return &special{1, 1, func(f *form) value { return f.operands[0].car }}
	case "quasiquote":
		return &special{1, 1, func(f *form) value { return f.fillTemplate(f.operands[0].car) }}
	case "define":
		return &special{1, variadic, func(f *form) value { return f.define(notMacro) }}
	case "macro":
		return &special{1, variadic, func(f *form) value { return f.define(takesForm) }}
	case "define-macro":
		return &special{1, variadic, func(f *form) value { return f.define(takesOperands) }}
	case "lambda":
		return &special{1, variadic, func(f *form) value { return f.closure("lambda", f.operands[0].car) }}
	case "set!":
		return &special{2, 2, (*form).assign}
	case "begin":
		return &special{0, variadic, func(f *form) value { return f.evalFrom(0) }}
	case "if":
		return &special{2, variadic, (*form).branch}
	case "when", "unless":
		return &special{1, variadic, func(f *form) value {
			if isFalse(f.eval(0)) == (name == "when") {
				return null{}
			}
			return f.evalFrom(1)
		}}
	case "and", "or":
		return &special{0, variadic, func(f *form) value { return f.shortCircuit(name == "and") }}
	case "cond":
		return &special{1, variadic, (*form).cond}
	case "case":
		return &special{1, variadic, (*form).selectCase}
	case "let":
		return &special{1, variadic, (*form).let}
	case "let*", "letrec":
		return &special{1, variadic, func(f *form) value { return f.letInOrder(name == "letrec") }}
	case "do":
		return &special{2, variadic, (*form).loop}
	case "defined?":
		return &special{1, 1, func(f *form) value {
			c := call{f.site, []value{f.eval(0)}, f.operands}
			return boolean(f.in.slot(f.at, arg[*symbol](&c, 0), f.env) != nil)
		}}
	}
	return nil
}

func (f *form) variable(v value) *symbol {
	s, ok := v.(*symbol)
	if !ok {
		f.fail("variable is not a symbol: "+describe(v), "a name goes here, without quotes")
	}
	return s
}

// closure makes a procedure of params and every operand but the first.
func (f *form) closure(name string, params value) *closure {
	fn := &closure{name: name, body: f.operands[1:], env: f.env}
	cells, end := f.in.cellsOf(f.at, params)
	for _, p := range cells {
		fn.params = append(fn.params, f.variable(p.car))
	}
	if !is[null](end) {
		fn.rest = f.variable(end)
	}
	return fn
}

func (f *form) define(style macroStyle) value {
	var name *symbol
	var v value = null{}
	if header, ok := f.operands[0].car.(*pair); ok {
		name = f.variable(header.car)
		v = f.closure(name.name, header.cdr)
	} else if name = f.variable(f.operands[0].car); len(f.operands) > 1 {
		f.checkCount(len(f.operands), 2, 2)
		v = f.eval(1)
	}
	if fn, ok := v.(*closure); ok && style != notMacro {
		macro := *fn
		macro.style = style
		v = &macro
	}
	f.in.bind(f.at, name, v, f.env)
	return name
}

func (f *form) assign() value {
	name, v := f.variable(f.operands[0].car), f.eval(1)
	*f.in.mustSlot(f.operands[0].at, name, f.env) = v
	return name
}

func (f *form) branch() value {
	if len(f.operands) > 3 {
		f.in.warn(f.operands[3].at, problem{"if has only two branches, so this is never evaluated", "group several rules with (begin ...), or use when"})
	}
	switch {
	case !isFalse(f.eval(0)):
		return tail{f.operands[1], f.env}
	case len(f.operands) > 2:
		return tail{f.operands[2], f.env}
	}
	return null{}
}

func (f *form) shortCircuit(stopAtFalse bool) value {
	if len(f.operands) == 0 {
		return boolean(stopAtFalse)
	}
	last := len(f.operands) - 1
	for i := range last {
		if v := f.eval(i); isFalse(v) == stopAtFalse {
			return v
		}
	}
	return f.evalFrom(last)
}

// clause returns the cells of a list that must have at least n.
func (f *form) clause(cell *pair, n int, shape string) []*pair {
	cells, end := f.in.cellsOf(cell.at, cell.car)
	if len(cells) < n || !is[null](end) {
		f.malformed(shape)
	}
	return cells
}

func (f *form) cond() value {
	for _, operand := range f.operands {
		clause := f.clause(operand, 1, "(cond (TEST BODY...) ... (else BODY...))")
		var v value = boolean(true)
		if !isNamed(clause[0].car, "else") {
			v = f.in.eval(clause[0], f.env)
		}
		switch {
		case isFalse(v):
		case len(clause) == 1:
			return v
		case len(clause) == 3 && isNamed(clause[1].car, "=>"):
			return f.apply(f.in.eval(clause[2], f.env), v)
		default:
			return f.in.sequence(clause[1:], f.env)
		}
	}
	return null{}
}

func (f *form) selectCase() value {
	key := f.eval(0)
	for _, operand := range f.operands[1:] {
		clause := f.clause(operand, 1, "(case KEY ((VALUE...) BODY...) ... (else BODY...))")
		if isNamed(clause[0].car, "else") || !isFalse(f.member(key, clause[0].car)) {
			return f.in.sequence(clause[1:], f.env)
		}
	}
	return null{}
}

// bindings evaluates ((NAME VALUE) ...) in the form's scope, into a new frame.
func (f *form) bindings(list value) *frame {
	env := &frame{parent: f.env}
	for _, cell := range f.cells(list) {
		name, exprs := f.binding(cell)
		env.names, env.values = append(env.names, name), append(env.values, f.in.eval(exprs[0], f.env))
	}
	return env
}

func (f *form) binding(cell *pair) (*symbol, []*pair) {
	cells := f.clause(cell, 2, "("+f.name+" ((NAME VALUE) ...) BODY...)")
	return f.variable(cells[0].car), cells[1:]
}

func (f *form) let() value {
	name, named := f.operands[0].car.(*symbol)
	if !named {
		return f.in.sequence(f.operands[1:], f.bindings(f.operands[0].car))
	}
	f.checkCount(len(f.operands), 2, variadic)
	first, scope := f.bindings(f.operands[1].car), &frame{parent: f.env}
	fn := &closure{name: name.name, params: first.names, body: f.operands[2:], env: scope}
	f.in.bind(f.at, name, fn, scope)
	return f.enterClosure(fn, first.values)
}

// letInOrder is let* and letrec, where each value sees the names before it.
// In letrec they share a frame, so procedures see later names too.
func (f *form) letInOrder(shareFrame bool) value {
	env := &frame{parent: f.env}
	for _, cell := range f.cells(f.operands[0].car) {
		name, exprs := f.binding(cell)
		v := f.in.eval(exprs[0], env)
		if !shareFrame {
			env = &frame{parent: env}
		}
		f.in.bind(f.at, name, v, env)
	}
	return f.in.sequence(f.operands[1:], env)
}

func (f *form) loop() value {
	exit := f.clause(f.operands[1], 1, "(do ((NAME FIRST NEXT) ...) (TEST RESULT...) BODY...)")
	env := f.bindings(f.operands[0].car)
	for isFalse(f.in.eval(exit[0], env)) {
		f.in.finish(f.in.sequence(f.operands[2:], env))
		next := &frame{parent: f.env}
		for i, cell := range f.cells(f.operands[0].car) {
			name, exprs := f.binding(cell)
			v := env.values[i]
			if len(exprs) > 1 {
				v = f.in.eval(exprs[1], env)
			}
			next.names, next.values = append(next.names, name), append(next.values, v)
		}
		env = next
	}
	return f.in.sequence(exit[1:], env)
}

// fillTemplate copies a quasiquoted list with its unquoted parts evaluated.
func (f *form) fillTemplate(template value) value {
	f.in.enter(f.at)
	defer f.in.leave()
	var head pair
	last := &head
	for {
		f.in.spend(f.at, 1)
		if expr := unquoted(template, "unquote"); expr != nil {
			last.cdr = f.in.eval(expr, f.env)
			return head.cdr
		}
		cell, ok := template.(*pair)
		if !ok {
			last.cdr = template
			return head.cdr
		}
		var items []*pair
		if expr := unquoted(cell.car, "unquote-splicing"); expr != nil {
			items = f.cells(f.in.eval(expr, f.env))
		} else {
			items = []*pair{{car: f.fillTemplate(cell.car), at: cell.at}}
		}
		for _, item := range items {
			next := &pair{item.car, null{}, item.at}
			last.cdr, last = next, next
		}
		template = cell.cdr
	}
}

// unquoted returns X's cell if v is (mark X).
func unquoted(v value, mark string) *pair {
	list, ok := v.(*pair)
	if !ok || !isNamed(list.car, mark) {
		return nil
	}
	expr, _ := list.cdr.(*pair)
	return expr
}

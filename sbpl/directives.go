package sbpl

import (
	"cmp"
	"slices"
)

// enclosing is what the forms around a rule add to it.
type enclosing struct {
	filter          *Filter
	modifiers       []Modifier
	inMessageFilter bool
}

// directive returns what SBPL adds to Scheme, other than filters and operations.
func directive(name string) value {
	switch name {
	case "allow", "deny":
		return &builtin{0, variadic, func(c *call) value { return c.addRule(name == "allow") }}
	case "version":
		return &builtin{1, 1, (*call).declareVersion}
	case "import":
		return &builtin{1, 1, (*call).importFile}
	case "param":
		return &builtin{1, 1, (*call).param}
	case "with":
		return &builtin{1, 2, (*call).modifier}
	case "with-filter":
		return &special{1, variadic, (*form).withFilter}
	case "with-modifier":
		return &special{1, variadic, (*form).withModifier}
	case "apply-message-filter":
		return &special{0, variadic, (*form).messageFilter}
	case "_IO":
		return &builtin{2, 2, (*call).ioctlNumber}
	// These load, and change no rule.
	case "debug":
		return &special{0, variadic, func(*form) value { return null{} }}
	case "trace":
		return &builtin{1, 1, func(c *call) value { return arg[text](c, 0) }}
	case "disable-callouts", "disable-full-symbolication":
		return &builtin{0, 0, func(*call) value { return null{} }}
	}
	return nil
}

func (c *call) declareVersion() value {
	const hint = "write (version 1); 2 and 3 also exist"
	n, ok := c.args[0].(number)
	if !ok || !n.isInteger() {
		c.in.fail(c.argAt(0), "version number must be integer ("+describe(c.args[0])+")", hint)
	}
	if n < 1 || n > 3 {
		c.in.fail(c.argAt(0), "invalid version number "+describe(n), hint)
	}
	// An imported file may have its own version; each file keeps its first.
	c.in.version = cmp.Or(c.in.version, int(n))
	c.at.src.version = cmp.Or(c.at.src.version, int(n))
	return null{}
}

func (in *interp) versionAt(at location) int { return cmp.Or(at.src.version, in.version) }

func (in *interp) requireVersion(at location) {
	if in.version == 0 {
		in.fail(at, "no version specified", "start the profile with (version 1)")
	}
}

func (c *call) param() value {
	key := c.str(0)
	if v, ok := c.in.opts.Params[key]; ok {
		return text(v)
	}
	c.in.lastUnset = key
	return boolean(false)
}

func (c *call) ioctlNumber() value {
	group := c.str(0)
	if group == "" {
		c.fail("_IO: the group is empty", `write it as in (_IO "h" 47)`)
	}
	return number(group[0])*256 + arg[number](c, 1)
}

func (c *call) modifier() value {
	m := &Modifier{kind: findModifier(keywordName(c.args[0]))}
	if m.kind == nil {
		c.in.fail(c.argAt(0), "illegal argument: "+describe(c.args[0]), oneOfHint(modifierNames()))
	}
	c.name = "with " + m.kind.name
	if m.kind.takes == takesNothing {
		c.checkCount(len(c.args)-1, 0, 0)
		return m
	}
	c.checkCount(len(c.args)-1, 1, 1)
	if m.kind.takes == takesNumber {
		m.arg = c.integer(1, m.kind.name+" modifier")
	} else {
		m.arg = c.str(1)
	}
	return m
}

func (c *call) addRule(allow bool) value {
	in := c.in
	in.requireVersion(c.at)
	r := Rule{allow: allow, modifiers: slices.Clip(in.enclosing.modifiers), at: c.at}
	var filters []Filter
	for i, v := range c.args {
		switch v := v.(type) {
		case *operation:
			if op := c.ruleOperation(i, allow); !slices.Contains(r.ops, op) {
				r.ops = append(r.ops, op)
			}
		case *Filter:
			filters = append(filters, c.filter(i))
		case *Modifier:
			r.modifiers = append(r.modifiers, *v)
		default:
			in.fail(c.argAt(i), "illegal argument: "+describe(v), in.illegalArgumentHint(v))
		}
	}
	if len(r.ops) == 0 {
		c.fail(r.action()+": at least one operation is required", "name one, as in ("+r.action()+" file-read* ...)")
	}
	for _, m := range r.modifiers {
		if !allow && m.kind != nil && m.kind.notOnDeny {
			c.fail(m.kind.name+" modifier does not apply to deny action", `it is for allow rules; denials are logged anyway, and (with message "TAG") marks them`)
		}
	}
	r.filter = in.enclosing.filter
	if len(filters) > 0 {
		r.filter = c.narrowed(filters)
	}
	in.checkRuleSize(&r)
	in.rules = append(in.rules, r)
	return null{}
}

// narrowed joins alternatives, under the filter of any enclosing with-filter.
func (c *call) narrowed(alternatives []Filter) *Filter {
	f := AnyOf(alternatives...)
	if outer := c.in.enclosing.filter; outer != nil {
		c.in.spend(c.at, len(outer.children))
		f = AllOf(f, *outer)
	}
	return c.checked(f)
}

func (c *call) ruleOperation(i int, allow bool) operation {
	op := *arg[*operation](c, i)
	if op.name.isMessage() != c.in.enclosing.inMessageFilter {
		c.in.fail(c.argAt(i), string(op.name)+" operation not applicable in this context",
			"operations on messages belong inside (apply-message-filter ...), and no others do")
	}
	if op.name == storageClassMap && allow {
		c.in.fail(c.argAt(i), "storage class definition not permitted in this context", "only the platform's own profile defines these; remove the rule")
	}
	if op.name == SysctlWrite && c.in.versionAt(c.at) == 1 {
		op.ranksAs = "sysctl*" // so in version 1 it governs reads too
	}
	return op
}

// firstAsCall evaluates the first operand, for the checks that calls have.
func (f *form) firstAsCall() *call { return &call{f.site, []value{f.eval(0)}, f.operands} }

// within evaluates body with the rules in it enclosed.
func (f *form) within(e enclosing, body []*pair) value {
	outer := f.in.enclosing
	f.in.enclosing = e
	f.in.finish(f.in.sequence(body, f.env))
	f.in.enclosing = outer
	return null{}
}

func (f *form) withFilter() value {
	c, e := f.firstAsCall(), f.in.enclosing
	e.filter = c.narrowed(c.filters(0))
	return f.within(e, f.operands[1:])
}

func (f *form) withModifier() value {
	c, e := f.firstAsCall(), f.in.enclosing
	f.in.spend(f.at, len(e.modifiers))
	e.modifiers = append(slices.Clip(e.modifiers), *arg[*Modifier](c, 0))
	return f.within(e, f.operands[1:])
}

// messageFilter collects rules about the messages sent on a connection. They
// are checked and printed, but Eval decides only whether it may be opened.
func (f *form) messageFilter() value {
	if f.in.enclosing.inMessageFilter {
		f.fail("apply-message-filter does not nest", "move the inner rules up")
	}
	outer, before := f.in.rules, f.in.weight
	f.in.rules = nil
	f.within(enclosing{inMessageFilter: true}, f.operands)
	m := &Modifier{rules: f.in.rules, rulesWeight: f.in.weight - before}
	f.in.rules = outer
	return m
}

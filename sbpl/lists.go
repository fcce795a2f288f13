package sbpl

import (
	"slices"
	"strings"
)

func predicate(test func(value) bool) value {
	return &builtin{1, 1, func(c *call) value { return boolean(test(c.args[0])) }}
}

// listProcedure returns Scheme's procedures on lists, and on values in general.
func listProcedure(name string) value {
	switch name {
	case "not":
		return predicate(isFalse)
	case "null?":
		return predicate(is[null])
	case "pair?":
		return predicate(is[*pair])
	case "atom?":
		return predicate(func(v value) bool { return !is[*pair](v) })
	case "boolean?":
		return predicate(is[boolean])
	case "symbol?":
		return predicate(is[*symbol])
	case "procedure?":
		return predicate(func(v value) bool { return is[*closure](v) || is[*builtin](v) })
	case "list?":
		return &builtin{1, 1, func(c *call) value {
			_, end := c.in.cellsOf(c.at, c.args[0])
			return boolean(is[null](end))
		}}
	case "eq?", "eqv?":
		return &builtin{2, 2, func(c *call) value { return boolean(c.same(c.args[0], c.args[1])) }}
	case "equal?":
		return &builtin{2, 2, func(c *call) value { return boolean(c.equal(c.args[0], c.args[1])) }}
	case "cons":
		return &builtin{2, 2, func(c *call) value { return &pair{c.args[0], c.args[1], c.at} }}
	case "list":
		return &builtin{0, variadic, func(c *call) value { return listOnto(c.at, c.args, null{}) }}
	case "length":
		return &builtin{1, 1, func(c *call) value { return number(len(c.cells(c.args[0]))) }}
	case "list-ref":
		return &builtin{2, 2, func(c *call) value {
			cells := c.cells(c.args[0])
			return cells[c.index(1, 0, len(cells)-1)].car
		}}
	case "reverse":
		return &builtin{1, 1, func(c *call) value {
			items := c.items(0)
			slices.Reverse(items)
			return listOnto(c.at, items, null{})
		}}
	case "append":
		return &builtin{0, variadic, (*call).appendLists}
	case "member", "memq", "memv":
		return &builtin{2, 2, func(c *call) value { return c.member(c.args[0], c.args[1]) }}
	case "assoc", "assq", "assv":
		return &builtin{2, 2, (*call).assoc}
	case "map", "for-each":
		return &builtin{2, variadic, (*call).mapLists}
	case "apply":
		return &builtin{2, variadic, func(c *call) value {
			last := len(c.args) - 1
			return c.apply(c.args[0], slices.Concat(c.args[1:last], c.items(last))...)
		}}
	case "eval":
		return &builtin{1, 1, func(c *call) value { return tail{&pair{c.args[0], null{}, c.at}, nil} }}
	case "error":
		return &builtin{1, variadic, (*call).raise}
	case "display", "write", "newline":
		// Debugging output has no bearing on the rules.
		return &builtin{0, 2, func(*call) value { return boolean(true) }}
	}
	return accessor(name)
}

// accessor returns car, cdr and their compositions up to cddddr.
func accessor(name string) value {
	if len(name) < 3 || len(name) > 6 || name[0] != 'c' || strings.TrimLeft(name[1:], "ad") != "r" {
		return nil
	}
	return &builtin{1, 1, func(c *call) value {
		for i := len(name) - 2; i > 0; i-- {
			if p := arg[*pair](c, 0); name[i] == 'a' {
				c.args[0] = p.car
			} else {
				c.args[0] = p.cdr
			}
		}
		return c.args[0]
	}}
}

func (c *call) items(i int) []value { return cars(c.cells(c.args[i])) }

func (s site) same(a, b value) bool {
	if t, ok := a.(text); ok {
		s.in.spend(s.at, len(t)/bytesPerStep)
	}
	return a == b
}

func (s site) equal(a, b value) bool {
	s.in.enter(s.at)
	defer s.in.leave()
	for {
		s.in.spend(s.at, 1)
		p, isPair := a.(*pair)
		q, bothPairs := b.(*pair)
		if !isPair || !bothPairs {
			return s.same(a, b)
		}
		if !s.equal(p.car, q.car) {
			return false
		}
		a, b = p.cdr, q.cdr
	}
}

func (s site) member(item, list value) value {
	for _, cell := range s.cells(list) {
		if s.equal(item, cell.car) {
			return cell
		}
	}
	return boolean(false)
}

func (c *call) assoc() value {
	for _, item := range c.items(1) {
		if entry, ok := item.(*pair); ok && c.equal(c.args[0], entry.car) {
			return entry
		}
	}
	return boolean(false)
}

func (c *call) appendLists() value {
	if len(c.args) == 0 {
		return null{}
	}
	list := c.args[len(c.args)-1]
	for i := len(c.args) - 2; i >= 0; i-- {
		list = listOnto(c.at, c.items(i), list)
	}
	return list
}

func (c *call) mapLists() value {
	lists, shortest := make([][]value, len(c.args)-1), variadic
	for i := range lists {
		lists[i] = c.items(i + 1)
		shortest = min(shortest, len(lists[i]))
	}
	results := make([]value, shortest)
	for row := range results {
		args := make([]value, len(lists))
		for i, list := range lists {
			args[i] = list[row]
		}
		results[row] = c.apply(c.args[0], args...)
	}
	return listOnto(c.at, results, null{})
}

func (c *call) raise() value {
	message := clip(c.str(0), 400)
	for _, v := range c.args[1:min(len(c.args), 8)] {
		message += " " + describe(v)
	}
	c.fail(message, "the profile raised this error itself")
	return nil
}

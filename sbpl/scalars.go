package sbpl

import (
	"cmp"
	"fmt"
	"math"
	"strings"
)

// stringProcedure returns Scheme's procedures on strings, characters and symbols.
func stringProcedure(name string) value {
	unary := func(run func(c *call) value) value { return &builtin{1, 1, run} }
	switch name {
	case "string?":
		return predicate(is[text])
	case "char?":
		return predicate(is[char])
	case "string-append":
		return &builtin{0, variadic, func(c *call) value {
			var b strings.Builder
			for i := range c.args {
				b.WriteString(c.str(i))
			}
			return text(b.String())
		}}
	case "string-length":
		return unary(func(c *call) value { return number(len(arg[text](c, 0))) })
	case "string-ref":
		return &builtin{2, 2, func(c *call) value {
			s := arg[text](c, 0)
			return char(s[c.index(1, 0, len(s)-1)])
		}}
	case "substring":
		return &builtin{2, 3, func(c *call) value {
			s := arg[text](c, 0)
			start, end := c.index(1, 0, len(s)), len(s)
			if len(c.args) == 3 {
				end = c.index(2, start, end)
			}
			return s[start:end]
		}}
	case "string=?", "string<?", "string>?", "string<=?", "string>=?":
		return comparison(name, (*call).str)
	case "string-ci=?":
		return comparison(name, func(c *call, i int) string { return strings.ToLower(c.str(i)) })
	case "char=?", "char<?", "char>?", "char<=?", "char>=?":
		return comparison(name, arg[char])
	case "string->number":
		return unary(func(c *call) value {
			if n, ok := parseDecimal(c.str(0)); ok {
				return n
			}
			return boolean(false)
		})
	case "number->string":
		return unary(func(c *call) value { return text(arg[number](c, 0).String()) })
	case "string->symbol":
		return unary(func(c *call) value { return c.in.intern(c.str(0)) })
	case "symbol->string":
		return unary(func(c *call) value { return text(arg[*symbol](c, 0).name) })
	case "char->integer":
		return unary(func(c *call) value { return number(arg[char](c, 0)) })
	case "string->list":
		return unary((*call).splitString)
	case "string":
		return &builtin{0, variadic, (*call).joinChars}
	case "list->string":
		return unary(func(c *call) value { return (&call{site: c.site, args: c.items(0)}).joinChars() })
	case "regex-quote":
		return unary(func(c *call) value { return text(QuoteRegex(c.str(0))) })
	}
	return nil
}

func (c *call) splitString() value {
	s := c.str(0)
	c.in.spend(c.at, len(s))
	chars := make([]value, len(s))
	for i := range chars {
		chars[i] = char(s[i])
	}
	return listOnto(c.at, chars, null{})
}

func (c *call) joinChars() value {
	s := make([]byte, len(c.args))
	for i := range s {
		s[i] = byte(arg[char](c, i))
	}
	return text(s)
}

// index returns argument i, which must be a whole number from least to most.
func (c *call) index(i, least, most int) int {
	n := arg[number](c, i)
	if !n.isInteger() || n < number(least) || n > number(most) {
		c.in.fail(c.argAt(i), fmt.Sprintf("%s: out of bounds: %s", c.name, describe(n)), "check the length first")
	}
	return int(n)
}

// comparison returns the ordering test that the <, = and > in name spell.
func comparison[T cmp.Ordered](name string, get func(*call, int) T) value {
	return &builtin{2, variadic, func(c *call) value {
		holds := true
		for i := range len(c.args) - 1 {
			sign := "<=>"[1+cmp.Compare(get(c, i), get(c, i+1))]
			holds = holds && strings.IndexByte(name, sign) >= 0
		}
		return boolean(holds)
	}}
}

// numberProcedure returns Scheme's arithmetic.
func numberProcedure(name string) value {
	switch name {
	case "number?":
		return predicate(is[number])
	case "integer?":
		return predicate(func(v value) bool { n, ok := v.(number); return ok && n.isInteger() })
	case "zero?":
		return &builtin{1, 1, func(c *call) value { return boolean(arg[number](c, 0) == 0) }}
	case "=", "<", ">", "<=", ">=":
		return comparison(name, arg[number])
	case "+":
		return arithmetic(0, 0, func(a, b float64) float64 { return a + b })
	case "-":
		return arithmetic(1, 0, func(a, b float64) float64 { return a - b })
	case "*":
		return arithmetic(0, 1, func(a, b float64) float64 { return a * b })
	case "/":
		return arithmetic(1, 1, func(a, b float64) float64 { return a / b })
	case "min":
		return arithmetic(1, math.Inf(1), math.Min)
	case "max":
		return arithmetic(1, math.Inf(-1), math.Max)
	case "quotient":
		return arithmetic(2, 0, func(a, b float64) float64 { return math.Trunc(a / b) })
	case "remainder":
		return arithmetic(2, 0, math.Mod)
	case "modulo":
		return arithmetic(2, 0, func(a, b float64) float64 { return a - b*math.Floor(a/b) })
	case "logior":
		return arithmetic(0, 0, func(a, b float64) float64 { return float64(int64(a) | int64(b)) })
	}
	return nil
}

// arithmetic folds op over at least n arguments; a lone one is combined with identity.
func arithmetic(n int, identity float64, op func(a, b float64) float64) value {
	return &builtin{n, variadic, func(c *call) value {
		result := identity
		for i := range c.args {
			if x := float64(arg[number](c, i)); i == 0 && len(c.args) > 1 {
				result = x
			} else {
				result = op(result, x)
			}
		}
		if math.IsInf(result, 0) || math.IsNaN(result) {
			c.fail(c.name+": division by zero, or a number too large", "check the arguments")
		}
		return number(result)
	}}
}

package shell

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"
)

func starred(p *syntax.ParamExp) bool {
	index, _ := p.Index.(*syntax.Word)
	return p.Param != nil && p.Param.Value == "*" || index != nil && index.Lit() == "*"
}

// parameter expands $name and ${name...}.
func (w *walker) parameter(p *syntax.ParamExp) []string {
	if p.Param == nil {
		if p.NestedParam != nil {
			w.substitute(p.NestedParam)
		}
		return []string{Unknown}
	}
	name := p.Param.Value
	if p.Excl && p.Index == nil && p.Names == 0 {
		name = w.text(name)
	}
	items := w.elements(name, p.Index)
	switch {
	case p.Slice != nil:
		return w.slice(items, p.Slice, name == "@" || name == "*", p.Index != nil && len(items) != 1)
	case p.Repl != nil:
		return w.replace(items, p.Repl)
	case p.Exp != nil:
		return w.operate(name, items, p.Exp)
	case p.Length || p.Names != 0 || p.Excl && p.Index != nil || p.Flags != nil || len(p.Modifiers) > 0:
		return []string{Unknown}
	}
	return items
}

func (w *walker) elements(name string, index syntax.ArithmExpr) []string {
	if name == "@" || name == "*" {
		return w.lookup(argsName).items
	}
	if n, err := strconv.Atoi(name); err == nil && n > 0 {
		return element(w.lookup(argsName).items, n-1)
	}
	if name == "BASH_SOURCE" {
		name = "0"
	}
	items := w.lookup(w.target(name)).items
	if index == nil {
		return element(items, 0)
	}
	if word, ok := index.(*syntax.Word); ok && (word.Lit() == "@" || word.Lit() == "*") {
		return items
	}
	if n, ok := w.number(index); ok && n >= 0 {
		return element(items, n)
	}
	if i, ok := w.choose(name+"[]", len(items)+1); ok && i < len(items) {
		return items[i : i+1]
	}
	return []string{Unknown}
}

// element allows for Unknown standing for any number of items.
func element(items []string, i int) []string {
	switch {
	case slices.Contains(items[:min(i, len(items))], Unknown):
		return []string{Unknown}
	case i < len(items):
		return items[i : i+1]
	}
	return nil
}

func (w *walker) number(expression syntax.ArithmExpr) (int, bool) {
	word, ok := expression.(*syntax.Word)
	if !ok {
		w.search(expression)
		return 0, false
	}
	text := w.joined(word)
	w.subscripts(text)
	n, err := strconv.ParseInt(text, 0, 32)
	return int(n), err == nil
}

func (w *walker) slice(items []string, s *syntax.Slice, arguments, array bool) []string {
	from, count, known := 0, 1<<30, !slices.ContainsFunc(items, func(item string) bool { return !Known(item) })
	bound := func(into *int, expression syntax.ArithmExpr) {
		if expression != nil {
			n, ok := w.number(expression)
			*into, known = n, known && ok && n >= 0
		}
	}
	bound(&from, s.Offset)
	bound(&count, s.Length)
	if arguments {
		items = append([]string{w.text("0")}, items...)
	}
	switch {
	case !known:
		return []string{Unknown}
	case arguments || array:
		return items[min(from, len(items)):min(from+count, len(items))]
	}
	return mapItems(items, func(text string) string { return text[min(from, len(text)):min(from+count, len(text))] })
}

func mapItems(items []string, change func(string) string) []string {
	changed := make([]string, len(items))
	for i, item := range items {
		changed[i] = change(item)
	}
	return changed
}

// compile turns a pattern word into an expression. It is nil for an Unknown one.
func (w *walker) compile(word *syntax.Word, before, after string) *regexp.Regexp {
	var glob strings.Builder
	if word != nil {
		for _, part := range word.Parts {
			text := w.joined(&syntax.Word{Parts: []syntax.WordPart{part}})
			switch p := part.(type) {
			case *syntax.Lit:
				text = p.Value
			case *syntax.SglQuoted, *syntax.DblQuoted:
				text = pattern.QuoteMeta(text, 0)
			case *syntax.ExtGlob:
				text = Unknown
			}
			glob.WriteString(text)
		}
	}
	if !Known(glob.String()) || glob.Len() > maxPattern || !w.spend(50+glob.Len()) {
		return nil
	}
	expression, err := pattern.Regexp(glob.String(), 0)
	if err != nil {
		return nil
	}
	compiled, _ := regexp.Compile(before + "(?s:" + expression + ")" + after)
	return compiled
}

// matcher returns the test for a pattern, if both it and the subject are known.
func (w *walker) matcher(word *syntax.Word, subject string) (matches func(string) bool, known bool) {
	compiled := w.compile(word, "^", "$")
	return compiled.MatchString, compiled != nil && Known(subject) && len(subject) <= maxPattern
}

func (w *walker) replace(items []string, r *syntax.Replace) []string {
	compiled, with := w.compile(r.Orig, "", ""), w.joined(r.With)
	return mapItems(items, func(text string) string {
		// The parser does not tell the anchors # and % from text.
		if compiled == nil || !Known(text) || r.Orig == nil || strings.ContainsAny(compiled.String(), "#%") || strings.Contains(with, "&") || !w.spend(len(text)*(1+len(with))/bytesAStep) {
			return Unknown
		}
		if r.All {
			return compiled.ReplaceAllLiteralString(text, with)
		}
		if at := compiled.FindStringIndex(text); at != nil {
			return text[:at[0]] + with + text[at[1]:]
		}
		return text
	})
}

func (w *walker) operate(name string, items []string, e *syntax.Expansion) []string {
	op := e.Op.String()
	if strings.ContainsAny(op, "-=+") {
		return w.fallBack(name, items, op, e.Word)
	}
	if op[0] == '#' || op[0] == '%' {
		matches, known := w.matcher(e.Word, strings.Join(items, ""))
		return mapItems(items, func(text string) string {
			if !known || !w.spend(len(text)*len(text)/64) {
				return Unknown
			}
			return trim(text, matches, op[0] == '%', len(op) == 2)
		})
	}
	operand := w.joined(e.Word)
	return mapItems(items, func(text string) string {
		switch first := min(len(text), 1); op + operand {
		case ",,", "@L":
			return strings.ToLower(text)
		case "^^", "@U":
			return strings.ToUpper(text)
		case ",":
			return strings.ToLower(text[:first]) + text[first:]
		case "@E":
			return decodeEscapes(text)
		case "@Q":
			return Quote(text)
		case "@P":
			w.script(`: "` + text + `"`) // a prompt runs its substitutions
		}
		if strings.HasSuffix(op, "?") {
			return text
		}
		return Unknown
	})
}

// fallBack expands ${name:-word} and its kin. An Unknown value may be missing or not.
func (w *walker) fallBack(name string, items []string, op string, word *syntax.Word) []string {
	text := strings.Join(items, "")
	missing := len(items) == 0 || op[0] == ':' && text == ""
	if text == Unknown {
		taken, _ := w.choose(name+op, 2)
		missing = taken == 0
	}
	if missing == strings.HasSuffix(op, "+") {
		return items
	}
	text = w.joined(word)
	if strings.HasSuffix(op, "=") {
		w.assign(name, scalar(text))
	}
	return []string{text}
}

func trim(text string, matches func(string) bool, suffix, longest bool) string {
	for n := range len(text) + 1 {
		if longest {
			n = len(text) - n
		}
		if suffix && matches(text[len(text)-n:]) {
			return text[:len(text)-n]
		}
		if !suffix && matches(text[:n]) {
			return text[n:]
		}
	}
	return text
}

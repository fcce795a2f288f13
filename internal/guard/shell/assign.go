package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// target follows a nameref.
func (w *walker) target(name string) string {
	for _, v := range w.variables[name] {
		if v.refers {
			return v.text()
		}
	}
	return name
}

func (w *walker) assign(name string, v value) {
	name = w.target(name)
	if old := w.variables[name]; len(old) > 0 && old[0].exported {
		v.exported = true
	}
	w.set(name, v)
}

func (w *walker) export(name, text string) {
	v := scalar(text)
	v.exported = true
	w.set(name, v)
}

func (w *walker) assignment(a *syntax.Assign) value {
	name := w.target(a.Name.Value)
	var items []string
	if a.Array != nil {
		for _, element := range a.Array.Elems {
			if element.Index != nil {
				w.search(element.Index)
				items = append(items, Unknown) // the places of the others are lost
			}
			if element.Value != nil {
				items = append(items, w.fields([]*syntax.Word{element.Value})...)
			}
		}
	} else {
		items = []string{w.joined(a.Value)}
	}
	if a.Index == nil && !a.Append {
		return list(items)
	}
	old := w.lookup(name)
	if !old.assigned && (a.Array != nil || a.Index != nil) {
		old.items = nil // arrays are not inherited
	}
	w.spend(len(old.items) + len(old.text())/bytesAStep)
	if a.Index != nil {
		if i, ok := w.number(a.Index); ok && i >= 0 && i <= len(old.items) && !a.Append {
			return list(slices.Concat(old.items[:i], items, old.items[min(i+1, len(old.items)):]))
		}
		return list(slices.Concat([]string{Unknown}, old.items, items))
	}
	if a.Array != nil {
		return list(slices.Concat(old.items, items))
	}
	return scalar(old.text() + items[0])
}

// declaration follows export, local, declare, typeset and readonly.
func (w *walker) declaration(c *syntax.DeclClause) {
	flags := ""
	for _, a := range c.Args {
		switch {
		case a.Name == nil:
			flags = w.declareWords(c.Variant.Value, flags, w.fields([]*syntax.Word{a.Value}))
		case a.Naked:
			flags = w.declareWords(c.Variant.Value, flags, []string{a.Name.Value})
		default:
			w.declare(c.Variant.Value, flags, a.Name.Value, w.assignment(a))
		}
	}
}

// declareWords takes arguments that were not assignments until they were expanded.
func (w *walker) declareWords(builtin, flags string, words []string) string {
	for _, word := range words {
		switch name, text, assigns := strings.Cut(word, "="); {
		case strings.HasPrefix(word, "-"):
			flags += word
		case !syntax.ValidName(name):
		case assigns:
			w.declare(builtin, flags, name, scalar(text))
		case strings.Contains(flags, "f"):
		case builtin == "local":
			w.declare(builtin, flags, name, list(nil))
		default:
			w.declare(builtin, flags, name, w.lookup(name))
		}
	}
	return flags
}

func (w *walker) declare(builtin, flags, name string, v value) {
	exports := builtin == "export"
	if len(w.calling) > 0 && !exports && builtin != "readonly" && !strings.Contains(flags, "g") {
		w.local(name)
	}
	v.exported = v.exported || exports || strings.Contains(flags, "x")
	v.refers = !exports && strings.Contains(flags, "n")
	switch {
	case strings.Contains(flags, "l"):
		v.items = mapItems(v.items, strings.ToLower)
	case strings.Contains(flags, "i"):
		v.items = []string{Unknown}
	}
	w.assign(name, v)
}

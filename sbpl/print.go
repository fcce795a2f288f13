package sbpl

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// printer writes rules as text. Every string goes through quote and every
// name through word, so no value can change the structure around it.
type printer struct {
	strings.Builder
	quote   func(string) (string, error)
	oneLine bool
	err     error // the first
}

func format(version int, heading string, rules []Rule) (string, error) {
	p := printer{quote: Quote}
	p.comment(heading)
	fmt.Fprintf(&p, "(version %d)\n", version)
	for i := range rules {
		r := &rules[i]
		if r.filter != nil && r.filter.kind == filterNothing {
			continue
		}
		if r.comment != "" {
			p.WriteByte('\n')
			p.comment(r.comment)
		}
		p.rule(r, 0)
		p.WriteByte('\n')
	}
	return p.String(), p.err
}

// String returns the rule on one line, safe to write to a terminal.
func (r Rule) String() string {
	p := printer{quote: func(s string) (string, error) { return enquote(s), nil }, oneLine: true}
	p.rule(&r, 0)
	return printable(p.String())
}

func (p *printer) refuse(err error) { p.err = cmp.Or(p.err, err) }

// comment starts each line with a semicolon, and spells out any other
// character that an editor or terminal might take for the end of one.
func (p *printer) comment(text string) {
	for line := range strings.Lines(text) {
		p.WriteString(strings.TrimRight("; "+printable(strings.TrimRight(line, "\r\n")), " "))
		p.WriteByte('\n')
	}
}

// word writes a name or number after the given punctuation.
func (p *printer) word(before, s string) {
	plain := s != ""
	for i := 0; plain && i < len(s); i++ {
		plain = isLetter(s[i]) || isDigit(s[i]) || strings.IndexByte("-*_#", s[i]) >= 0
	}
	if !plain {
		p.refuse(fmt.Errorf("%q is not an SBPL name", s))
	}
	p.WriteString(before)
	p.WriteString(s)
}

func (p *printer) argument(s string, quoted bool) {
	switch {
	case quoted:
		literal, err := p.quote(s)
		p.refuse(err)
		p.WriteByte(' ')
		p.WriteString(literal)
	case s != "":
		p.word(" ", s)
	}
}

func (p *printer) newline(indent int) {
	if p.oneLine {
		p.WriteByte(' ')
		return
	}
	p.WriteByte('\n')
	p.WriteString(strings.Repeat("  ", indent))
}

func (p *printer) rule(r *Rule, indent int) {
	p.word("(", r.action())
	for _, op := range r.ops {
		p.word(" ", string(op.name))
	}
	for _, m := range r.modifiers {
		p.modifier(m, indent+1)
	}
	if r.filter != nil {
		p.filters(r.filter.alternatives(), indent+1)
	}
	p.WriteByte(')')
}

func (p *printer) modifier(m Modifier, indent int) {
	if m.kind != nil {
		p.word(" (with ", m.kind.name)
		p.argument(m.arg, m.kind.takes == takesName)
	} else {
		p.WriteString(" (apply-message-filter")
		for i := range m.rules {
			p.newline(indent)
			p.rule(&m.rules[i], indent)
		}
	}
	p.WriteByte(')')
}

// filters keeps a lone test on the line, and gives anything more a line each.
func (p *printer) filters(filters []Filter, indent int) {
	for i := range filters {
		if len(filters) == 1 && filters[0].depth == 0 {
			p.WriteByte(' ')
		} else {
			p.newline(indent)
		}
		p.filter(&filters[i], indent)
	}
}

func (p *printer) filter(f *Filter, indent int) {
	switch f.kind {
	case filterTest:
		p.word("(", f.test.name)
		p.argument(f.protocol, false)
		if f.test.name == "regex" && f.quoted && strings.Contains(f.arg, `\`) && !strings.Contains(f.arg, `"`) {
			// The raw form spares the reader doubled backslashes.
			_, err := p.quote(f.arg)
			p.refuse(err)
			p.WriteString(` #"` + f.arg + `"`)
		} else {
			p.argument(f.arg, f.quoted)
		}
	case filterAny, filterNothing:
		p.WriteString("(require-any")
	case filterAll:
		p.WriteString("(require-all")
	case filterNot:
		p.WriteString("(require-not")
	case filterVacuous:
		p.refuse(errors.New("a rule would match everything because a list is empty; use Always if that is meant"))
		p.WriteString("(require-all")
	}
	p.filters(f.children, indent+1)
	p.WriteByte(')')
}

package sbpl

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Position is a place in a profile. Lines and columns count from 1, columns in
// characters. Line is 0 when the whole file is meant.
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

func (p Position) String() string {
	if p.Line == 0 {
		return printable(p.File)
	}
	return fmt.Sprintf("%s:%d:%d", printable(p.File), p.Line, p.Column)
}

// Severity tells a profile that is rejected from one that loads.
type Severity string

const (
	SeverityError   Severity = "error"   // the profile does not load
	SeverityWarning Severity = "warning" // it loads, but does not do what it says
)

// Diagnostic is one finding about a profile. Message and Hint are safe to
// write to a terminal, whatever the profile holds.
type Diagnostic struct {
	Severity Severity `json:"severity"`
	Pos      Position `json:"position"`
	Message  string   `json:"message"`
	Hint     string   `json:"hint"`
	// Caller is the top-level form that led to an error inside a procedure.
	Caller Position `json:"caller,omitzero"`

	at location
}

func (d *Diagnostic) Error() string { return d.Pos.String() + ": " + d.Message }

// Render returns the message, the source line, a caret and the hint, as lines
// that each end in a newline.
func (d *Diagnostic) Render() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s: %s\n", d.Pos, d.Severity, d.Message)
	if d.at.src != nil {
		before, after := d.at.excerpt()
		fmt.Fprintf(&b, "  %s%s\n  %s^\n", before, after, strings.Repeat(" ", displayWidth(before)))
	}
	if d.Caller.Line != 0 {
		fmt.Fprintf(&b, "  called from %s\n", d.Caller)
	}
	fmt.Fprintf(&b, "  hint: %s\n", d.Hint)
	return b.String()
}

// problem is a finding that has no position yet.
type problem struct{ message, hint string }

func (p problem) at(at location, severity Severity) *Diagnostic {
	return &Diagnostic{Severity: severity, Pos: at.position(), Message: printable(p.message), Hint: printable(p.hint), at: at}
}

// source is one file of a profile.
type source struct {
	name, text string
	version    int // 0 until the file declares one
}

// location is a byte offset. Few are ever shown, so lines are counted on demand.
type location struct {
	src    *source
	offset int
}

func (l location) lineStart() int {
	return strings.LastIndexByte(l.src.text[:l.offset], '\n') + 1
}

func (l location) position() Position {
	if l.src == nil {
		return Position{}
	}
	start := l.lineStart()
	return Position{
		File:   l.src.name,
		Line:   strings.Count(l.src.text[:start], "\n") + 1,
		Column: utf8.RuneCountInString(l.src.text[start:l.offset]) + 1,
	}
}

// excerpt returns the line on each side of the location, cut to a readable length.
func (l location) excerpt() (before, after string) {
	const reach = 72
	before = l.src.text[l.lineStart():l.offset]
	if cut := len(before) - reach; cut > 0 {
		for cut < len(before) && !utf8.RuneStart(before[cut]) {
			cut++
		}
		before = "..." + before[cut:]
	}
	after, _, _ = strings.Cut(l.src.text[l.offset:], "\n")
	after = clip(strings.TrimSuffix(after, "\r"), reach)
	show := func(s string) string { return printable(strings.ReplaceAll(s, "\t", " ")) }
	return show(before), show(after)
}

// clip shortens s to about n bytes without splitting a character.
func clip(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n] + "..."
}

// cite puts text from a profile into a message.
func cite(s string) string { return `"` + clip(s, 120) + `"` }

// printable spells out everything that a terminal would act on or hide:
// control characters, direction overrides and bytes that are not UTF-8.
func printable(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		if unicode.IsPrint(r) && (r != utf8.RuneError || n > 1) {
			b.WriteString(s[:n])
		} else {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(s[:n]), `"`))
		}
		s = s[n:]
	}
	return b.String()
}

// displayWidth estimates terminal columns, well enough to place a caret.
func displayWidth(s string) int {
	width := 0
	for _, r := range s {
		switch {
		case unicode.Is(unicode.Mn, r):
		case unicode.In(r, unicode.Han, unicode.Hangul, unicode.Hiragana, unicode.Katakana), r >= 0x1F300 && r <= 0x1FAFF:
			width += 2
		default:
			width++
		}
	}
	return width
}

package sbpl

import (
	"fmt"
	"strconv"
	"strings"
)

// reader turns text into values, one top-level form at a time. macOS evaluates
// each form before it reads the next, and so reports the same first error.
type reader struct {
	in    *interp
	src   *source
	pos   int
	depth int
}

const byteOrderMark = "\xef\xbb\xbf"

func (in *interp) newReader(src *source) *reader {
	r := &reader{in: in, src: src}
	if strings.HasPrefix(src.text, "\xff\xfe") || strings.HasPrefix(src.text, "\xfe\xff") {
		in.fail(r.here(), "the file starts with a UTF-16 byte-order mark (BOM)", "save it as UTF-8 without a byte-order mark")
	}
	if i := strings.IndexByte(src.text, 0); i >= 0 {
		in.fail(location{src, i}, "the file holds a NUL byte", "a profile is UTF-8 text; this may be a compiled profile, or UTF-16")
	}
	return r
}

func (r *reader) here() location { return location{r.src, r.pos} }
func (r *reader) rest() string   { return r.src.text[r.pos:] }

// more skips blanks and comments, and reports whether any text is left.
func (r *reader) more() bool {
	for s := r.src.text; r.pos < len(s); {
		switch c := s[r.pos]; {
		case isSpace(c):
			r.pos++
		case c == ';' || c == '#' && strings.HasPrefix(r.rest(), "#!"):
			comment, _, _ := strings.Cut(r.rest(), "\n")
			r.pos += len(comment)
		default:
			return true
		}
	}
	return false
}

func isSpace(c byte) bool     { return c == ' ' || c >= '\t' && c <= '\r' }
func isDigit(c byte) bool     { return c >= '0' && c <= '9' }
func isDelimiter(c byte) bool { return isSpace(c) || c == '(' || c == ')' || c == '"' || c == ';' }

// next reads one datum into a new cell. The caller has checked more.
func (r *reader) next() *pair {
	at := r.here()
	r.in.spend(at, 1)
	if r.depth++; r.depth > maxNesting {
		r.in.fail(at, fmt.Sprintf("lists are nested deeper than the limit of %d", maxNesting), "look for missing ')', or name inner parts with define")
	}
	cell := &pair{r.datum(at), null{}, at}
	r.depth--
	return cell
}

func (r *reader) datum(at location) value {
	switch r.rest()[0] {
	case '(':
		return r.list(at)
	case ')':
		r.in.fail(at, "syntax error: unexpected ')'", "remove it, or look above for a list that closes too early")
	case '"':
		return r.escapedString(at)
	case '#':
		return r.sharp(at)
	case '\'':
		return r.abbreviation(at, "'", "quote")
	case '`':
		return r.abbreviation(at, "`", "quasiquote")
	case ',':
		if strings.HasPrefix(r.rest(), ",@") {
			return r.abbreviation(at, ",@", "unquote-splicing")
		}
		return r.abbreviation(at, ",", "unquote")
	}
	word := r.word()
	if strings.HasPrefix(word, byteOrderMark) {
		r.in.fail(at, "unexpected UTF-8 byte-order mark (BOM)", "save the file as UTF-8 without a byte-order mark")
	}
	if n, ok := parseDecimal(word); ok {
		return n
	}
	return r.in.intern(word)
}

func (r *reader) word() string {
	start := r.pos
	for r.pos < len(r.src.text) && !isDelimiter(r.src.text[r.pos]) {
		r.pos++
	}
	return r.src.text[start:r.pos]
}

func (r *reader) list(open location) value {
	r.pos++
	head := pair{cdr: null{}}
	last, dotted := &head, false
	for {
		if !r.more() {
			r.in.fail(open, "syntax error: expecting ')'", "this list is still open at the end of the file")
		}
		rest := r.rest()
		switch {
		case rest[0] == ')':
			r.pos++
			return head.cdr
		case dotted:
			r.in.fail(r.here(), "syntax error: illegal dot expression", "exactly one item follows the dot, as in (a . b)")
		case last != &head && rest[0] == '.' && len(rest) > 1 && isDelimiter(rest[1]):
			last.cdr, dotted = r.after(r.here(), ".").car, true
		default:
			cell := r.next()
			last.cdr, last = cell, cell
		}
	}
}

func (r *reader) abbreviation(at location, mark, name string) value {
	return &pair{r.in.intern(name), r.after(at, mark), at}
}

// after reads the datum that must follow mark.
func (r *reader) after(at location, mark string) *pair {
	r.pos += len(mark)
	if !r.more() || r.rest()[0] == ')' {
		r.in.fail(at, "syntax error: nothing follows "+mark, "remove it; strings take double quotes")
	}
	return r.next()
}

func (r *reader) sharp(at location) value {
	if raw, ok := strings.CutPrefix(r.rest(), `#"`); ok {
		body, _, closed := strings.Cut(raw, `"`)
		if !closed {
			r.badString(at, `the string is never closed; inside #"..." the first " ends it, even after a backslash`)
		}
		r.pos += len(`#""`) + len(body)
		return r.finishString(at, body)
	}
	if rest := r.rest(); len(rest) > 2 && rest[1] == '\\' && isDelimiter(rest[2]) {
		r.pos += 3
		return char(rest[2])
	}
	word := r.word()
	v := sharpConstant(word)
	if v == nil {
		r.in.fail(at, "undefined sharp expression: "+clip(word, 40), `comments start with ';'. After # come t, f, "raw text", \c, or o, x, b or d and digits`)
	}
	return v
}

func sharpConstant(word string) value {
	switch word {
	case "#t":
		return boolean(true)
	case "#f":
		return boolean(false)
	case `#\space`:
		return char(' ')
	case `#\newline`:
		return char('\n')
	case `#\return`:
		return char('\r')
	case `#\tab`:
		return char('\t')
	}
	if len(word) < 3 {
		return nil
	}
	if word[1] == '\\' && len(word) == 3 {
		return char(word[2])
	}
	if i := strings.IndexByte("bodx", word[1]); i >= 0 {
		if n, err := strconv.ParseInt(word[2:], [...]int{2, 8, 10, 16}[i], 64); err == nil {
			return number(n)
		}
	}
	return nil
}

// parseDecimal takes digits, a sign and a point, and not Go's "inf" or "0x10".
func parseDecimal(s string) (number, bool) {
	if s == "" || strings.TrimLeft(s, "+-.0123456789") != "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(s, 64)
	return number(n), err == nil
}

func (r *reader) escapedString(at location) value {
	r.pos++
	var decoded []byte
	for {
		i := strings.IndexAny(r.rest(), `"\`)
		if i < 0 {
			r.badString(at, `the string is never closed; look above for a " that needs a backslash`)
		}
		chunk, end := r.rest()[:i], r.rest()[i]
		r.pos += i + 1
		switch {
		case end == '"' && decoded == nil:
			return r.finishString(at, chunk)
		case end == '"':
			return r.finishString(at, string(decoded)+chunk)
		case r.rest() != "":
			decoded = append(append(decoded, chunk...), r.escape(at))
		}
	}
}

// escape decodes what follows a backslash in the string that starts at open.
func (r *reader) escape(open location) byte {
	rest := r.rest()
	c := rest[0]
	r.pos++
	if i := strings.IndexByte(`"\nrt`, c); i >= 0 {
		return "\"\\\n\r\t"[i]
	}
	switch {
	case c == 'x':
		n, err := strconv.ParseUint(rest[1:min(3, len(rest))], 16, 8)
		if err != nil || len(rest) < 3 {
			r.badString(open, `\x takes two hexadecimal digits; write \\ for a backslash`)
		}
		r.pos += 2
		if strings.HasPrefix(r.rest(), ";") {
			r.pos++
		}
		return byte(n)
	case c >= '0' && c <= '7':
		digits := rest[:min(3, len(rest))]
		digits = digits[:len(digits)-len(strings.TrimLeft(digits, "01234567"))]
		n, err := strconv.ParseUint(digits, 8, 8)
		if err != nil {
			r.badString(open, `an octal escape stops at \377; write \\ for a backslash`)
		}
		r.pos += len(digits) - 1
		return byte(n)
	}
	r.in.warn(open, problem{
		`the backslash in \` + rest[:1] + " is not an escape, and is dropped",
		`write \\ for a backslash, or use #"..." for a regex; Unicode goes in as it is`,
	})
	return c
}

func (r *reader) finishString(at location, s string) value {
	if len(s) > maxStringBytes {
		r.badString(at, fmt.Sprintf("a string holds at most %d bytes and this has %d; close it, join shorter ones with string-append, or pass it with -D", maxStringBytes, len(s)))
	}
	return text(s)
}

func (r *reader) badString(at location, hint string) { r.in.fail(at, "Error reading string", hint) }

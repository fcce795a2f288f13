package shell

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	blanks        = " \t\n"
	maxExpansions = 256  // words from one brace expression, and turns of a loop
	maxPattern    = 4096 // bytes of text to which braces and patterns are applied
)

// splitter collects the fields that words expand to.
type splitter struct {
	whole  bool // no splitting, as in an assignment
	fields []string
	parts  []string // of the field in progress
}

func (f *splitter) add(text string) { f.parts = append(f.parts, text) }

func (f *splitter) text() string { return strings.Join(f.parts, "") }

func (f *splitter) end() {
	if f.whole {
		f.add(" ")
	} else if len(f.parts) > 0 {
		f.fields, f.parts = append(f.fields, f.text()), f.parts[:0]
	}
}

func (w *walker) split(f *splitter, text string) {
	if f.whole {
		f.add(text)
		return
	}
	separators := w.text("IFS")
	if !Known(separators) {
		separators = blanks
	}
	for w.spend(1) {
		i := strings.IndexAny(text, separators)
		if i < 0 {
			break
		}
		if i > 0 {
			f.add(text[:i])
		}
		f.end()
		text = text[i+1:]
	}
	if text != "" {
		f.add(text)
	}
}

// fields expands the words of a command. Glob patterns stay as they are.
func (w *walker) fields(words []*syntax.Word) []string {
	f := splitter{fields: make([]string, 0, len(words))}
	w.spend(len(words))
	for _, word := range words {
		if lit, ok := word.Parts[0].(*syntax.Lit); ok && len(word.Parts) == 1 && !strings.ContainsAny(lit.Value, `\~{`) {
			f.fields = append(f.fields, lit.Value)
			continue
		}
		if !slices.ContainsFunc(word.Parts, opensBrace) {
			w.unquoted(&f, word.Parts)
			f.end()
			continue
		}
		for _, parts := range w.braces(word) {
			w.unquoted(&f, parts)
			f.end()
		}
	}
	return f.fields
}

// joined expands a word to one text.
func (w *walker) joined(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	f := splitter{whole: true}
	w.unquoted(&f, word.Parts)
	return f.text()
}

func (w *walker) unquoted(f *splitter, parts []syntax.WordPart) {
	defer w.leave()
	if !w.enter() {
		return
	}
	for i, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			text := p.Value
			if i == 0 {
				text = w.tilde(f, text)
			}
			if text != "" {
				f.add(unescape(text, ""))
			}
		case *syntax.SglQuoted:
			if p.Dollar {
				text, _, _ := strings.Cut(decodeEscapes(p.Value), "\x00")
				f.add(text)
			} else {
				f.add(p.Value)
			}
		case *syntax.DblQuoted:
			if w.quoted(f, p.Parts, "$`\\\""); len(p.Parts) == 0 {
				f.add("")
			}
		default:
			for i, item := range w.substitute(part) {
				if i > 0 {
					f.end()
				}
				w.split(f, item)
			}
		}
	}
}

func (w *walker) quoted(f *splitter, parts []syntax.WordPart, escapable string) {
	for _, part := range parts {
		if lit, ok := part.(*syntax.Lit); ok {
			f.add(unescape(lit.Value, escapable))
			continue
		}
		items := w.substitute(part)
		if p, ok := part.(*syntax.ParamExp); ok && starred(p) {
			separators := w.text("IFS")
			items = []string{strings.Join(items, separators[:min(len(separators), 1)])}
		}
		for i, item := range items {
			if i > 0 {
				f.end()
			}
			f.add(item)
		}
	}
}

// tilde adds the folder that text starts with, and returns the rest.
func (w *walker) tilde(f *splitter, text string) string {
	if !strings.HasPrefix(text, "~") {
		return text
	}
	user, _, _ := strings.Cut(text[1:], "/")
	user, _, _ = strings.Cut(user, ":")
	switch user {
	case "":
		f.add(w.text("HOME"))
	case "+":
		f.add(w.dir())
	case "-":
		f.add(w.text("OLDPWD"))
	case path.Base(w.Home):
		f.add(w.Home)
	case "root":
		f.add("/root")
	default:
		f.add("/home/" + user)
	}
	return text[1+len(user):]
}

func (w *walker) substitute(part syntax.WordPart) (items []string) {
	defer w.leave()
	if !w.enter() {
		return nil
	}
	output := func(list []*syntax.Stmt) string {
		return w.capture(func() { w.subshell(func() { w.statements(list) }) })
	}
	switch p := part.(type) {
	case *syntax.ParamExp:
		items = w.parameter(p)
	case *syntax.CmdSubst:
		items = []string{strings.TrimRight(output(p.Stmts), "\n")}
	case *syntax.ProcSubst:
		name := descriptors + "6" + strconv.Itoa(w.steps)
		w.set(name, scalar(output(p.Stmts)))
		items = []string{name}
	case *syntax.ExtGlob:
		items = []string{"*"}
		if p.Op == syntax.GlobOne && !strings.Contains(p.Pattern.Value, "|") {
			items = []string{p.Pattern.Value}
		}
	default:
		w.search(part)
		items = []string{Unknown}
	}
	for _, item := range items {
		if !w.spend(1 + len(item)/bytesAStep) {
			return nil
		}
	}
	return items
}

func opensBrace(part syntax.WordPart) bool {
	lit, ok := part.(*syntax.Lit)
	return ok && strings.Contains(lit.Value, "{")
}

func (w *walker) braces(word *syntax.Word) [][]syntax.WordPart {
	if word.End().Offset()-word.Pos().Offset() > maxPattern {
		return [][]syntax.WordPart{append([]syntax.WordPart{&syntax.Lit{Value: Unknown}}, word.Parts...)}
	}
	split := syntax.Word{Parts: slices.Clone(word.Parts)} // a loop reads the word again
	syntax.SplitBraces(&split)
	return w.alternatives(split.Parts)
}

func (w *walker) alternatives(parts []syntax.WordPart) [][]syntax.WordPart {
	words := [][]syntax.WordPart{nil}
	for _, part := range parts {
		endings := [][]syntax.WordPart{{part}}
		if lit, ok := part.(*syntax.Lit); ok && lit.Value == "" {
			continue
		}
		if brace, ok := part.(*syntax.BraceExp); ok && brace.Sequence {
			endings = sequence(brace)
		} else if ok {
			endings = nil
			for _, element := range brace.Elems {
				endings = append(endings, w.alternatives(element.Parts)...)
			}
		}
		if len(words)*len(endings) > maxExpansions || !w.spend(len(words)*len(endings)*(1+len(words[0])/4)) {
			endings = [][]syntax.WordPart{{&syntax.Lit{Value: Unknown}}}
		}
		var longer [][]syntax.WordPart
		for _, start := range words {
			for _, ending := range endings {
				longer = append(longer, slices.Concat(start, ending))
			}
		}
		words = longer
	}
	return words
}

// sequence expands a short {1..3} or {a..c}. A step or padding makes it Unknown.
func sequence(brace *syntax.BraceExp) (words [][]syntax.WordPart) {
	first, last := brace.Elems[0].Lit(), brace.Elems[1].Lit()
	from, err := strconv.Atoi(first)
	to, _ := strconv.Atoi(last)
	format := strconv.Itoa
	if err != nil && first != "" && last != "" {
		from, to, format = int(first[0]), int(last[0]), func(c int) string { return string(rune(c)) }
	}
	if len(brace.Elems) > 2 || from < 0 || to < from || to-from >= maxAlternatives || format(from) != first || format(to) != last {
		return [][]syntax.WordPart{{&syntax.Lit{Value: Unknown}}}
	}
	for i := range to - from + 1 {
		words = append(words, []syntax.WordPart{&syntax.Lit{Value: format(from + i)}})
	}
	return words
}

// unescape drops the backslash before each of escapable, or before anything.
func unescape(text, escapable string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (escapable == "" || strings.IndexByte(escapable, text[i+1]) >= 0) {
			i++
		}
		out = append(out, text[i])
	}
	return string(out)
}

// decodeEscapes reads the escapes of $'...' and printf.
func decodeEscapes(text string) string {
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(text, `\`)
		if out.WriteString(before); rest == "" {
			return out.String()
		}
		digits, start, width, base := "0123456789abcdefABCDEF", 1, 0, 16
		switch c := rest[0]; {
		case c == 'x':
			width = 2
		case c == 'u':
			width = 4
		case c == 'U':
			width = 8
		case c >= '0' && c <= '7':
			digits, start, width, base = "01234567", 0, 3, 8
		}
		field := rest[start:min(start+width, len(rest))]
		field = field[:len(field)-len(strings.TrimLeft(field, digits))]
		code, err := strconv.ParseUint(field, base, 31)
		text = rest[max(start+len(field), 1):]
		switch named := strings.IndexByte(`abefnrtv\'"?`, rest[0]); {
		case err == nil && width > 3:
			out.WriteRune(rune(code))
		case err == nil:
			out.WriteByte(byte(code))
		case named >= 0:
			out.WriteByte("\a\b\x1b\f\n\r\t\v\\'\"?"[named])
		default:
			out.WriteString(`\` + rest[:1])
		}
	}
}

// Quote makes a script that runs the words as one command.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

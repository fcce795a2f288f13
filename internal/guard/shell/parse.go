package shell

import (
	"errors"
	"runtime"
	"strings"
	"sync"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

// maxFrames bounds the parser's recursion. It has no limit of its own, and a Go
// stack that overflows cannot be recovered from.
const maxFrames = 4000

var parsers sync.Pool

// source feeds the parser, and stops it when it is too deep or too late.
type source struct {
	strings.Reader
	deadline time.Time
}

func (s *source) Read(p []byte) (int, error) {
	if s.Len() > 0 && int64(s.Len()) < s.Size() {
		var frame [1]uintptr
		if runtime.Callers(maxFrames, frame[:]) > 0 {
			return 0, ErrTooComplex
		}
		if time.Now().After(s.deadline) {
			return 0, ErrDeadline
		}
	}
	return s.Reader.Read(p)
}

// parse tries bash's grammar, then zsh's. The error is bash's.
func (w *walker) parse(text string) (*syntax.File, error) {
	file, err := w.parseAs(syntax.LangBash, text)
	if err != nil && w.err == nil {
		if file, err := w.parseAs(syntax.LangZsh, text); err == nil {
			return file, nil
		}
	}
	return file, err
}

func (w *walker) parseAs(language syntax.LangVariant, text string) (*syntax.File, error) {
	if !w.spend(1 + len(text)/bytesAStep) {
		return nil, w.err
	}
	parser, ok := parsers.Get().(*syntax.Parser)
	if !ok {
		parser = syntax.NewParser()
	}
	syntax.Variant(language)(parser)
	// To a shell these are ordinary characters. The parser rejects the one, and
	// takes the other for a blank, after which # would hide the rest of the line.
	text = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\r", "\uFFFD")
	file, err := parser.Parse(&source{*strings.NewReader(text), w.Deadline}, "")
	if errors.Is(err, ErrTooComplex) || errors.Is(err, ErrDeadline) {
		w.fail(err)
	}
	// A parser keeps its last tree alive.
	if len(text) < 4096 {
		parsers.Put(parser)
	}
	return file, err
}

// script follows text as commands of the current shell.
func (w *walker) script(text string) {
	if text == Unknown {
		w.print(Unknown)
		return
	}
	file, err := w.parse(text)
	w.parsed(text, file, err)
}

func (w *walker) parsed(text string, file *syntax.File, err error) {
	if err == nil {
		w.statements(file.Stmts)
		return
	}
	// A shell runs what precedes a syntax error, and may know syntax that the
	// parser does not. So each line is read alone, or failing that in pieces.
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
		if !w.perhapsParses(line) {
			w.pieces(line)
		}
	}
}

func (w *walker) perhapsParses(text string) bool {
	file, err := w.parseAs(syntax.LangBash, text)
	if err == nil {
		w.perhaps(func() { w.statements(file.Stmts) })
	}
	return err == nil
}

// pieces reads whatever stands between two operators as a command.
func (w *walker) pieces(line string) {
	for piece := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(";&|()`", r) }) {
		words := strings.Fields(piece)
		for len(words) > 0 && syntax.IsKeyword(words[0]) {
			words = words[1:]
		}
		if piece = strings.Join(words, " "); w.err == nil && !w.perhapsParses(piece) {
			w.program(strings.Fields(strings.Map(func(r rune) rune {
				if strings.ContainsRune(`"'\`, r) {
					return -1
				}
				return r
			}, piece)))
		}
	}
}

// scriptFile follows a script that was read from a file.
func (w *walker) scriptFile(text string) {
	if w.err != nil {
		return
	}
	limit := w.stepLimit
	w.stepLimit = min(limit, w.steps+maxScriptSteps)
	w.script(text)
	if errors.Is(w.err, ErrTooComplex) && w.steps <= limit {
		w.err = nil
	}
	w.stepLimit = limit
}

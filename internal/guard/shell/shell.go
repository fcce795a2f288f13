// Package shell works out what a shell command would do, without running any of
// it. It follows quoting, variables, functions, substitutions, pipes, wrappers
// and nested shells, takes every branch that could be taken, and reports each
// program and file to an Observer. What only a run could tell is Unknown.
package shell

import (
	"errors"
	"path"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

// Unknown stands, inside any text, for a part that cannot be worked out. It is
// a private-use character, so such text can be parsed again as a script.
const Unknown = "\uE000"

// encoded is Unknown text that came out of a decoder.
const encoded = Unknown + "\uE001"

// Known reports whether all of text was worked out.
func Known(text string) bool { return !strings.Contains(text, Unknown) }

// The reasons for which a walk gives up.
var (
	ErrTooComplex = errors.New("it is nested too deeply or expands to too much")
	ErrDeadline   = errors.New("reading it took too long")
	ErrIncomplete = errors.New("it ends inside a quote, a here-document or a block")
	ErrEncoded    = errors.New("it runs decoded text, which cannot be read beforehand")
)

const (
	maxDepth = 200       // statements and expansions inside each other
	maxSteps = 2_000_000 // statements, words, and each bytesAStep of expanded text
	// A script on disk is followed only so far, since builds ship huge ones.
	maxScriptSteps = 50_000
	bytesAStep     = 16
)

// Observer is told what would happen. An error ends the walk and is its result.
// Paths are absolute unless they start with Unknown, and may be glob patterns.
type Observer interface {
	// Run is called for each program, once its wrappers are peeled off.
	Run(Call) error
	// Read and Write are called for redirections.
	Read(path string) error
	Write(path, content string, appends bool) error
	// Content returns what a file would hold by now, or Unknown.
	Content(path string) string
	// Glob lists the matches of a pattern, or nothing if it cannot tell.
	Glob(pattern string) []string
	// Origin returns the file of which a program is a link or a copy, or path.
	Origin(path string) string
}

// Start is the state in which a command begins.
type Start struct {
	Home, Dir string
	Deadline  time.Time
	// Foreign marks a language that only resembles the shell's.
	Foreign bool
}

type walker struct {
	Start
	observer Observer
	state
	err          error
	depth, steps int
	stepLimit    int

	in      input
	out     *strings.Builder // nil when nothing reads the output
	unsure  bool             // whether the output may not happen
	jumps   int              // break, continue and return seen so far
	locals  []change         // what to restore as functions return
	calling []*syntax.Stmt   // the functions being run
	traps   []string         // actions to follow as their shell ends
}

// input is standard input: text, or a file that is read only if needed.
type input struct{ text, file string }

// Walk reports what script would do.
func Walk(script string, start Start, observer Observer) error {
	w := &walker{Start: start, observer: observer, stepLimit: maxSteps, in: input{text: Unknown}}
	w.initial = w.startValue
	file, err := w.parse(script)
	if !start.Foreign && syntax.IsIncomplete(err) {
		return ErrIncomplete
	}
	w.parsed(script, file, err)
	w.runTraps(0)
	return w.err
}

// startValue gives the variables whose value is known before any assignment.
func (w *walker) startValue(name string) string {
	switch name {
	case dirName, "PWD":
		return w.Dir
	case "HOME":
		return w.Home
	case "IFS":
		return blanks
	case "HISTFILE":
		return w.Home + "/.bash_history"
	case "XDG_CONFIG_HOME":
		return w.Home + "/.config"
	case "XDG_STATE_HOME":
		return w.Home + "/.local/state"
	case "XDG_DATA_HOME":
		return w.Home + "/.local/share"
	case "SHELL", "BASH", "0":
		return "bash"
	}
	return Unknown
}

func (w *walker) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// spend charges for work, and reports whether the walk goes on.
func (w *walker) spend(steps int) bool {
	const betweenClockReads = 1024
	before := w.steps
	w.steps += steps
	switch {
	case w.steps > w.stepLimit:
		w.fail(ErrTooComplex)
	case before/betweenClockReads != w.steps/betweenClockReads && time.Now().After(w.Deadline):
		w.fail(ErrDeadline)
	}
	return w.err == nil
}

// enter goes one level deeper. Whatever it returns, leave must follow.
func (w *walker) enter() bool {
	if w.depth++; w.depth > maxDepth {
		w.fail(ErrTooComplex)
	}
	return w.spend(1)
}

func (w *walker) leave() { w.depth-- }

func (w *walker) dir() string { return w.text(dirName) }

// abs leaves ".." in place, since it means something else after a link.
func (w *walker) abs(name string) string {
	if rest, ok := strings.CutPrefix(name, "/proc/self/cwd/"); ok {
		return w.dir() + "/" + rest
	}
	if path.IsAbs(name) || strings.HasPrefix(name, Unknown) {
		return name
	}
	return w.dir() + "/" + name
}

func (w *walker) stdin() string {
	if w.in.file != "" {
		return w.content(w.in.file)
	}
	w.spend(len(w.in.text) / bytesAStep)
	return w.in.text
}

func (w *walker) content(name string) string {
	if text, ok := w.descriptor(name); ok {
		return text
	}
	text := w.observer.Content(w.abs(name))
	w.spend(len(text) / bytesAStep)
	return text
}

// descriptor reads the names of standard input and of process substitutions.
func (w *walker) descriptor(name string) (string, bool) {
	switch {
	case name == "-" || name == "/dev/stdin" || name == "/dev/fd/0" || name == "/proc/self/fd/0":
		return w.stdin(), true
	case strings.HasPrefix(name, descriptors):
		return w.text(name), true
	}
	return "", false
}

func (w *walker) print(text string) {
	if w.out == nil || !w.spend(len(text)/bytesAStep) {
		return
	}
	if w.unsure {
		w.out.WriteString(Unknown + "\n")
	}
	w.out.WriteString(text)
}

// capture returns what run prints.
func (w *walker) capture(run func()) string {
	out, unsure := w.out, w.unsure
	w.out, w.unsure = new(strings.Builder), false
	run()
	text := w.out.String()
	w.out, w.unsure = out, unsure
	return text
}

// Call is one run of a program.
type Call struct {
	Name string // the last part of its path, in lower case
	Args []string
	w    *walker
}

// Dir is the working folder.
func (c Call) Dir() string { return c.w.dir() }

// Abs makes a path absolute, unless its start is Unknown.
func (c Call) Abs(name string) string { return c.w.abs(name) }

// Env returns a variable that the command has set, or "".
func (c Call) Env(name string) string {
	if c.w.variables[name] != nil {
		if v := c.w.lookup(name); v.assigned {
			return v.text()
		}
	}
	return ""
}

// Content returns what a file holds; "-" is standard input.
func (c Call) Content(name string) string { return c.w.content(name) }

// Print says what the program prints. Without it, that is Unknown.
func (c Call) Print(text string) { c.w.print(text) }

// Script follows a script that the program hands to a new shell.
func (c Call) Script(text string, args ...string) error {
	c.w.childShell("sh", args, func() { c.w.script(text) })
	return c.w.err
}

// Exec follows a command that the program starts.
func (c Call) Exec(args []string) error {
	c.w.subshell(func() { c.w.program(args) })
	return c.w.err
}

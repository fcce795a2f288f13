package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// All that a branch can change is a variable, under a name that no script can use.
const (
	dirName        = "<dir>"
	stackName      = "<pushd>"
	argsName       = "@"
	functionPrefix = "<function>"
	aliasPrefix    = "<alias>"
	descriptors    = "/dev/fd/"
)

const (
	maxAlternatives = 16 // values kept for a variable
	maxCombinations = 32 // times that one command is followed
	// After following commands again this often, a variable with several values is Unknown.
	maxRevisits = 1000
)

// value is one thing that a variable may hold.
type value struct {
	items    []string // one for a plain variable, none when unset
	body     *syntax.Stmt
	assigned bool // by the command itself
	exported bool
	refers   bool // a nameref
}

func scalar(text string) value { return list([]string{text}) }

func list(items []string) value { return value{items: items, assigned: true} }

func (v value) text() string {
	if len(v.items) == 0 {
		return ""
	}
	return v.items[0]
}

func (v value) equal(other value) bool {
	return v.body == other.body && v.assigned == other.assigned && v.exported == other.exported && slices.Equal(v.items, other.items)
}

// change is a variable and its alternatives at some moment.
type change struct {
	name   string
	values []value
}

// choice is the alternative of one variable that a command is being followed with.
type choice struct {
	name      string
	taken, of int
}

type state struct {
	variables map[string][]value
	initial   func(name string) string
	journal   []change // earlier values, oldest first
	choices   []choice
	revisits  int
	named     bool // whether any function or alias has been defined
}

func (s *state) values(name string) []value {
	if values := s.variables[name]; values != nil {
		return values
	}
	return []value{{items: []string{s.initial(name)}}}
}

func (s *state) set(name string, values ...value) {
	if s.variables == nil {
		s.variables = map[string][]value{}
	}
	s.journal = append(s.journal, change{name, s.variables[name]})
	s.variables[name] = values
}

// widen adds alternatives. Nil is the initial value.
func (s *state) widen(name string, more []value) {
	if more == nil {
		more = []value{{items: []string{s.initial(name)}}}
	}
	values := slices.Clip(s.values(name))
	had := len(values)
	for _, v := range more {
		if len(values) >= maxAlternatives {
			v = scalar(Unknown)
		}
		if !slices.ContainsFunc(values, v.equal) {
			values = append(values, v)
		}
	}
	if len(values) > had {
		s.set(name, values...)
	}
}

// weaken makes each change since mark one that may not have happened.
func (s *state) weaken(mark int) {
	for _, c := range s.journal[mark:] {
		s.widen(c.name, c.values)
	}
}

func (s *state) undo(mark int) {
	for _, c := range slices.Backward(s.journal[mark:]) {
		s.variables[c.name] = c.values
	}
	s.journal = s.journal[:mark]
}

// choose picks one of n possibilities; each has the command followed with every one.
func (s *state) choose(name string, n int) (int, bool) {
	combinations := n
	for _, c := range s.choices {
		if c.name == name {
			return min(c.taken, n-1), true
		}
		combinations *= c.of
	}
	if n > 1 && (combinations > maxCombinations || s.revisits > maxRevisits) {
		return 0, false
	}
	s.choices = append(s.choices, choice{name: name, of: n})
	return 0, true
}

func (s *state) lookup(name string) value {
	values := s.values(name)
	if len(values) == 1 {
		return values[0]
	}
	if i, ok := s.choose(name, len(values)); ok {
		return values[i]
	}
	return scalar(Unknown)
}

func (s *state) text(name string) string {
	if s.variables[name] == nil {
		return s.initial(name)
	}
	return s.lookup(name).text()
}

// nextChoice moves to the next combination, if there is one.
func (s *state) nextChoice() bool {
	for len(s.choices) > 0 {
		last := &s.choices[len(s.choices)-1]
		if last.taken++; last.taken < last.of {
			return true
		}
		s.choices = s.choices[:len(s.choices)-1]
	}
	return false
}

// each follows run once for every combination of the alternatives that it looks at.
func (w *walker) each(run func()) {
	outer, unsure, mark := w.choices, w.unsure, len(w.journal)
	w.choices = nil
	run()
	for w.err == nil && w.nextChoice() {
		w.unsure = true
		w.revisits++
		w.instead(mark, run)
	}
	w.choices, w.unsure = outer, unsure
}

// instead follows run as the alternative to all that happened since mark.
func (w *walker) instead(mark int, run func()) {
	first := map[string][]value{}
	for _, c := range w.journal[mark:] {
		first[c.name] = w.variables[c.name]
	}
	changed := slices.Clone(w.journal[mark:])
	w.undo(mark)
	run()
	w.spend(len(changed) + len(w.journal) - mark)
	for _, c := range w.journal[mark:] {
		if _, both := first[c.name]; !both {
			first[c.name], changed = c.values, append(changed, c)
		}
	}
	for _, c := range changed {
		w.widen(c.name, first[c.name])
	}
}

// doubtful follows run, whose output may not happen.
func (w *walker) doubtful(run func()) {
	unsure := w.unsure
	w.unsure = true
	run()
	w.unsure = unsure
}

// perhaps follows run, which may not happen or may stop anywhere.
func (w *walker) perhaps(run func()) {
	mark := len(w.journal)
	w.doubtful(run)
	w.weakenSince(mark)
}

func (w *walker) weakenSince(mark int) {
	if w.spend(len(w.journal) - mark) {
		w.weaken(mark)
	}
}

// interruptible follows run, which a break or a return may cut short.
func (w *walker) interruptible(run func()) {
	mark, jumps, unsure := len(w.journal), w.jumps, w.unsure
	run()
	if w.unsure = unsure; w.jumps != jumps {
		w.weakenSince(mark)
	}
}

func (w *walker) subshell(run func()) {
	mark, locals, traps := len(w.journal), len(w.locals), len(w.traps)
	run()
	w.runTraps(traps)
	w.undo(mark)
	w.locals = w.locals[:locals]
}

func (w *walker) runTraps(from int) {
	for _, action := range w.traps[from:] {
		w.perhaps(func() { w.script(action) })
	}
	w.traps = w.traps[:from]
}

// childShell follows run in a new shell, which may lack what was not exported.
func (w *walker) childShell(name string, args []string, run func()) {
	w.subshell(func() {
		w.spend(len(w.variables))
		for name, values := range w.variables {
			inherited := !slices.ContainsFunc(values, func(v value) bool { return !v.exported })
			if !inherited && name != dirName && !strings.HasPrefix(name, descriptors) {
				w.widen(name, nil)
			}
		}
		w.set("IFS", scalar(blanks))
		w.set("0", scalar(name))
		w.set(argsName, list(args))
		run()
	})
}

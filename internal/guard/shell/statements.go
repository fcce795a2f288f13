package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (w *walker) statements(list []*syntax.Stmt) {
	for _, s := range list {
		w.statement(s)
	}
}

func (w *walker) statement(s *syntax.Stmt) {
	defer w.leave()
	if !w.enter() || s == nil {
		return
	}
	run := func() { w.each(func() { w.redirected(s) }) }
	if s.Background || s.Coprocess || s.Disown {
		w.subshell(run)
	} else {
		run()
	}
}

func (w *walker) command(command syntax.Command) {
	switch c := command.(type) {
	case nil:
	case *syntax.CallExpr:
		w.simple(c)
	case *syntax.Block:
		w.statements(c.Stmts)
	case *syntax.Subshell:
		w.subshell(func() { w.statements(c.Stmts) })
	case *syntax.BinaryCmd:
		w.chain(c)
	case *syntax.IfClause:
		w.conditional(c)
	case *syntax.WhileClause:
		w.repeat(func() {
			w.statements(c.Cond)
			w.statements(c.Do)
		})
	case *syntax.ForClause:
		w.forLoop(c)
	case *syntax.CaseClause:
		w.cases(c)
	case *syntax.FuncDecl:
		w.define(c)
	case *syntax.DeclClause:
		w.declaration(c)
	case *syntax.TimeClause:
		w.statement(c.Stmt)
	case *syntax.CoprocClause:
		w.subshell(func() {
			// The parser takes the first word of a simple command for the coprocess's name.
			if call, ok := c.Stmt.Cmd.(*syntax.CallExpr); ok && c.Name != nil {
				w.simple(&syntax.CallExpr{Args: append([]*syntax.Word{c.Name}, call.Args...)})
			}
			w.statement(c.Stmt)
		})
	default:
		w.search(c)
	}
}

// search follows the substitutions and assignments in a test, in arithmetic, or
// in any node that has no meaning of its own here.
func (w *walker) search(root syntax.Node) {
	depth := 0
	syntax.Walk(root, func(node syntax.Node) bool {
		switch n := node.(type) {
		case nil:
			depth--
			return false
		case *syntax.Stmt:
			w.perhaps(func() { w.statement(n) })
			return false
		case *syntax.Word:
			w.subscripts(w.joined(n))
			return false
		case *syntax.BinaryArithm:
			if op := n.Op.String(); strings.HasSuffix(op, "=") && !Listed("== != <= >=", op) {
				w.forget(n.X)
			}
		case *syntax.UnaryArithm:
			if n.Op == syntax.Inc || n.Op == syntax.Dec {
				w.forget(n.X)
			}
		}
		if depth++; depth > maxFrames {
			w.fail(ErrTooComplex)
		}
		return w.spend(1)
	})
}

// subscripts follows the commands that arithmetic would run from text such as
// a[$(command)], or from a variable that holds it.
func (w *walker) subscripts(text string) {
	if w.variables[text] != nil {
		text = w.text(text)
	}
	if _, index, ok := strings.Cut(text, "[$("); ok && strings.HasSuffix(index, "]") {
		w.script(": $(" + strings.TrimSuffix(index, "]"))
	}
}

func (w *walker) forget(target syntax.ArithmExpr) {
	if word, ok := target.(*syntax.Word); ok && word.Lit() != "" {
		w.assign(word.Lit(), scalar(Unknown))
	}
}

// chain follows a pipeline or an and-or list. Both lean left, and are flattened
// so that their length does not count as depth.
func (w *walker) chain(last *syntax.BinaryCmd) {
	pipes := func(c *syntax.BinaryCmd) bool { return c.Op == syntax.Pipe || c.Op == syntax.PipeAll }
	links := append(make([]*syntax.BinaryCmd, 0, 4), last)
	for left := last.X; len(left.Redirs) == 0; left = links[len(links)-1].X {
		inner, ok := left.Cmd.(*syntax.BinaryCmd)
		if !ok || pipes(inner) != pipes(last) {
			break
		}
		links = append(links, inner)
	}
	slices.Reverse(links)
	if pipes(last) {
		w.pipeline(links)
		return
	}
	w.statement(links[0].X)
	mark, unsure, previous := len(w.journal), w.unsure, links[0].X
	for i, link := range links {
		if i > 0 && (link.Op == syntax.OrStmt || links[i-1].Op == syntax.OrStmt) {
			w.weakenSince(mark)
			mark = len(w.journal)
		}
		w.unsure = w.unsure || link.Op == syntax.OrStmt || !changesDir(previous)
		w.statement(link.Y)
		previous = link.Y
	}
	w.weakenSince(mark)
	w.unsure = unsure
}

// changesDir recognises the start of $(cd dir && pwd), whose output is wanted.
func changesDir(s *syntax.Stmt) bool {
	call, ok := s.Cmd.(*syntax.CallExpr)
	return ok && len(call.Args) > 0 && call.Args[0].Lit() == "cd"
}

func (w *walker) pipeline(links []*syntax.BinaryCmd) {
	in, stage := w.in, links[0].X
	for _, link := range links {
		w.in = input{text: w.capture(func() { w.subshell(func() { w.statement(stage) }) })}
		stage = link.Y
	}
	// zsh, and bash with lastpipe, keep what the last stage assigns.
	mark := len(w.journal)
	w.statement(stage)
	w.weakenSince(mark)
	w.in = in
}

func (w *walker) conditional(c *syntax.IfClause) {
	defer w.leave()
	if !w.enter() || c == nil {
		return
	}
	w.statements(c.Cond)
	w.doubtful(func() {
		mark := len(w.journal)
		if w.statements(c.Then); len(c.Cond) > 0 {
			w.instead(mark, func() { w.conditional(c.Else) })
		}
	})
}

// repeat follows a body that runs any number of times, until its variables settle.
func (w *walker) repeat(body func()) {
	const passes = 4
	for pass := 1; pass <= passes; pass++ {
		mark := len(w.journal)
		w.perhaps(body)
		var grown []string
		seen := map[string]bool{}
		for _, c := range w.journal[mark:] {
			if !seen[c.name] && len(w.variables[c.name]) > max(len(c.values), 1) {
				grown = append(grown, c.name)
			}
			seen[c.name] = true
		}
		if len(grown) == 0 || w.err != nil {
			return
		}
		if w.revisits++; pass == passes-1 || w.revisits > maxRevisits {
			for _, name := range grown {
				w.widen(name, []value{scalar(Unknown)})
			}
		}
	}
}

func (w *walker) forLoop(c *syntax.ForClause) {
	loop, ok := c.Loop.(*syntax.WordIter)
	if !ok {
		w.repeat(func() {
			w.search(c.Loop)
			w.statements(c.Do)
		})
		return
	}
	items := w.lookup(argsName).items
	if loop.InPos.IsValid() {
		items = w.globbed(w.fields(loop.Items))
	}
	for _, item := range bounded(items) {
		body := func() {
			w.assign(loop.Name.Value, scalar(item))
			w.statements(c.Do)
		}
		if Known(item) && !c.Select {
			w.interruptible(body)
		} else {
			w.repeat(body)
		}
	}
}

func (w *walker) globbed(words []string) (items []string) {
	for _, word := range words {
		var matches []string
		if strings.ContainsAny(word, "*?[") {
			matches = w.observer.Glob(w.abs(word))
		}
		if len(matches) == 0 || len(matches) > maxAlternatives {
			items = append(items, word)
			continue
		}
		for _, match := range matches {
			items = append(items, strings.TrimPrefix(match, w.dir()+"/"))
		}
	}
	return items
}

func (w *walker) cases(c *syntax.CaseClause) {
	subject, fallsIn := w.joined(c.Word), false
	for _, item := range c.Items {
		possible, certain := fallsIn, false
		for _, word := range item.Patterns {
			matches, known := w.matcher(word, subject)
			certain = certain || known && matches(subject)
			// With nocasematch, the case of letters does not count.
			possible = possible || certain || !known || matches(strings.ToLower(subject)) || matches(strings.ToUpper(subject))
		}
		if possible {
			w.perhaps(func() { w.statements(item.Stmts) })
		}
		if fallsIn = possible && item.Op == syntax.Fallthrough; certain && item.Op == syntax.Break {
			return
		}
	}
}

func (w *walker) define(c *syntax.FuncDecl) {
	names := c.Names
	if c.Name != nil {
		names = []*syntax.Lit{c.Name}
	}
	for _, name := range names {
		w.named = true
		w.set(functionPrefix+name.Value, value{body: c.Body, assigned: true})
	}
	// The shell itself calls a function with no name, and the handler for missing commands.
	if len(names) == 0 || strings.HasPrefix(names[0].Value, "command_not_found_handle") {
		w.perhaps(func() { w.call(c.Body, []string{Unknown}) })
	}
}

func (w *walker) call(body *syntax.Stmt, args []string) {
	// Recursion is followed once with its arguments, and once with any.
	switch running := len(w.calling) - len(slices.DeleteFunc(slices.Clone(w.calling), func(s *syntax.Stmt) bool { return s == body })); {
	case running == 2:
		args = []string{Unknown}
	case running > 2:
		return
	}
	locals := len(w.locals)
	w.calling = append(w.calling, body)
	w.local(argsName)
	w.set(argsName, list(args))
	w.interruptible(func() { w.statement(body) })
	w.restore(locals)
	w.calling = w.calling[:len(w.calling)-1]
}

func (w *walker) local(name string) { w.locals = append(w.locals, change{name, w.variables[name]}) }

func (w *walker) restore(locals int) {
	for _, c := range slices.Backward(w.locals[locals:]) {
		w.set(c.name, c.values...)
	}
	w.locals = w.locals[:locals]
}

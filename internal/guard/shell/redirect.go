package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// redirected follows a statement's command with its redirections in place.
func (w *walker) redirected(s *syntax.Stmt) {
	if len(s.Redirs) == 0 {
		w.command(s.Cmd)
		return
	}
	in := w.in
	var outputs []output
	for _, r := range s.Redirs {
		outputs = append(outputs, w.redirect(r)...)
	}
	run := func() {
		if w.command(s.Cmd); s.Cmd == nil && len(outputs) == 0 {
			w.print(w.stdin()) // $(<file)
		}
	}
	text := Unknown
	if slices.ContainsFunc(outputs, func(o output) bool { return o.stdout }) {
		text = w.capture(run)
	} else {
		run()
	}
	for _, o := range outputs {
		if o.stdout {
			w.deliver(o, text)
		} else {
			w.deliver(o, Unknown)
		}
	}
	if call, ok := s.Cmd.(*syntax.CallExpr); !ok || len(call.Args) != 1 || call.Args[0].Lit() != "exec" {
		w.in = in
	}
}

// output is where a redirection sends a command's output.
type output struct {
	path            string
	process         *syntax.ProcSubst
	stdout, appends bool
}

func (w *walker) deliver(o output, text string) {
	switch {
	case w.err != nil || o.path == "/dev/null" || o.path == "/dev/stderr":
	case o.path == "/dev/stdout":
		w.print(text)
	case o.process != nil:
		w.feed(text, func() { w.subshell(func() { w.statements(o.process.Stmts) }) })
	default:
		w.fail(w.observer.Write(w.abs(o.path), text, o.appends))
	}
}

func (w *walker) feed(text string, run func()) {
	in := w.in
	w.in = input{text: text}
	run()
	w.in = in
}

func (w *walker) redirect(r *syntax.Redirect) []output {
	number := ""
	if r.N != nil {
		number = r.N.Value
	}
	provide := func(in input) {
		if number == "" || number == "0" {
			w.in = in
		} else if in.file == "" {
			w.set(descriptors+number, scalar(in.text))
		}
	}
	stdout := number == "" || number == "1"
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc {
		provide(input{text: w.hereDocument(r)})
		return nil
	}
	if p, ok := r.Word.Parts[0].(*syntax.ProcSubst); ok && p.Op == syntax.CmdOut {
		return []output{{process: p, stdout: stdout}}
	}
	if r.Op == syntax.WordHdoc {
		provide(input{text: w.joined(r.Word) + "\n"})
		return nil
	}
	target := strings.Join(w.fields([]*syntax.Word{r.Word}), " ")
	switch r.Op {
	case syntax.DplIn:
		provide(input{text: w.content(descriptors + target)})
		return nil
	case syntax.RdrIn:
		if text, ok := w.descriptor(target); ok {
			provide(input{text: text})
		} else {
			w.fail(w.observer.Read(w.abs(target)))
			provide(input{file: w.abs(target)})
		}
		return nil
	case syntax.RdrInOut:
		return []output{{path: target, appends: true}}
	case syntax.DplOut:
		if _, err := strconv.Atoi(target); err == nil || target == "-" {
			if !stdout || target == "1" {
				return nil
			}
			target = "/dev/stderr"
		}
	}
	return []output{{path: target, stdout: stdout, appends: strings.Contains(r.Op.String(), ">>")}}
}

func (w *walker) hereDocument(r *syntax.Redirect) string {
	if r.Hdoc == nil {
		return ""
	}
	text := r.Hdoc.Lit()
	if delimiter := r.Word.Lit(); delimiter != "" && !strings.Contains(delimiter, `\`) {
		f := splitter{whole: true}
		w.quoted(&f, r.Hdoc.Parts, "$`\\")
		text = f.text()
	}
	if r.Op != syntax.DashHdoc {
		return text
	}
	var stripped strings.Builder
	for line := range strings.Lines(text) {
		stripped.WriteString(strings.TrimLeft(line, "\t"))
	}
	return stripped.String()
}

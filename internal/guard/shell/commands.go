package shell

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (w *walker) simple(c *syntax.CallExpr) {
	args := w.fields(c.Args)
	if len(args) == 0 {
		for _, a := range c.Assigns {
			w.assign(a.Name.Value, w.assignment(a))
		}
		return
	}
	var saved []change
	for _, a := range c.Assigns {
		v := w.assignment(a)
		v.exported = true
		saved = append(saved, change{a.Name.Value, w.variables[a.Name.Value]})
		w.set(a.Name.Value, v)
	}
	if args[0] == Unknown {
		w.guessProgram(c.Args[0], args[1:])
	}
	w.invoke(args)
	for _, c := range slices.Backward(saved) {
		w.set(c.name, c.values...)
	}
}

// guessProgram takes an inherited $SSH or $RSYNC_BIN for what its name says.
func (w *walker) guessProgram(word *syntax.Word, args []string) {
	part := word.Parts[0]
	if quoted, ok := part.(*syntax.DblQuoted); ok && len(quoted.Parts) > 0 {
		part = quoted.Parts[0]
	}
	if p, ok := part.(*syntax.ParamExp); ok && p.Param != nil {
		if name, _, _ := strings.Cut(strings.ToLower(p.Param.Value), "_"); Listed(guessable, name) {
			w.program(append([]string{name}, args...))
		}
	}
}

// guessable are the programs that a glob pattern or a variable's name is taken for.
const guessable = "ssh scp sftp rsync git nc ncat netcat socat telnet psql mysql sh bash zsh env cat cp tee"

// invoke follows a command as the shell looks it up: alias, function, builtin, program.
func (w *walker) invoke(args []string) {
	if w.named {
		alias := aliasPrefix + args[0]
		if text := w.text(alias); text != Unknown {
			// Whether aliases are on is not known, so the plain command is followed too.
			w.perhaps(func() {
				w.set(alias, scalar(Unknown))
				w.script(text + " " + Quote(args[1:]...))
				w.set(alias, scalar(text))
			})
		}
		if body := w.lookup(functionPrefix + args[0]).body; body != nil {
			w.call(body, args[1:])
			return
		}
	}
	w.builtinOrProgram(args)
}

func (w *walker) builtinOrProgram(words []string) {
	defer w.leave()
	if !w.enter() || len(words) == 0 {
		return
	}
	switch name, args := words[0], words[1:]; name {
	case ":", "true", "false", "[", "test", "exit", "wait", "shopt", "umask":
	case "break", "continue", "return":
		w.jumps++
		w.unsure = true
	case "cd", "pushd", "popd", "chdir":
		w.changeDir(name, args)
	case "eval":
		w.script(strings.Join(withoutDashes(args), " "))
	case "source", ".":
		w.source(withoutDashes(args))
	case "trap":
		if action, _ := Head(withoutDashes(args)); !strings.HasPrefix(action, "-") {
			w.traps = append(w.traps, action)
		}
	case "command", "builtin", "noglob", "nocorrect", "and", "or", "not": // the last are zsh's and fish's
		if options, rest := (Syntax{Ordered: true}).Parse(args); options.Has("-v -V") {
			w.print(which(rest))
		} else {
			w.builtinOrProgram(rest)
		}
	case "export", "declare", "typeset", "local", "readonly":
		w.declareWords(name, "", args)
	case "alias", "hash":
		w.alias(args)
	case "set":
		if options, rest := (Syntax{Short: "o", Ordered: true}).Parse(args); slices.Contains(args, "--") || len(rest) > 0 && !strings.HasPrefix(rest[0], "+") && !options.Has("-A") {
			w.set(argsName, list(rest))
		}
	case "shift":
		w.shift(args)
	case "unset":
		w.unset(args)
	case "read", "mapfile", "readarray":
		w.read(name, args)
	case "getopts":
		_, rest := Head(args)
		variable, _ := Head(rest)
		w.assign(variable, scalar(Unknown))
		w.assign("OPTARG", scalar(Unknown))
	case "printf":
		if options, rest := (Syntax{Short: "v", Ordered: true}).Parse(args); options.Has("-v") {
			w.assign(options.Last("-v"), scalar(w.printf(rest)))
			return
		}
		fallthrough
	default:
		w.program(words)
	}
}

func withoutDashes(args []string) []string {
	if first, rest := Head(args); first == "--" {
		return rest
	}
	return args
}

func (w *walker) changeDir(builtin string, args []string) {
	_, operands := Syntax{Ordered: true}.Parse(args)
	target, _ := Head(operands)
	here := w.dir()
	switch {
	case builtin == "popd":
		var rest []string
		target, rest = Head(w.lookup(stackName).items)
		w.set(stackName, list(rest))
	case target == "-":
		target = w.text("OLDPWD")
	case len(operands) == 0:
		target = w.text("HOME")
	case builtin == "pushd":
		stack := w.lookup(stackName).items
		w.set(stackName, list(append([]string{here}, stack[:min(len(stack), maxAlternatives)]...)))
	}
	w.set("OLDPWD", scalar(here))
	w.moveTo(target)
}

func (w *walker) moveTo(dir string) {
	if dir = w.abs(dir); len(dir) > maxPattern {
		dir = Unknown
	} else if Known(dir) {
		dir = path.Clean(dir)
	}
	w.set(dirName, scalar(dir))
	w.export("PWD", dir)
}

func (w *walker) source(args []string) {
	file, args := Head(args)
	locals := len(w.locals)
	if len(args) > 0 {
		w.local(argsName)
		w.set(argsName, list(args))
	}
	w.interruptible(func() { w.runFile(file) })
	w.restore(locals)
}

func (w *walker) runFile(name string) {
	if text, ok := w.descriptor(name); ok {
		w.feed(Unknown, func() { w.script(text) })
		return
	}
	w.fail(w.observer.Read(w.abs(name)))
	w.scriptFile(w.content(name))
}

// alias follows `alias name=text` and `hash -p path name`.
func (w *walker) alias(args []string) {
	options, operands := Syntax{Short: "p"}.Parse(args)
	for _, operand := range operands {
		name, text, ok := strings.Cut(operand, "=")
		if !ok {
			text = options.Last("-p")
		}
		if text != "" {
			w.named = true
			w.set(aliasPrefix+name, scalar(text))
		}
	}
}

func (w *walker) shift(args []string) {
	items, n := w.lookup(argsName).items, 1
	if len(args) > 0 {
		var err error
		if n, err = strconv.Atoi(args[0]); err != nil || n < 0 {
			n, items = 0, []string{Unknown}
		}
	}
	if n <= len(items) && !slices.Contains(items[:n], Unknown) {
		items = items[n:]
	}
	w.set(argsName, list(items))
}

func (w *walker) unset(args []string) {
	options, names := Syntax{}.Parse(args)
	for _, name := range names {
		if w.named && !options.Has("-v") {
			w.widen(functionPrefix+name, nil)
		}
		switch array, _, indexed := strings.Cut(name, "["); {
		case options.Has("-f"):
		case indexed:
			w.assign(array, scalar(Unknown))
		case name == "IFS":
			w.set(name, scalar(blanks))
		default:
			w.assign(name, list(nil))
		}
	}
}

// read gives each variable what it would get from any line of the input.
func (w *walker) read(builtin string, args []string) {
	letters := "adinNptu"
	if builtin != "read" {
		letters = "dnOsuCc"
	}
	options, names := Syntax{Short: letters}.Parse(args)
	text := w.stdin()
	if len(text) > maxPattern || options.Has("-d -n -N -u -s -O") {
		text = Unknown
	}
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	if builtin != "read" {
		name, _ := Head(append(names, "MAPFILE"))
		w.assign(name, list(lines))
		return
	}
	line := Unknown
	if i, ok := w.choose("<line>", len(lines)); ok {
		line = lines[i]
	}
	if !options.Has("-r") {
		line = unescape(line, "")
	}
	var f splitter
	w.split(&f, line)
	if f.end(); options.Has("-a") {
		w.assign(options.Last("-a"), list(f.fields))
		return
	}
	if len(names) <= 1 {
		name, _ := Head(append(names, "REPLY"))
		w.assign(name, scalar(strings.Trim(line, blanks)))
		return
	}
	for i, name := range names {
		items := element(f.fields, i)
		if i == len(names)-1 && i < len(f.fields) {
			items = f.fields[i:]
		}
		w.assign(name, scalar(strings.Join(items, " ")))
	}
}

// program follows a command as exec would take it.
func (w *walker) program(words []string) {
	defer w.leave()
	if !w.enter() || len(words) == 0 || words[0] == "" {
		return
	}
	// zsh reads =ssh as ssh's path.
	file, args := strings.TrimPrefix(words[0], "="), words[1:]
	if strings.Contains(file, encoded) {
		w.fail(ErrEncoded)
		return
	}
	if strings.Contains(file, "/") {
		if w.localScript(file, args) {
			return
		}
		file = w.observer.Origin(w.abs(file))
	}
	// macOS finds SSH as readily as ssh.
	name := strings.TrimSuffix(strings.ToLower(path.Base(file)), ".exe")
	if !Known(name) || strings.ContainsAny(name, "*?[") {
		w.uncertainProgram(name, args)
	}
	if !w.runner(name, args) && w.err == nil {
		printed := 0
		if w.out != nil {
			printed = w.out.Len()
		}
		w.fail(w.observer.Run(Call{name, args, w}))
		if w.out != nil && w.out.Len() == printed {
			w.print(w.output(name, args))
		}
	}
}

func (w *walker) uncertainProgram(name string, args []string) {
	if strings.Trim(name, Unknown) == "" {
		w.program(args) // $SUDO may be empty, or a wrapper
		return
	}
	glob := strings.NewReplacer(Unknown, "*", "[!", "[^").Replace(name)
	if len(strings.ReplaceAll(glob, "*", "")) < 2 {
		return // it could be anything
	}
	for candidate := range strings.FieldsSeq(guessable) {
		if matches, _ := path.Match(glob, candidate); matches {
			w.program(append([]string{candidate}, args...))
		}
	}
}

// localScript follows a program that is a shell script which the observer can read.
func (w *walker) localScript(file string, args []string) bool {
	text := w.content(file)
	if text == Unknown || strings.Contains(text, "\x00") {
		return false
	}
	if line, _, _ := strings.Cut(text, "\n"); strings.HasPrefix(line, "#!") && !slices.ContainsFunc(strings.Fields(line), func(word string) bool { return isShell(path.Base(word)) }) {
		return false
	}
	w.childShell(file, args, func() { w.scriptFile(text) })
	return true
}

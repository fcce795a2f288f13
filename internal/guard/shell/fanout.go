package shell

import (
	"cmp"
	"slices"
	"strings"
)

// This file holds the wrappers that add arguments of their own to a command.

func (w *walker) substituted(command []string, placeholder, item string) []string {
	return mapItems(command, func(word string) string {
		if !w.spend(1 + strings.Count(word, placeholder)*len(item)/bytesAStep) {
			return Unknown
		}
		return strings.ReplaceAll(word, placeholder, item)
	})
}

func (w *walker) start(command []string) {
	w.feed(Unknown, func() { w.subshell(func() { w.program(command) }) })
}

// bounded keeps the first items, and has Unknown stand for the rest.
func bounded(items []string) []string {
	if len(items) > maxExpansions {
		return append(items[:maxExpansions:maxExpansions], Unknown)
	}
	return items
}

func splitAt(text, separators string) []string {
	return bounded(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(separators, r) }))
}

func (w *walker) xargs(args []string) {
	spec := takes("adEIJLnPsRS", "--arg-file --delimiter --max-args --max-procs --max-chars --process-slot-var")
	spec.Attached = "iel"
	options, command := spec.Parse(args)
	if len(command) == 0 {
		command = []string{"echo"}
	}
	file := cmp.Or(options.Last("-a --arg-file"), "-")
	if file != "-" {
		w.fail(w.observer.Read(w.abs(file)))
	}
	const replacing = "-I -J -i --replace"
	text, separators := w.content(file), decodeEscapes(options.Last("-d --delimiter"))
	if options.Has("-0 --null") {
		separators = "\x00"
	}
	if separators == "" {
		text = strings.NewReplacer(`"`, "", "'", "", `\`, "").Replace(text)
		if separators = blanks; options.Has(replacing) {
			separators = "\n"
		}
	}
	items := splitAt(text, separators)
	if options.Has(replacing) {
		for _, item := range items {
			w.start(w.substituted(command, cmp.Or(options.Last(replacing), "{}"), item))
		}
		return
	}
	w.start(slices.Concat(command, items))
	if options.Has("-n -L -l -s --max-args --max-lines") {
		for i := 1; i < len(items); i++ { // a batch may start at any item
			w.start(slices.Concat(command, items[i:min(i+4, len(items))]))
		}
	}
}

func (w *walker) parallel(args []string) {
	options, rest := takes("jSaInNP", "--jobs --sshlogin --arg-file --colsep --timeout --delay --results --joblog").Parse(args)
	for _, logins := range options.All("-S --sshlogin") {
		for _, login := range splitAt(logins, ",") {
			w.start([]string{"ssh", login})
		}
	}
	command, items := rest, splitAt(w.stdin(), "\n")
	if i := slices.Index(rest, ":::"); i >= 0 {
		command, items = rest[:i], bounded(rest[i+1:])
	}
	line, placeholder := strings.Join(command, " "), cmp.Or(options.Last("-I"), "{}")
	if !strings.Contains(line, placeholder) {
		line += " " + placeholder
	}
	for _, item := range items {
		if len(command) > 0 {
			item = Quote(item)
		}
		w.childShell("sh", nil, func() { w.script(w.substituted([]string{line}, placeholder, item)[0]) })
	}
}

func (w *walker) find(args []string) {
	found := Unknown
	if root, _ := Head(args); root != "" && root[0] != '-' {
		found = root + "/" + Unknown
	}
	for len(args) > 0 && w.err == nil {
		var action string
		if action, args = Head(args); !Listed("-exec -execdir -ok -okdir -x -X --exec --exec-batch", action) {
			continue
		}
		end := slices.IndexFunc(args, func(word string) bool { return word == ";" || word == "+" })
		if end < 0 {
			end = len(args)
		}
		w.doubtful(func() { w.start(w.substituted(args[:end], "{}", found)) })
		args = args[end:]
	}
}

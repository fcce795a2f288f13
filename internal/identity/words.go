package identity

import (
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Doubling a variable on every line would otherwise fill memory.
const maxWord = 4096

// expand returns a word's value, if every shell would make the same one word of
// it. split is false in an assignment, where spaces and patterns do nothing.
func (w *wrapper) expand(word *syntax.Word, split bool) (string, bool) {
	if word == nil {
		return "", true
	}
	text, known := w.join(word.Parts, split)
	if first, ok := word.Parts[0].(*syntax.Lit); ok && known && strings.Contains(first.Value, "~") {
		home, known := w.variables["HOME"]
		return home + text[1:], known && strings.HasPrefix(first.Value, "~/") && strings.Count(text, "~") == 1
	}
	return text, known
}

func (w *wrapper) join(parts []syntax.WordPart, split bool) (string, bool) {
	var joined string
	for _, part := range parts {
		text, known, quoted := "", false, false
		switch part := part.(type) {
		case *syntax.Lit:
			text, known = part.Value, !strings.Contains(part.Value, `\`)
		case *syntax.SglQuoted:
			text, known, quoted = part.Value, !part.Dollar, true
		case *syntax.DblQuoted:
			text, known = w.join(part.Parts, false)
			known, quoted = known && !part.Dollar, true
		case *syntax.ParamExp:
			text, known = w.parameter(part)
		case *syntax.CmdSubst:
			text, known = w.output(part)
		}
		if joined += text; !known || len(joined) > maxWord || split && !quoted && strings.ContainsAny(text, " \t\n*?[{") {
			return "", false
		}
	}
	return joined, true
}

func plain(p *syntax.ParamExp) bool {
	return p.Param != nil && !p.Excl && !p.Length && !p.Width && p.Index == nil && p.Slice == nil && p.Repl == nil && p.Names == 0
}

// parameter knows $NAME and ${NAME%/*}.
func (w *wrapper) parameter(p *syntax.ParamExp) (string, bool) {
	if !plain(p) {
		return "", false
	}
	value, known := w.variables[p.Param.Value]
	if p.Exp == nil {
		return value, known
	}
	folder, cut := folderOf(value)
	return folder, known && cut && p.Exp.Op == syntax.RemSmallSuffix && p.Exp.Word != nil && p.Exp.Word.Lit() == "/*"
}

// folderOf cuts a path as text, since cleaning it would misread ".." after a link.
func folderOf(path string) (string, bool) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], i > 0 && i < len(path)-1
}

// output knows the commands with which a script finds its own folder.
func (w *wrapper) output(c *syntax.CmdSubst) (string, bool) {
	if len(c.Stmts) != 1 || len(c.Stmts[0].Redirs) > 0 {
		return "", false
	}
	call, ok := c.Stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || len(call.Assigns) > 0 || len(call.Args) < 2 {
		return "", false
	}
	var command []string
	for _, word := range call.Args[:len(call.Args)-1] {
		command = append(command, word.Lit())
	}
	path, known := w.expand(call.Args[len(call.Args)-1], true)
	if !known || !filepath.IsAbs(path) || strings.Contains(path, "\n") {
		return "", false
	}
	switch strings.TrimSuffix(strings.Join(command, " "), " --") {
	case "dirname":
		return folderOf(path)
	case "realpath", "readlink -f":
		// Only where there is no link to follow, since the chain would not record it.
		resolved, err := filepath.EvalSymlinks(path)
		return path, err == nil && resolved == path
	}
	return "", false
}

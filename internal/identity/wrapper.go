package identity

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// lead is where a script goes.
type lead struct {
	shell   string // the program on its first line
	target  string // absolute; "" if it starts nothing, or nothing that can be named
	operand string // the first argument to the target that is neither an option nor "$@"
	doubt   error  // why it may do something else as well
}

// wrapper understands the straight-line scripts that installers and people write:
// assignments, a few builtins, and a last line that starts a program.
type wrapper struct {
	lead
	variables map[string]string // those whose values are known
}

// readWrapper takes the script's $0 and $HOME.
func readWrapper(script []byte, self, home string) lead {
	if script == nil {
		return lead{doubt: fmt.Errorf("it is a script of more than %d KiB", maxScript>>10)}
	}
	shell, err := shellOf(script)
	if err != nil {
		return lead{doubt: err}
	}
	file, err := syntax.NewParser().Parse(bytes.NewReader(script), "")
	if err != nil {
		return lead{doubt: fmt.Errorf("it does not parse: %w", err)}
	}
	w := wrapper{lead{shell: shell}, map[string]string{"0": self, "HOME": home}}
	for i, statement := range file.Stmts {
		understood, final := w.statement(statement, i == len(file.Stmts)-1)
		if !understood && w.doubt == nil {
			w.doubt = fmt.Errorf("line %d does more than set a variable or start a program by its path", statement.Pos().Line())
		}
		if final {
			break
		}
	}
	return w.lead
}

func shellOf(script []byte) (string, error) {
	line, _, _ := bytes.Cut(script[len("#!"):], []byte("\n"))
	words := strings.Fields(string(line))
	if len(words) == 0 || !filepath.IsAbs(words[0]) {
		return "", errors.New("its first line names no program by its path")
	}
	program := words[0]
	if isEnv(program) && len(words) > 1 {
		words = words[1:]
	}
	plainOptions := len(words) == 1 || len(words) == 2 && strings.Trim(words[1], "eux") == "-"
	if !slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, filepath.Base(words[0])) || !plainOptions {
		return "", fmt.Errorf("it is a script for %.80s", strings.Join(words, " "))
	}
	return program, nil
}

func isEnv(program string) bool {
	return program == "env" || program == "/usr/bin/env" || program == "/bin/env"
}

// statement also reports whether nothing after it runs.
func (w *wrapper) statement(s *syntax.Stmt, last bool) (understood, final bool) {
	understood = w.inert(s)
	switch command := s.Cmd.(type) {
	case *syntax.DeclClause:
		// export expands all its words before it assigns any.
		before := &wrapper{variables: maps.Clone(w.variables)}
		return w.assign(command.Args, before) && command.Variant.Value == "export" && understood, false
	case *syntax.CallExpr:
		if len(command.Args) == 0 {
			return w.assign(command.Assigns, w) && understood, false
		}
		// An assignment before some builtins outlasts them.
		plainly := understood && len(command.Assigns) == 0
		switch command.Args[0].Lit() {
		case "exec":
			return w.start(command.Args[1:]) && understood, len(command.Args) > 1
		case "exit":
			return understood, true
		case "unset":
			for _, name := range command.Args[1:] {
				delete(w.variables, name.Lit())
				plainly = plainly && name.Lit() != ""
			}
			return plainly, false
		case "set":
			return plainly && !slices.ContainsFunc(command.Args[1:], func(option *syntax.Word) bool {
				return option.Lit() != "pipefail" && strings.Trim(option.Lit(), "euxo") != "-"
			}), false
		case "echo", "true", ":", "umask", "ulimit":
			return plainly, false
		}
		return last && w.start(command.Args) && understood, false
	}
	return false, false
}

// inert reports whether a statement's words and redirections start nothing and set nothing.
func (w *wrapper) inert(s *syntax.Stmt) bool {
	inert := !s.Background && !s.Coprocess
	syntax.Walk(s, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			_, known := w.output(node)
			inert = inert && known
			return false
		case *syntax.ParamExp:
			assigns := node.Exp != nil && slices.Contains([]syntax.ParExpOperator{syntax.AssignUnset, syntax.AssignUnsetOrNull, syntax.OtherParamOps}, node.Exp.Op)
			inert = inert && !assigns && !node.Excl && node.Index == nil && node.Slice == nil
		case *syntax.Redirect:
			inert = inert && node.Op == syntax.DplOut && node.N == nil
		case *syntax.ProcSubst, *syntax.ArithmExp:
			inert = false
		}
		return inert
	})
	return inert
}

func (w *wrapper) assign(assignments []*syntax.Assign, from *wrapper) bool {
	for _, a := range assignments {
		// IFS changes how every later word is read.
		if a.Name == nil || a.Index != nil || a.Array != nil || a.Name.Value == "IFS" {
			return false
		}
		if a.Naked {
			continue
		}
		if value, known := from.expand(a.Value, false); known && !a.Append {
			w.variables[a.Name.Value] = value
		} else {
			delete(w.variables, a.Name.Value)
		}
	}
	return true
}

// start takes the command that the script ends with. A name without a folder is
// not followed, since PATH inside a launch is not the PATH here.
func (w *wrapper) start(words []*syntax.Word) bool {
	if len(words) == 0 {
		return false
	}
	program, known := w.expand(words[0], true)
	if words = words[1:]; known && isEnv(program) {
		for len(words) > 0 && isAssignment(words[0]) {
			if _, known := w.expand(words[0], true); !known {
				return false
			}
			words = words[1:]
		}
		return w.start(words)
	}
	if !known || !filepath.IsAbs(program) {
		return false
	}
	w.target = program
	for _, word := range words {
		if text, known := w.expand(word, true); w.operand == "" && !isArguments(word) && !strings.HasPrefix(text, "-") {
			if w.operand = "a value that cannot be worked out"; known {
				w.operand = fmt.Sprintf("%.200q", text)
			}
		}
	}
	return true
}

func isAssignment(word *syntax.Word) bool {
	literal, ok := word.Parts[0].(*syntax.Lit)
	return ok && strings.Index(literal.Value, "=") > 0 && literal.Value[0] != '-'
}

// isArguments knows $@ and $*, quoted or not.
func isArguments(word *syntax.Word) bool {
	parts := word.Parts
	if quoted, ok := parts[0].(*syntax.DblQuoted); ok && len(parts) == 1 {
		parts = quoted.Parts
	}
	if len(parts) != 1 {
		return false
	}
	p, ok := parts[0].(*syntax.ParamExp)
	return ok && plain(p) && p.Exp == nil && (p.Param.Value == "@" || p.Param.Value == "*")
}

package pathcheck

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host"
)

// Shell is the absolute path of a shell.
type Shell string

// Family is "bash", "zsh" or "fish", or "sh" for any other.
func (s Shell) Family() string {
	if name := filepath.Base(string(s)); slices.Contains([]string{"bash", "zsh", "fish"}, name) {
		return name
	}
	return "sh"
}

// LoginShell returns the shell that a new terminal starts.
func LoginShell() Shell {
	if shell := os.Getenv("SHELL"); filepath.IsAbs(shell) {
		return Shell(shell)
	}
	if account, ok := host.Account(os.Getuid()); ok && filepath.IsAbs(account.Shell) {
		return Shell(account.Shell)
	}
	return "/bin/sh"
}

// Answer is what a shell does with a name.
type Answer struct {
	Login    bool   // asked of a login shell, rather than a plain interactive one
	Alias    string // the alias's text, if there is one
	Function string // the function's body, if there is one
	Path     string // what PATH yields, or ""
}

// Start-up files may print anything, so each part of the answer is fenced.
const fence = "<<cordon>>"

// Ask starts the shell as terminals do, with and without login, on a PATH of the caller's choosing.
func (s Shell) Ask(dirs host.Dirs, name, path string) ([]Answer, error) {
	var answers []Answer
	for _, flags := range [][]string{{"-l", "-i"}, {"-i"}} {
		login := len(flags) == 2
		if !login && s.Family() == "sh" {
			continue // it has no start-up file for that case
		}
		out, err := dirs.Output(host.Program{Name: string(s), Args: append(flags, "-c", s.script(name)), Env: []string{"PATH=" + path}, UserPath: true})
		parts := strings.Split(out, fence)
		if len(parts) < 5 {
			if err == nil {
				err = fmt.Errorf("%s ended before it answered", s)
			}
			return nil, err
		}
		parts = parts[len(parts)-4:]
		answers = append(answers, Answer{login, aliasText(name, parts[0]), strings.TrimSpace(parts[1]), strings.TrimSpace(parts[2])})
	}
	return answers, nil
}

func (s Shell) script(name string) string {
	var queries []string
	prompt := "true" // tools such as mise and direnv change PATH before each prompt
	switch s.Family() {
	case "bash":
		prompt = `for hook in "${PROMPT_COMMAND[@]}"; do eval "$hook"; done`
		queries = []string{`builtin printf %s "${BASH_ALIASES[NAME]}"`, "builtin declare -f NAME", "builtin type -P NAME"}
	case "zsh":
		prompt = `for hook in precmd $precmd_functions; do (( $+functions[$hook] )) && $hook; done`
		queries = []string{`builtin print -r -- "${aliases[NAME]}"`, `builtin print -r -- "${functions[NAME]}"`, "builtin whence -p NAME"}
	case "fish":
		prompt = "emit fish_prompt"
		queries = []string{"true", "functions --no-details NAME", "command -s NAME"}
	default:
		queries = []string{"alias NAME", `unalias NAME; case $(command -v NAME) in NAME) echo NAME;; esac`, "unset -f NAME; command -v NAME"}
	}
	mark := "; echo '" + fence + "'; "
	return strings.ReplaceAll(prompt+mark+strings.Join(queries, mark)+mark+"true", "NAME", name)
}

func aliasText(name, out string) string {
	out = strings.TrimSpace(out)
	if text, ok := strings.CutPrefix(strings.TrimPrefix(out, "alias "), name+"="); ok {
		return strings.Trim(text, "'")
	}
	return out
}

// PassesOn reports whether an alias or a function only adds arguments, and so
// ends at whatever PATH yields.
func (a Answer) PassesOn(name string) bool {
	body := a.Function
	if a.Alias != "" {
		rest, ok := strings.CutPrefix(strings.TrimPrefix(a.Alias, "command ")+" ", name+" ")
		if !ok || strings.ContainsAny(rest, ";&|`") {
			return false
		}
	}
	if body == "" {
		return true
	}
	calls := false
	for line := range strings.Lines(body) {
		words := strings.Fields(strings.ReplaceAll(line, ";", " "))
		if len(words) > 0 && (words[0] == "function" || words[0] == name && strings.HasSuffix(strings.TrimSpace(line), "()")) {
			continue
		}
		for i, word := range words {
			switch {
			case strings.HasPrefix(word, "PATH="), strings.HasSuffix(strings.Trim(word, `"'`), "/"+name):
				return false
			case word == name && i > 0 && words[i-1] == "command":
				calls = true
			}
		}
	}
	return calls
}

package gitrepo

import (
	"path"
	"slices"
	"strings"
)

const maxIgnores = 4000

// ignore is one line of a .gitignore file.
type ignore struct {
	dir               string // where the file lies, with a final slash
	parts             []string
	negated, dirsOnly bool
}

// Ignores are the rules in force in one folder of a work tree.
type Ignores []ignore

// With adds the text of the ignore file in dir, which is "" at the top.
func (rules Ignores) With(dir, text string) Ignores {
	rules = slices.Clip(rules)
	if dir != "" {
		dir += "/"
	}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if line = strings.TrimRight(line, " \r\n"); line == "" || line[0] == '#' || len(line) > 512 || len(rules) == maxIgnores {
			continue
		}
		rule := ignore{dir: dir}
		line, rule.negated = strings.CutPrefix(line, "!")
		line, rule.dirsOnly = strings.CutSuffix(line, "/")
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
		rule.parts = strings.Split(strings.ReplaceAll(strings.TrimPrefix(line, "/"), "[!", "[^"), "/")
		rules = append(rules, rule)
	}
	return rules
}

// Match lets the last rule that matches decide.
func (rules Ignores) Match(file string, isDir bool) bool {
	names := strings.Split(file, "/")
	for _, rule := range slices.Backward(rules) {
		if (isDir || !rule.dirsOnly) && matchParts(rule.parts, names[strings.Count(rule.dir, "/"):]) {
			return !rule.negated
		}
	}
	return false
}

// matchParts goes back only to the last **, which keeps it from taking exponential time.
func matchParts(parts, names []string) bool {
	p, star, resume := 0, -1, 0
	for n := 0; n < len(names); {
		matches := false
		if p < len(parts) {
			matches, _ = path.Match(parts[p], names[n])
		}
		switch {
		case p < len(parts) && parts[p] == "**":
			if p++; p == len(parts) {
				return true
			}
			star, resume = p, n
		case matches:
			p, n = p+1, n+1
		case star < 0:
			return false
		default:
			resume++
			p, n = star, resume
		}
	}
	return p == len(parts)
}

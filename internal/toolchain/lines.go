package toolchain

import (
	"slices"
	"strings"
)

const byteOrderMark = "\uFEFF"

// setting is one line of a file in the manner of INI, properties or plain YAML.
type setting struct {
	line       string // trimmed
	indent     string
	key, value string // the value without quotes
	head       string // the line up to the value
}

// parseSettings splits each line at the first of separators. It drops blank lines and comments.
func parseSettings(data []byte, separators string) (settings []setting) {
	for raw := range strings.Lines(strings.TrimPrefix(string(data), byteOrderMark)) {
		line := strings.TrimSpace(raw)
		if line == "" || strings.ContainsRune("#;!", rune(line[0])) {
			continue
		}
		s := setting{line: line, indent: raw[:strings.Index(raw, line)], key: line, head: line}
		if i := strings.IndexAny(line, separators); i >= 0 {
			value := strings.TrimLeft(line[i+1:], " \t=")
			s.key, s.head, s.value = strings.Trim(line[:i], " \t\"'"), line[:len(line)-len(value)], strings.Trim(value, `"'`)
		}
		settings = append(settings, s)
	}
	return settings
}

// lineFormat says which lines of a tool's file are kept.
type lineFormat struct {
	separators   string
	keys         string // kept, without passwords in URLs
	certificates string // these name a file, which is copied
	quoted       bool   // a path needs quotes
	continued    bool   // an indented line goes on with the one before
}

func has(words, word string) bool { return slices.Contains(strings.Fields(words), word) }

// filter keeps [section] lines too, and takes npm's "@scope:key" for key.
func (f lineFormat) filter(c *copier, source string, data []byte) []byte {
	var out strings.Builder
	kept, indent := false, -1
	for _, s := range parseSettings(data, f.separators) {
		key := s.key
		if _, scoped, ok := strings.Cut(key, ":"); ok && key[0] == '@' {
			key = scoped
		}
		if f.continued && indent >= 0 && len(s.indent) > indent {
			if kept {
				out.WriteString("    " + WithoutPasswords(s.line) + "\n")
			}
			continue
		}
		switch kept, indent = has(f.keys, key), len(s.indent); {
		case s.line[0] == '[':
			out.WriteString(s.line + "\n")
			indent = -1
		case kept:
			out.WriteString(WithoutPasswords(s.line) + "\n")
		case has(f.certificates, key) && s.value != "" && s.value != "null":
			path := c.certificates(source, s.value)
			if f.quoted {
				path = quote(path)
			}
			out.WriteString(s.head + path + "\n")
		}
	}
	return []byte(out.String())
}

// quote suits git, YAML and curl.
func quote(s string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(s) + `"`
}

// WithoutPasswords removes the user and password from every URL in text.
func WithoutPasswords(text string) string {
	parts := strings.Split(text, "://")
	for i := 1; i < len(parts); i++ {
		authority := parts[i]
		if end := strings.IndexAny(authority, "/ "); end >= 0 {
			authority = authority[:end]
		}
		if !strings.HasSuffix(parts[i-1], "ssh") { // an ssh URL's user is no secret, and is needed
			parts[i] = parts[i][strings.LastIndexByte(authority, '@')+1:]
		}
	}
	return strings.Join(parts, "://")
}

package gitrepo

import (
	"iter"
	"strings"
)

// Setting is one line of git's configuration. In Key, only the subsection keeps its case.
type Setting struct{ Key, Value string }

// Config holds settings in the order in which git reads them.
type Config []Setting

// Add appends a setting whose key is spelled in any case.
func (c *Config) Add(key, value string) {
	first, last := max(strings.IndexByte(key, '.'), 0), max(strings.LastIndexByte(key, '.'), 0)
	*c = append(*c, Setting{strings.ToLower(key[:first]) + key[first:last] + strings.ToLower(key[last:]), value})
}

// All returns every value of a key.
func (c Config) All(key string) (values []string) {
	for _, s := range c {
		if s.Key == key {
			values = append(values, s.Value)
		}
	}
	return values
}

// Get returns the last value of a key, or "".
func (c Config) Get(key string) string {
	if values := c.All(key); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// Each yields the subsection and value of every section.*.name.
func (c Config) Each(section, name string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, s := range c {
			rest, inSection := strings.CutPrefix(s.Key, section+".")
			if subsection, named := strings.CutSuffix(rest, "."+name); inSection && named && !yield(subsection, s.Value) {
				return
			}
		}
	}
}

// Rewrite applies the longest url.*.insteadOf, or for a push pushInsteadOf, to a URL.
func (c Config) Rewrite(url string, push bool) string {
	rewritten, longest := url, -1
	for _, name := range []string{"pushinsteadof", "insteadof"} {
		if longest >= 0 || !push && name == "pushinsteadof" {
			continue
		}
		for base, prefix := range c.Each("url", name) {
			if strings.HasPrefix(url, prefix) && len(prefix) > longest {
				rewritten, longest = base+url[len(prefix):], len(prefix)
			}
		}
	}
	return rewritten
}

// Parse appends the settings in a file's text. It calls include, if there is
// one, for each included path, whatever its condition.
func (c *Config) Parse(text string, include func(path string)) {
	section := ""
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
		line = strings.TrimSpace(line)
		if header, ok := strings.CutPrefix(line, "["); ok {
			name, subsection, quoted := strings.Cut(header, `"`)
			if quoted && !strings.Contains(name, "]") {
				subsection, line, _ = strings.Cut(subsection, `"]`)
				section = strings.ToLower(strings.TrimSpace(name)) + "." + strings.ReplaceAll(subsection, `\`, "")
			} else {
				section, line, _ = strings.Cut(header, "]")
				section = strings.ToLower(section)
			}
		}
		name, value, _ := strings.Cut(line, "=")
		if name = strings.TrimSpace(name); name == "" || name[0] == '#' || name[0] == ';' {
			continue
		}
		value = unquote(strings.TrimSpace(value))
		c.Add(section+"."+name, value)
		if include != nil && strings.HasPrefix(section, "include") && strings.EqualFold(name, "path") {
			include(value)
		}
	}
}

func unquote(text string) string {
	var out []byte
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case (c == '#' || c == ';') && !quoted:
			return strings.TrimSpace(string(out))
		case c == '\\' && i+1 < len(text):
			i++
			if named := strings.IndexByte("nt", text[i]); named >= 0 {
				out = append(out, "\n\t"[named])
			} else {
				out = append(out, text[i])
			}
		default:
			out = append(out, c)
		}
	}
	return string(out)
}

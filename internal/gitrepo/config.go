package gitrepo

import (
	"iter"
	"strings"

	"cordon/internal/gitconfig"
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
	sections, _ := gitconfig.Parse([]byte(text)) // git does nothing at all while a file is broken
	for _, section := range sections {
		for _, entry := range section.Entries {
			*c = append(*c, Setting{section.Prefix + entry.Name, entry.Value})
			if include != nil && strings.HasPrefix(section.Prefix, "include") && entry.Name == "path" {
				include(entry.Value)
			}
		}
	}
}

package review

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// settings holds each key's values in order. In a key, only the subsection keeps its case.
type settings map[string][]string

func (s settings) last(key string) string {
	if values := s[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// since returns the keys that differ from before. One that was removed has no values.
func (s settings) since(before settings) settings {
	changed := settings{}
	for key, values := range s {
		if !slices.Equal(values, before[key]) {
			changed[key] = values
		}
	}
	for key := range before {
		if s[key] == nil {
			changed[key] = nil
		}
	}
	return changed
}

func splitKey(key string) (section, subsection, name string) {
	section, rest, _ := strings.Cut(key, ".")
	dot := strings.LastIndexByte(rest, '.')
	return section, rest[:max(dot, 0)], rest[dot+1:]
}

// gitConfig is one of git's configuration files. It is read by git's exact
// grammar, and nothing is passed over: a line that git saw and cordon did not
// could run a program.
type gitConfig struct {
	text     []byte
	sections []configSection
}

type configSection struct {
	prefix     string // of its keys, with the final dot
	start, end int    // of its header
	entries    []configEntry
}

type configEntry struct {
	name, value string
	start, end  int // with its indent and its line break
}

// configReader gives a line break at the end, as git's does.
type configReader struct {
	text []byte
	at   int
}

func (r *configReader) next() byte {
	if r.at >= len(r.text) {
		return '\n'
	}
	if bytes.HasPrefix(r.text[r.at:], []byte("\r\n")) {
		r.at++
	}
	r.at++
	return r.text[r.at-1]
}

func isSpace(c byte) bool   { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }
func isLetter(c byte) bool  { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isKeyChar(c byte) bool { return isLetter(c) || c >= '0' && c <= '9' || c == '-' }

func parseGitConfig(text []byte) (*gitConfig, error) {
	config, r := &gitConfig{text: text}, &configReader{text: text}
	if bytes.HasPrefix(text, []byte("\xef\xbb\xbf")) {
		r.at = 3
	}
	ok := bytes.IndexByte(text, 0) < 0
	for ok && r.at < len(text) {
		start := r.at
		switch c := r.next(); {
		case isSpace(c):
		case c == '#' || c == ';':
			for c != '\n' {
				c = r.next()
			}
		case c == '[':
			section := configSection{start: start}
			section.prefix, ok = r.header()
			section.end = r.at
			config.sections = append(config.sections, section)
		case isLetter(c) && len(config.sections) > 0:
			r.at = start
			entry := configEntry{start: len(bytes.TrimRight(text[:start], " \t"))}
			entry.name, entry.value, ok = r.entry()
			entry.end = r.at
			section := &config.sections[len(config.sections)-1]
			section.entries = append(section.entries, entry)
		default:
			ok = false
		}
	}
	if !ok {
		return nil, fmt.Errorf("line %d is not git's configuration", 1+bytes.Count(text[:max(r.at-1, 0)], []byte("\n")))
	}
	return config, nil
}

func (r *configReader) header() (prefix string, ok bool) {
	start := r.at
	c := r.next()
	for isKeyChar(c) || c == '.' {
		c = r.next()
	}
	if c == '\n' || r.at-1 == start {
		return "", false
	}
	name := []byte(strings.ToLower(string(r.text[start:r.at-1])) + ".")
	if !isSpace(c) {
		return string(name), c == ']'
	}
	for isSpace(c) && c != '\n' {
		c = r.next()
	}
	if c != '"' {
		return "", false
	}
	for c = r.next(); c != '"'; c = r.next() {
		if c == '\\' {
			c = r.next()
		}
		if c == '\n' {
			return "", false
		}
		name = append(name, c)
	}
	return string(name) + ".", r.next() == ']'
}

func (r *configReader) entry() (name, value string, ok bool) {
	var letters []byte
	c := r.next()
	for ; isKeyChar(c); c = r.next() {
		letters = append(letters, c)
	}
	for c == ' ' || c == '\t' {
		c = r.next()
	}
	if value, ok = "true", c == '\n'; c == '=' {
		value, ok = r.value()
	}
	return strings.ToLower(string(letters)), value, ok
}

func (r *configReader) value() (string, bool) {
	var value, spaces []byte
	quoted, comment := false, false
	for {
		switch c := r.next(); {
		case c == '\n':
			return string(value), !quoted
		case comment:
		case !quoted && isSpace(c):
			if len(value) > 0 {
				spaces = append(spaces, c)
			}
		case !quoted && (c == '#' || c == ';'):
			comment = true
		default:
			value, spaces = append(value, spaces...), nil
			if c == '"' {
				quoted = !quoted
			} else if c != '\\' {
				value = append(value, c)
			} else if c = r.next(); c != '\n' {
				escape := strings.IndexByte(`tbn\"`, c)
				if escape < 0 {
					return "", false
				}
				value = append(value, "\t\b\n\\\""[escape])
			}
		}
	}
}

func (c *gitConfig) settings() settings {
	all := settings{}
	for _, section := range c.sections {
		for _, entry := range section.entries {
			all[section.prefix+entry.name] = append(all[section.prefix+entry.name], entry.value)
		}
	}
	return all
}

func parseSettings(text []byte) (settings, error) {
	config, err := parseGitConfig(text)
	if err != nil {
		return nil, err
	}
	return config.settings(), nil
}

// Package gitconfig reads git's configuration files by git's exact grammar.
// Nothing is passed over: a line that git saw and cordon did not could run a program.
package gitconfig

import (
	"bytes"
	"fmt"
	"strings"
)

// Section is a header, and the entries below it.
type Section struct {
	Prefix     string // of its keys, with the final dot; "" for entries before any header
	Start, End int    // of its header
	Entries    []Entry
}

// Entry is one setting. Its name is in lower case, and without a value it is "true".
type Entry struct {
	Name, Value string
	Start, End  int // with its indent and its line break
}

// reader gives a line break at the end, as git's does.
type reader struct {
	text []byte
	at   int
}

func (r *reader) next() byte {
	if r.at >= len(r.text) {
		return '\n'
	}
	if bytes.HasPrefix(r.text[r.at:], []byte("\r\n")) {
		r.at++
	}
	r.at++
	return r.text[r.at-1]
}

// IsSpace and IsKeyChar are git's own classes of characters.
func IsSpace(c byte) bool   { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }
func isLetter(c byte) bool  { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func IsKeyChar(c byte) bool { return isLetter(c) || c >= '0' && c <= '9' || c == '-' }

// Parse returns a file's sections. With an error it returns what came before the fault.
func Parse(text []byte) (sections []Section, err error) {
	r, ok := &reader{text: text}, true
	if bytes.HasPrefix(text, []byte("\xef\xbb\xbf")) {
		r.at = 3
	}
	for ok && r.at < len(text) {
		start := r.at
		switch c := r.next(); {
		case IsSpace(c):
		case c == '#' || c == ';':
			for c != '\n' {
				c = r.next()
			}
		case c == '[':
			section := Section{Start: start}
			section.Prefix, ok = r.header()
			section.End = r.at
			sections = append(sections, section)
		case isLetter(c):
			if r.at = start; sections == nil {
				sections = []Section{{}}
			}
			entry, section := Entry{Start: len(bytes.TrimRight(text[:start], " \t"))}, &sections[len(sections)-1]
			if entry.Name, entry.Value, ok = r.entry(); ok {
				entry.End = r.at
				section.Entries = append(section.Entries, entry)
			}
		default:
			ok = false
		}
	}
	if !ok {
		err = fmt.Errorf("line %d is not git's configuration", 1+bytes.Count(text[:max(r.at-1, 0)], []byte("\n")))
	}
	return sections, err
}

func (r *reader) header() (prefix string, ok bool) {
	start := r.at
	c := r.next()
	for IsKeyChar(c) || c == '.' {
		c = r.next()
	}
	if c == '\n' || r.at-1 == start {
		return "", false
	}
	name := []byte(strings.ToLower(string(r.text[start:r.at-1])) + ".")
	if !IsSpace(c) {
		return string(name), c == ']'
	}
	for IsSpace(c) && c != '\n' {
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

func (r *reader) entry() (name, value string, ok bool) {
	var letters []byte
	c := r.next()
	for ; IsKeyChar(c); c = r.next() {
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

func (r *reader) value() (string, bool) {
	var value, spaces []byte
	quoted, comment := false, false
	for {
		switch c := r.next(); {
		case c == '\n':
			return string(value), !quoted
		case comment:
		case !quoted && IsSpace(c):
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

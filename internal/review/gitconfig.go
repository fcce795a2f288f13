package review

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"cordon/internal/gitconfig"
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

// parseSections also refuses what git reads but never writes, and so cannot be edited.
func parseSections(text []byte) ([]gitconfig.Section, error) {
	sections, err := gitconfig.Parse(text)
	if err == nil && (bytes.IndexByte(text, 0) >= 0 || len(sections) > 0 && sections[0].Prefix == "") {
		err = errors.New("it is not git's configuration: it holds a NUL, or a setting before any section")
	}
	return sections, err
}

func settingsOf(sections []gitconfig.Section) settings {
	all := settings{}
	for _, section := range sections {
		for _, entry := range section.Entries {
			all[section.Prefix+entry.Name] = append(all[section.Prefix+entry.Name], entry.Value)
		}
	}
	return all
}

func parseSettings(text []byte) (settings, error) {
	sections, err := parseSections(text)
	if err != nil {
		return nil, err
	}
	return settingsOf(sections), nil
}

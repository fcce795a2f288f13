package policy

import (
	"embed"
	"fmt"
	"strings"

	"cordon/internal/voice"
)

// Each file is a line that says what it opens, and then KIND VALUE lines.
//
//go:embed presets
var presetFiles embed.FS

// Presets lists their names.
func Presets() (names []string) {
	entries, _ := presetFiles.ReadDir("presets")
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func parsePreset(s string) (Value, error) {
	name := strings.ToLower(strings.TrimSpace(s))
	if _, err := presetFiles.ReadFile("presets/" + name); err != nil {
		return Value{}, fmt.Errorf("there is no preset %.40q; did you mean %q?", s, voice.Nearest(name, Presets()))
	}
	return Value{Kind: Preset, Name: name}, nil
}

// Opens returns what a preset is for and the values in it. Other kinds have none.
func (v Value) Opens() (summary string, members []Value) {
	if v.Kind != Preset {
		return "", nil
	}
	data, _ := presetFiles.ReadFile("presets/" + v.Name)
	summary, rest, _ := strings.Cut(string(data), "\n")
	for line := range strings.Lines(rest) {
		kind, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if member, err := ParseGrant(Kind(kind), text, Base{}); err == nil {
			members = append(members, member)
		}
	}
	return summary, members
}

// WithMembers adds, for each rule about a preset, the same rule for each value in it.
func WithMembers(rules []Rule) []Rule {
	for _, rule := range rules {
		_, members := rule.Opens()
		for _, member := range members {
			added := rule
			added.Value, added.Source.Preset = member, rule.Name
			rules = append(rules, added)
		}
	}
	return rules
}

// Written returns the value that stands in the rule's file.
func (r Rule) Written() Value {
	if r.Source.Preset != "" {
		return Value{Kind: Preset, Name: r.Source.Preset}
	}
	return r.Value
}

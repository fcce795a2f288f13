package policy

import (
	"embed"
	"fmt"
	"strings"

	"cordon/internal/voice"
)

// Each file is a line that says what it opens, and then lines of
// KIND VALUE, with any terms after it as "; name=text".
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

// Opens returns what a preset is for and the grants in it. Other kinds have none.
func (v Value) Opens(base Base) (summary string, members []Rule) {
	if v.Kind != Preset {
		return "", nil
	}
	data, _ := presetFiles.ReadFile("presets/" + v.Name)
	summary, rest, _ := strings.Cut(string(data), "\n")
	for line := range strings.Lines(rest) {
		if member, err := parseMember(strings.TrimSpace(line), base); err == nil {
			members = append(members, member)
		}
	}
	return summary, members
}

func parseMember(line string, base Base) (member Rule, err error) {
	parts := strings.Split(line, "; ")
	kind, text, _ := strings.Cut(parts[0], " ")
	member.Value, err = ParseGrant(Kind(kind), text, base)
	for _, option := range member.Kind.Options() {
		for _, part := range parts[1:] {
			if text, ok := strings.CutPrefix(part, option.Name+"="); ok && err == nil {
				member, err = option.Set(member, text)
			}
		}
	}
	return member, err
}

// WithMembers adds, for each rule about a preset, the same rule for each grant in it,
// and for each token the way to its server.
func WithMembers(rules []Rule, base Base) []Rule {
	for _, rule := range rules {
		_, members := rule.Opens(base)
		for _, member := range members {
			added := rule
			added.Value, added.terms, added.Source.Preset = member.Value, member.terms, rule.Name
			if added.Check() == nil { // a repository's preset brings no token
				rules = append(rules, added)
			}
		}
		if rule.Kind == Token && !rule.Deny {
			rules = append(rules, rule.tokenRoute())
		}
	}
	return rules
}

// Written returns the value that stands in the rule's file.
func (r Rule) Written() Value {
	if r.Source.Preset != "" {
		return Value{Kind: Preset, Name: r.Source.Preset}
	}
	if name := r.Terms().Token.name; name != "" {
		return Value{Kind: Token, Name: name}
	}
	return r.Value
}

package review

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cordon/internal/gitconfig"
)

// withSettings gives some keys other values, or none, and leaves the rest of the text as it is.
func withSettings(text []byte, changes settings) ([]byte, error) {
	sections, err := parseSections(text)
	if err != nil {
		return nil, err
	}
	present, added := settingsOf(sections), map[string][]string{}
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		if prefix := key[:strings.LastIndexByte(key, '.')+1]; present[key] == nil && changes[key] != nil {
			added[prefix] = append(added[prefix], key)
		}
	}
	w := configWriter{text: text, changes: maps.Clone(changes)}
	for _, section := range sections {
		w.section(section, added[section.Prefix])
		delete(added, section.Prefix)
	}
	w.keep(len(text))
	for _, prefix := range slices.Sorted(maps.Keys(added)) {
		w.line(configHeader(prefix))
		w.set(added[prefix]...)
	}
	// A backslash at the very end, say, would swallow what was added.
	result, err := parseSettings(w.out)
	for key, values := range changes {
		if present[key] = values; values == nil {
			delete(present, key)
		}
	}
	if err == nil && len(result.since(present)) > 0 {
		err = fmt.Errorf("its layout does not take %d changed settings", len(changes))
	}
	return w.out, err
}

type configWriter struct {
	text, out []byte
	at        int
	changes   settings // a key's values are taken out once they are written
}

func (w *configWriter) keep(until int) {
	w.out, w.at = append(w.out, w.text[w.at:until]...), until
}

func (w *configWriter) endLine() {
	if len(w.out) > 0 && w.out[len(w.out)-1] != '\n' {
		w.out = append(w.out, '\n')
	}
}

func (w *configWriter) line(text string) {
	w.endLine()
	w.out = append(append(w.out, text...), '\n')
}

func (w *configWriter) set(keys ...string) {
	for _, key := range keys {
		for _, value := range w.changes[key] {
			w.line("\t" + key[strings.LastIndexByte(key, '.')+1:] + " = " + configValue(value))
		}
		w.changes[key] = nil
	}
}

func (w *configWriter) section(section gitconfig.Section, added []string) {
	w.keep(section.Start)
	start := len(w.out)
	w.keep(section.End)
	for _, entry := range section.Entries {
		if _, changed := w.changes[section.Prefix+entry.Name]; !changed {
			w.keep(entry.End)
			continue
		}
		w.keep(entry.Start)
		w.at = entry.End
		w.endLine()
		w.set(section.Prefix + entry.Name)
	}
	if len(section.Entries) == 0 && len(added) > 0 && bytes.HasPrefix(w.text[w.at:], []byte("\n")) {
		w.keep(w.at + 1)
	}
	w.set(added...)
	if header := section.End - section.Start; len(section.Entries) > 0 && len(bytes.TrimSpace(w.out[start+header:])) == 0 {
		w.out = w.out[:start] // it has lost its last entry
	}
}

func configHeader(prefix string) string {
	section, subsection, named := strings.Cut(strings.TrimSuffix(prefix, "."), ".")
	if !named {
		return "[" + section + "]"
	}
	return "[" + section + ` "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(subsection) + `"]`
}

func configValue(value string) string {
	escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`, "\b", `\b`).Replace(value)
	if strings.ContainsAny(value, "#;\r") || strings.Trim(value, " ") != value {
		return `"` + escaped + `"`
	}
	return escaped
}

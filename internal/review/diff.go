package review

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"cordon/internal/voice"
)

// Diff shows what accepting a change would do now, in lines that are safe to print.
func (s Shelf) Diff(c Change) []string {
	e, err := s.effect(c)
	switch {
	case err != nil:
		return []string{voice.Printable("it cannot be accepted as things are: " + err.Error())}
	case c.Kind == Other:
		return []string{voice.Printable("it is too large or not a regular file, and lies unread at " + c.aside)}
	}
	before, after := "", e.result.describe()
	if e.current != nil {
		before = e.current.describe()
	}
	if c.format == jsonKey || c.format == listItem {
		before, after = c.shownSettings(e.current), c.shownSettings(&e.result)
	}
	var lines []string
	for line := range strings.Lines(udiff.Unified("", "", before, after)) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		for i, cell := range cells {
			cells[i] = voice.Printable(cell)
		}
		lines = append(lines, strings.Join(cells, "\t"))
	}
	return lines[min(2, len(lines)):] // past the names of the two sides
}

func (c content) describe() string {
	switch {
	case c.kind == Link:
		return fmt.Sprintf("(a link to %q; what lies there is not shown)\n", c.data)
	case c.kind == Other:
		return "(something too large, or not a regular file)\n"
	case c.kind == Program:
		return "(can be run)\n" + content{kind: File, data: c.data}.describe()
	case len(c.data) == 0:
		return "(empty)\n"
	}
	// Even with a NUL in it, since a shell would still run it.
	return string(c.data)
}

// shownSettings gives only the setting itself, since the file may be one long line with secrets in it.
func (c Change) shownSettings(file *content) string {
	if file == nil {
		return ""
	}
	var out bytes.Buffer
	for _, found := range settingsIn(file.data, []string{c.key}) {
		_ = json.Indent(&out, []byte(found.value), "", "  ") // it is valid
		out.WriteByte('\n')
	}
	return out.String()
}

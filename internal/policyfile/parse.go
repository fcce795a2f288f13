// Package policyfile reads and edits policy files, and stacks them into layers.
// Reading is strict: what is not understood is an error with its line. An edit
// changes only the entry that it is about.
package policyfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"cordon/internal/policy"
	"cordon/internal/voice"
)

const (
	formatVersion = "1"
	maxFileSize   = 1 << 20
)

// File says how to read one policy file.
type File struct {
	Path  string
	Layer policy.Layer
	Base  policy.Base // Dir is empty where relative paths mean nothing
}

// span is a range of bytes in a document.
type span struct{ start, end int }

func spanOf(n *unstable.Node) span {
	return span{int(n.Raw.Offset), int(n.Raw.Offset + n.Raw.Length)}
}

type entry struct {
	policy.Rule
	span
}

// document is a parsed file, with the positions that edits need.
type document struct {
	File
	text       []byte
	entries    []entry
	settings   []policy.Rule   // from [roles] and [require]
	lists      map[string]span // "allow.net": from [ to ]
	tables     map[string]int  // "allow": the end of its last line of content
	versionEnd int             // 0 when there is no version

	line, counted int // lineAt's place
}

func parse(file File, data []byte) (*document, error) {
	d := &document{File: file, text: bytes.TrimPrefix(data, []byte("\uFEFF")), lists: map[string]span{}, tables: map[string]int{}, line: 1}
	return d, voice.Advise(d.read(), "correct "+file.Path+"; docs/policy.md describes the format")
}

func (d *document) read() error {
	if len(d.text) == 0 {
		return nil
	}
	if bytes.IndexByte(d.text, 0) >= 0 {
		return fmt.Errorf("%s is not UTF-8 text; it may have been saved as UTF-16", d.Path)
	}
	// The decoder knows TOML's rules on repeated keys; the parser alone gives positions.
	var invalid *toml.DecodeError
	if err := toml.Unmarshal(d.text, &struct{}{}); errors.As(err, &invalid) {
		line, _ := invalid.Position()
		return fmt.Errorf("%s:%d: %s", d.Path, line, strings.TrimPrefix(err.Error(), "toml: "))
	} else if err != nil {
		return fmt.Errorf("%s: %w", d.Path, err)
	}
	var parser unstable.Parser
	parser.Reset(d.text)
	table := ""
	for parser.NextExpression() {
		node := parser.Expression()
		var at span
		if node.Kind == unstable.KeyValue {
			if err := d.readKey(table, node); err != nil {
				return err
			}
			at = spanOf(node)
		} else if table, at = keyOf("", node); node.Kind != unstable.Table || !isTable(table) && table != requireTable && !isRole(table) {
			return d.errorAt(at, fmt.Errorf("unknown table %.40q; did you mean [%s]?", table, voice.Nearest(table, []string{"allow", "deny", requireTable, rolesTable})))
		}
		d.tables[table] = at.end
	}
	if d.versionEnd == 0 && len(d.tables) > 0 {
		return voice.Advise(fmt.Errorf("%s:1: the format version is missing", d.Path), "make `version = "+formatVersion+"` the first line of "+d.Path)
	}
	return parser.Error()
}

func isTable(key string) bool { return key == "allow" || key == "deny" }

func isRole(key string) bool { return key == rolesTable || strings.HasPrefix(key, rolesTable+".") }

func keyOf(table string, node *unstable.Node) (key string, last span) {
	key = table
	for parts := node.Key(); parts.Next(); {
		if key != "" {
			key += "."
		}
		key += strings.ReplaceAll(string(parts.Node().Data), ".", `\.`)
		last = spanOf(parts.Node())
	}
	return key, last
}

func (d *document) readKey(table string, node *unstable.Node) error {
	key, at := keyOf(table, node)
	value := node.Value()
	effect, kind, _ := strings.Cut(key, ".")
	switch {
	case key == "version":
		if value.Kind != unstable.Integer || string(value.Data) != formatVersion {
			return voice.Advise(d.errorAt(at, fmt.Errorf("this cordon reads only `version = %s`", formatVersion)), "upgrade cordon, or correct the version in "+d.Path)
		}
		d.versionEnd = spanOf(node).end
		return nil
	case effect == rolesTable:
		return d.readRole(key, value, at)
	case effect == requireTable:
		return d.readPin(key, value, at)
	case isTable(key):
		return d.errorAt(at, fmt.Errorf("write %s as a table: a line [%s], then a list for each kind", key, key))
	case !isTable(effect) || !slices.Contains(policy.Kinds(), policy.Kind(kind)):
		return d.errorAt(at, unknownKey(key))
	case value.Kind != unstable.Array:
		return d.errorAt(at, fmt.Errorf(`%s must be a list, as in %s = ["..."]`, key, kind))
	}
	list := span{at.end + bytes.IndexByte(d.text[at.end:], '['), spanOf(node).end}
	d.lists[key] = list
	for items := value.Children(); items.Next(); {
		if err := d.readEntry(policy.Kind(kind), effect == "deny", items.Node(), at); err != nil {
			return err
		}
	}
	return nil
}

func unknownKey(key string) error {
	valid := []string{"version"}
	for _, kind := range policy.Kinds() {
		valid = append(valid, "allow."+string(kind), "deny."+string(kind))
	}
	typed := key
	if slices.Contains(policy.Kinds(), policy.Kind(key)) {
		typed = "allow." + key
	} else if strings.HasSuffix(key, ".version") {
		typed = "version"
	}
	return fmt.Errorf("unknown key %.60q; did you mean %q?", key, voice.Nearest(typed, valid))
}

// readEntry takes "value" or { value = "value", until = 2030-01-01T00:00:00Z }.
func (d *document) readEntry(kind policy.Kind, deny bool, node *unstable.Node, list span) error {
	e := entry{Rule: policy.Rule{Value: policy.Value{Kind: kind}, Deny: deny}, span: spanOf(node)}
	text := string(node.Data)
	switch node.Kind {
	case unstable.String:
	case unstable.InlineTable:
		for fields := node.Children(); fields.Next(); {
			field := fields.Node()
			var err error
			switch key, _ := keyOf("", field); {
			case key == "value" && field.Value().Kind == unstable.String:
				text = string(field.Value().Data)
			case key == "until" && field.Value().Kind == unstable.DateTime:
				e.Until, err = time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(string(field.Value().Data), " ", "T", 1)))
			case key == "any_host" && field.Value().Kind == unstable.Bool:
				e.AnyHost = string(field.Value().Data) == "true"
			case key == "any_host":
				err = errors.New("any_host must be true or false")
			case key == "value" || key == "until":
				err = errors.New(`write { value = "...", until = 2030-01-01T12:00:00Z }, with a time zone and no quotes around the time`)
			default:
				e.Rule, err = withOption(e.Rule, key, field.Value())
			}
			if err != nil {
				return d.errorAt(e.span, err)
			}
			e.end = spanOf(field).end
		}
		if text != "" {
			e.end = d.skipBlanks(e.end, " \t\r\n,") + 1
		}
	default:
		if e.end == 0 {
			e.span = list
		}
		return d.errorAt(e.span, fmt.Errorf("each %s entry must be a string in quotes", kind))
	}
	if kind.File() && d.Base.Dir == "" && text != "" && !strings.ContainsAny(text[:1], "/~$") {
		return d.errorAt(e.span, fmt.Errorf("%q is relative, but this file serves every project; start it with / or ~/", text))
	}
	parseValue := policy.ParseGrant
	if deny {
		parseValue = policy.ParseValue
	}
	var err error
	if e.Value, err = parseValue(kind, text, d.Base); err != nil {
		return d.errorAt(e.span, err)
	}
	e.Source = policy.Source{Layer: d.Layer, File: d.Path, Line: d.lineAt(e.start)}
	if err := e.Check(); err != nil {
		return d.errorAt(e.span, err)
	}
	d.entries = append(d.entries, e)
	return nil
}

func withOption(rule policy.Rule, key string, value *unstable.Node) (policy.Rule, error) {
	valid := []string{"value", "until", "any_host"}
	for _, option := range rule.Kind.Options() {
		switch valid = append(valid, option.Name); {
		case option.Name != key:
		case rule.Deny:
			return rule, fmt.Errorf("a deny takes no %s; it covers every use", key)
		case option.Switch && value.Kind != unstable.Bool:
			return rule, fmt.Errorf("%s must be true or false", key)
		case !option.Switch && value.Kind != unstable.String:
			return rule, fmt.Errorf("%s must be a string in quotes", key)
		default:
			return option.Set(rule, string(value.Data))
		}
	}
	return rule, fmt.Errorf("unknown key %.40q; did you mean %q?", key, voice.Nearest(key, valid))
}

// skipBlanks returns the first offset from at that is neither in blanks nor in a comment.
func (d *document) skipBlanks(at int, blanks string) int {
	for at < len(d.text) {
		switch {
		case d.text[at] == '#':
			at = d.endOfLine(at)
		case strings.IndexByte(blanks, d.text[at]) >= 0:
			at++
		default:
			return at
		}
	}
	return at
}

// endOfLine returns the offset of the line break that follows at.
func (d *document) endOfLine(at int) int {
	if n := bytes.IndexAny(d.text[at:], "\r\n"); n >= 0 {
		return at + n
	}
	return len(d.text)
}

// lineAt counts on from the last call, so a whole file is counted once.
func (d *document) lineAt(offset int) int {
	if offset < d.counted {
		d.line, d.counted = 1, 0
	}
	d.line += bytes.Count(d.text[d.counted:offset], []byte("\n"))
	d.counted = offset
	return d.line
}

func (d *document) errorAt(at span, err error) error {
	return fmt.Errorf("%s:%d: %w", d.Path, d.lineAt(at.start), err)
}

func (d *document) rules() []policy.Rule {
	rules := make([]policy.Rule, len(d.entries))
	for i, e := range d.entries {
		rules[i] = e.Rule
	}
	return append(rules, d.settings...)
}

package policyfile

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// Allow stores grants in file. One that is there already gets the new expiry and terms.
func (l Layers) Allow(file File, grants ...policy.Rule) error {
	return l.edit(file, func(d *document) (*document, error) {
		var err error
		for _, grant := range grants {
			same := func(e entry) bool { return !e.Deny && grant.Replaces(e.Rule) }
			if slices.ContainsFunc(d.entries, func(e entry) bool { return same(e) && d.format(e.Rule) == d.format(grant) }) {
				continue
			}
			if d, err = d.without(same); err != nil {
				return nil, err
			}
			if d, err = d.with(grant); err != nil {
				return nil, err
			}
		}
		return d, nil
	})
}

// Revoke removes a grant from file, and reports whether it was there.
func (l Layers) Revoke(file File, grant policy.Rule) (found bool, err error) {
	err = l.edit(file, func(d *document) (*document, error) {
		rest, err := d.without(func(e entry) bool { return !e.Deny && grant.Covers(e.Rule) })
		found = rest != d
		return rest, err
	})
	return found, err
}

func (l Layers) edit(file File, change func(*document) (*document, error)) error {
	unlock, err := host.Lock(l.Dirs.State)
	if err != nil {
		return err
	}
	defer unlock()
	before, err := file.load()
	if err != nil {
		return err
	}
	after, err := change(before)
	if err != nil || after == before {
		return err
	}
	now := host.Now()
	if after, err = after.without(func(e entry) bool { return !e.Deny && e.Expired(now) }); err != nil {
		return err
	}
	if len(after.text) > maxFileSize {
		return voice.Advise(fmt.Errorf("%s would grow past the limit of %d KiB", file.Path, maxFileSize>>10), "revoke grants that you no longer need")
	}
	if err := host.WriteFile(file.Path, after.text, 0o600); err != nil {
		return err
	}
	if saved, err := file.load(); err != nil || !bytes.Equal(saved.text, after.text) {
		return fmt.Errorf("%s does not read back as it was written", file.Path)
	}
	return nil
}

// splice replaces a span and parses the result, which must differ by exactly
// the expected number of entries.
func (d *document) splice(at span, text string, added int) (*document, error) {
	if bytes.Contains(d.text, []byte("\r\n")) {
		text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\n", "\r\n")
	}
	next, err := parse(d.File, slices.Concat(d.text[:at.start], []byte(text), d.text[at.end:]))
	if err != nil || len(next.entries) != len(d.entries)+added {
		return nil, voice.Advise(fmt.Errorf("cannot edit %s as it is laid out", d.Path), "make the change in that file by hand")
	}
	return next, nil
}

func (d *document) insert(at int, text string, added int) (*document, error) {
	return d.splice(span{at, at}, text, added)
}

func (d *document) with(grant policy.Rule) (*document, error) {
	item := d.format(grant)
	if list, ok := d.lists["allow."+string(grant.Kind)]; ok {
		return d.append(list, item)
	}
	list := fmt.Sprintf("%s = [\n  %s,\n]", grant.Kind, item)
	if end, ok := d.tables["allow"]; ok {
		return d.insert(d.endOfLine(end), "\n"+list, 1)
	}
	for key := range d.lists {
		if strings.HasPrefix(key, "allow.") { // dotted keys rule out an [allow] table
			return d.insert(d.endOfLine(d.tables[""]), "\nallow."+list, 1)
		}
	}
	var lead string
	if len(d.text) > 0 && !bytes.HasSuffix(d.text, []byte("\n")) {
		lead = "\n"
	}
	if len(d.text) == 0 && d.Layer == policy.Project {
		lead = "# cordon's policy for " + voice.Printable(d.Base.Dir) + "\n"
	}
	if d.versionEnd == 0 {
		lead += "version = " + formatVersion + "\n"
	}
	return d.insert(len(d.text), lead+"\n[allow]\n"+list+"\n", 1)
}

// append adds an item at the end of a list, in the list's own style.
func (d *document) append(list span, item string) (*document, error) {
	bracket := list.end - 1
	last, comma := list.start+1, ""
	for _, e := range d.entries {
		if e.start > list.start && e.end < list.end {
			last, comma = e.end, ","
		}
	}
	if d.text[d.skipBlanks(last, " \t\r\n")] == ',' {
		comma = ""
	}
	lineStart, alone := d.startOfLine(bracket)
	if alone {
		return d.splice(span{last, lineStart}, comma+string(d.text[last:lineStart])+"  "+item+",\n", 1)
	}
	if last > list.start+1 {
		item = " " + item
	}
	return d.splice(span{last, bracket}, comma+strings.TrimRight(string(d.text[last:bracket]), " \t")+item, 1)
}

// startOfLine also reports whether only blanks precede at on its line.
func (d *document) startOfLine(at int) (start int, blank bool) {
	start = bytes.LastIndexByte(d.text[:at], '\n') + 1
	return start, len(bytes.TrimLeft(d.text[start:at], " \t")) == 0
}

// without returns d itself when nothing matches.
func (d *document) without(match func(entry) bool) (*document, error) {
	for {
		i := slices.IndexFunc(d.entries, match)
		if i < 0 {
			return d, nil
		}
		cut, keep := d.entries[i].span, ""
		if comma := d.skipBlanks(cut.end, " \t\r\n"); d.text[comma] == ',' {
			keep, cut.end = strings.TrimLeft(string(d.text[cut.end:comma]), " \t"), comma+1
		}
		cut.end = len(d.text) - len(bytes.TrimLeft(d.text[cut.end:], " \t"))
		if start, blank := d.startOfLine(cut.start); blank && keep == "" && d.endOfLine(cut.end) == cut.end {
			cut = span{start, cut.end + bytes.IndexByte(d.text[cut.end:], '\n') + 1}
		}
		var err error
		if d, err = d.splice(cut, keep, -1); err != nil {
			return nil, err
		}
	}
}

func (d *document) format(grant policy.Rule) string {
	v, short := grant.Value, host.Dirs{Home: d.Base.Home}.Short
	if v.Path = short(v.Path); v.Kind == policy.Key {
		v.Name = short(v.Name)
	}
	text := quote(v.String())
	var more string
	for _, option := range grant.Kind.Options() {
		if value := option.Of(grant); value != "" {
			if !option.Switch {
				value = quote(value)
			}
			more += ", " + option.Name + " = " + value
		}
	}
	if !grant.Until.IsZero() {
		more += ", until = " + grant.Until.UTC().Format(time.RFC3339Nano)
	}
	if grant.AnyHost {
		more += ", any_host = true"
	}
	if more == "" {
		return text
	}
	return "{ value = " + text + more + " }"
}

// quote needs only two escapes, since values hold no control characters.
func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}

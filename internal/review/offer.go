package review

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/claude"
	"cordon/internal/host"
)

const (
	whyOffered      = "it was set up inside, and reaches your client outside only if you accept it"
	maxOffers       = 200 // of one file or folder
	maxSettingsSize = 64 << 20
)

// offer shelves what the launch added to the client's set-up in its private
// home. That stays there either way, where only confined clients see it.
func (s *survey) offer() {
	for _, p := range s.portables {
		inside := filepath.Join(s.home, p.Inside)
		st, _ := lstat(inside) // most are not there
		switch {
		case len(p.Keys) == 0:
			s.offerFiles(p, inside, st)
		case st.isFile() && s.touched(st):
			s.offerSettings(p, inside)
		}
	}
}

func (s *survey) offerFiles(p claude.Portable, top string, st *status) {
	type found struct {
		path string
		*status
	}
	queue := []found{{top, st}}
	for offers, seen := 0, 0; len(queue) > 0 && offers < maxOffers && seen < maxFolderFiles; queue, seen = queue[1:], seen+1 {
		path, st := queue[0].path, queue[0].status
		if st.isDir() {
			entries, _ := list(path, maxFolderFiles) // what cannot be read stays inside
			for _, e := range entries {
				name := entry(e).name()
				if st, err := lstat(filepath.Join(path, name)); err == nil && !bulky(name) {
					queue = append(queue, found{filepath.Join(path, name), st})
				}
			}
		}
		// An empty one is a mount point.
		if !st.isFile() || !s.touched(st) || st.Size == 0 || s.bytes > maxNewData {
			continue
		}
		c, outside := readContent(path, st), p.Outside+path[len(top):]
		s.bytes += len(c.data)
		if current, _ := host.ReadFile(outside, maxFileSize); c.regular() && !bytes.Equal(current, c.data) {
			offers++
			s.problem(s.shelve(Change{ID: c.id(outside, ""), Path: outside, Why: whyOffered, Kind: c.kind, Offered: true, Quiet: p.Quiet}, c, false))
		}
	}
}

func (s *survey) offerSettings(p claude.Portable, inside string) {
	text, _ := readFile(inside, maxSettingsSize) // what cannot be read stays inside
	added := settingsIn(text, p.Keys)
	for _, path := range []string{p.Base, p.Outside} {
		if len(added) > 0 {
			text, _ := host.ReadFile(path, maxSettingsSize)
			theirs := settingsIn(text, p.Keys)
			added = slices.DeleteFunc(added, func(a setting) bool { return slices.Contains(theirs, a) })
		}
	}
	for _, a := range added[:min(len(added), maxOffers)] {
		c := content{kind: File, data: []byte(a.value)}
		change := Change{ID: c.id(p.Outside, a.key), Path: p.Outside, Why: whyOffered, Kind: File, Offered: true, key: a.key, format: a.format}
		if len(c.data) <= maxFileSize {
			s.problem(s.shelve(change, c, false))
		}
	}
}

// setting is one value in a JSON file, or one item of a list there.
type setting struct {
	key    string // with NUL between its parts
	value  string // in one spelling, whatever the file's
	format format
}

func settingsIn(text []byte, keys []string) (found []setting) {
	var top map[string]json.RawMessage
	if json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &top) != nil {
		return nil
	}
	var descend func(members map[string]json.RawMessage, key string, rest []string)
	descend = func(members map[string]json.RawMessage, key string, rest []string) {
		for _, name := range slices.Sorted(maps.Keys(members)) {
			if name != rest[0] && rest[0] != "*" || strings.Contains(name, "\x00") || len(found) > maxFolderFiles {
				continue
			}
			var inner map[string]json.RawMessage
			var items []json.RawMessage
			switch {
			case len(rest) > 1:
				_ = json.Unmarshal(members[name], &inner) // anything but an object holds no setting
				descend(inner, key+name+"\x00", rest[1:])
			case json.Unmarshal(members[name], &items) == nil:
				for _, item := range items[:min(len(items), maxFolderFiles)] {
					found = append(found, setting{key + name, canonical(item), listItem})
				}
			default:
				found = append(found, setting{key + name, canonical(members[name]), jsonKey})
			}
		}
	}
	for _, key := range keys {
		descend(top, "", strings.Split(key, "\x00"))
	}
	return found
}

// canonical also leaves out a repeated member, of which a reader might see the wrong one.
func canonical(raw json.RawMessage) string {
	var value any
	var out strings.Builder
	decoder, encoder := json.NewDecoder(bytes.NewReader(raw)), json.NewEncoder(&out)
	decoder.UseNumber()
	encoder.SetEscapeHTML(false)
	_, _ = decoder.Decode(&value), encoder.Encode(&value) // it was JSON a moment ago
	return strings.TrimSpace(out.String())
}

// writeUsersOwn writes one of the client's files on the host, through the user's own links.
func writeUsersOwn(path string, c content) error {
	if err := host.WriteFile(path, c.data, c.perm); err != nil || c.kind != Program {
		return err
	}
	return os.Chmod(path, 0o755)
}

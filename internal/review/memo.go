package review

import (
	"path/filepath"
	"strings"

	"cordon/internal/host"
)

// memo keeps what was worked out from a file for as long as the file stays the
// same, so that a warm launch pays a stat for it.
type memo struct {
	store   Store
	name    string
	entries map[string]*memoEntry // nil until needed
	dirty   bool
}

type memoEntry struct {
	stamp  string
	values []string
	used   bool
}

func newMemo(r *record) *memo {
	return &memo{store: r.store, name: filepath.Join("memo", host.Key(strings.Join(r.roots, "\x00")))}
}

// get returns the values for a key, which come from the file with the given status.
func (m *memo) get(key string, st *status, compute func() ([]string, error)) ([]string, error) {
	if m.entries == nil {
		m.entries = map[string]*memoEntry{}
		data, _ := host.ReadFile(m.store.path(m.name), maxRecordSize) // without it, all is worked out again
		for row := range rows(data).all() {
			m.entries[row.at(0)] = &memoEntry{stamp: row.at(1), values: row.from(2)}
		}
	}
	if entry := m.entries[key]; entry != nil && entry.stamp == st.stamp() {
		entry.used = true
		return entry.values, nil
	}
	stamp := st.settledStamp()
	values, err := compute()
	if err == nil && stamp != "" {
		m.entries[key], m.dirty = &memoEntry{stamp, values, true}, true
	}
	return values, err
}

func (m *memo) save() {
	if !m.dirty {
		return
	}
	var out rows
	for key, entry := range m.entries {
		if entry.used {
			out.add(append([]string{key, entry.stamp}, entry.values...)...)
		}
	}
	_ = m.store.write(m.name, out) // it only saves time
}

package gitrepo

import (
	"encoding/binary"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// Staged is an entry of the index.
type Staged struct {
	id    hash
	mode  uint32
	flags string // with the stage of a conflict
	Seen
}

// Seen is a file's size and time when git last looked.
type Seen struct{ size, seconds, nanoseconds uint32 }

// Matches reports whether a file is, by its size and time, as git last saw it.
func (s Seen) Matches(size int64, modified time.Time) bool {
	return s.size == uint32(size) && s.seconds == uint32(modified.Unix()) && s.nanoseconds == uint32(modified.Nanosecond())
}

// AppendContent appends what is staged, without the file's times, which git refreshes as it goes.
func (s Staged) AppendContent(to []byte) []byte {
	return append(append(binary.BigEndian.AppendUint32(to, s.mode), s.id...), s.flags...)
}

// Index yields the entries of an index in the git folder, in versions 2 to 4.
// One that is past limit bytes has none.
func (r *Repo) Index(file string, limit int64) iter.Seq2[string, Staged] {
	return func(yield func(string, Staged) bool) {
		const header, statSize, extended = 12, 40, 0x40
		data := r.read(r.Git+"/"+file, limit)
		if len(data) < header || data[:4] != "DIRC" {
			return
		}
		number := func(at int) uint32 { return binary.BigEndian.Uint32([]byte(data[at : at+4])) }
		version, count, name := number(4), number(8), ""
		for at := header; count > 0 && at+statSize+r.hashSize+4 < len(data); count-- {
			flags := at + statSize + r.hashSize
			start := flags + 2
			if data[flags]&extended != 0 {
				start += 2
			}
			entry := Staged{hash(data[at+statSize : flags]), number(at + 24), data[flags:start], Seen{number(at + 36), number(at + 8), number(at + 12)}}
			kept := 0
			if version == 4 { // each name says how much of the last one to drop
				in := strings.NewReader(data[start:])
				kept = len(name) - int(readOffset(in))
				start = len(data) - in.Len()
			}
			length := strings.IndexByte(data[start:], 0)
			if length < 0 || kept < 0 || kept+length > 4096 {
				return
			}
			name = name[:kept] + data[start:start+length]
			if r.bytes += len(name); r.bytes > maxBytes || !yield(name, entry) {
				return
			}
			if version == 4 {
				at = start + length + 1
			} else {
				at += (start + length - at + 8) &^ 7
			}
		}
	}
}

func (r *Repo) index() map[string]Staged {
	if r.staged == nil {
		r.staged = maps.Collect(r.Index("index", maxIndexSize))
	}
	return r.staged
}

// Tracks reports whether the index lists a file, named relative to the work tree.
func (r *Repo) Tracks(file string) bool {
	_, listed := r.index()[file]
	return listed
}

// Selection is what a command takes from the work tree into the index.
type Selection struct {
	Paths     []string // patterns, relative to the work tree; "." is all of it
	Excluded  []string
	Untracked bool
	Ignored   bool
}

func (s Selection) covers(file string) bool {
	matches := func(pattern string) bool {
		// In a pathspec, * also matches a slash.
		flat := func(s string) string { return strings.ReplaceAll(s, "/", "\x01") }
		whole, _ := path.Match(flat(pattern), flat(file))
		below, _ := path.Match(flat(pattern+"/*"), flat(file))
		return pattern == "." || pattern == file || whole || below
	}
	return slices.ContainsFunc(s.Paths, matches) && !slices.ContainsFunc(s.Excluded, matches)
}

// leadsTo reports whether the selection may cover something in a folder.
func (s Selection) leadsTo(dir string) bool {
	return s.covers(dir) || slices.ContainsFunc(s.Paths, func(pattern string) bool {
		return strings.HasPrefix(pattern, dir+"/") || strings.ContainsAny(pattern, "*?[")
	})
}

// Uncommitted yields what a commit would add to HEAD, once the selections are staged.
func (r *Repo) Uncommitted(selections []Selection, userIgnores string) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		s := stager{Repo: r, head: r.commit(r.ref("HEAD")).tree, entries: r.index(), taken: map[string]bool{}, dirs: map[string]bool{}, yield: yield}
		for file := range s.entries {
			for dir := path.Dir(file); dir != "." && !s.dirs[dir]; dir = path.Dir(dir) {
				s.dirs[dir] = true
			}
		}
		ignores := Ignores{}.With("", userIgnores+"\n"+r.read(r.Common+"/info/exclude", maxFileSize))
		for _, selection := range selections {
			if !s.walk(selection, "", ignores, false) {
				return
			}
		}
		for file, entry := range s.entries {
			if old := r.lookup(s.head, file); !s.taken[file] && old != entry.id && !yield(r.change(file, r.blob(entry.id), old)) {
				return
			}
		}
	}
}

type stager struct {
	*Repo
	head    hash
	entries map[string]Staged
	dirs    map[string]bool // those that hold tracked files
	taken   map[string]bool // the work tree's version replaces the index's
	yield   func(Change) bool
}

func (s *stager) walk(selection Selection, dir string, rules Ignores, inIgnored bool) bool {
	rules = rules.With(dir, s.read(path.Join(s.Work, dir, ".gitignore"), maxFileSize))
	for _, entry := range s.list(path.Join(s.Work, dir)) {
		if s.exhausted() {
			return false
		}
		file := path.Join(dir, entry.Name())
		known, tracked := s.entries[file]
		ignored := !tracked && (inIgnored || !selection.Ignored && rules.Match(file, entry.IsDir()))
		wanted := tracked || s.dirs[file] || selection.Untracked && !ignored
		switch {
		case !wanted || entry.Name() == ".git" || s.taken[file]:
		case entry.IsDir():
			// A tracked folder is a submodule.
			if !tracked && selection.leadsTo(file) && !s.walk(selection, file, rules, ignored) {
				return false
			}
		case entry.Type().IsRegular() && selection.covers(file):
			if info, err := entry.Info(); err != nil || tracked && known.Matches(info.Size(), info.ModTime()) {
				continue
			}
			s.taken[file] = true
			if !s.yield(s.change(file, s.read(path.Join(s.Work, file), maxFileSize), s.lookup(s.head, file))) {
				return false
			}
		}
	}
	return true
}

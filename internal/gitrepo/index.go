package gitrepo

import (
	"encoding/binary"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"
)

// staged is an entry of the index.
type staged struct {
	id                         hash
	size, seconds, nanoseconds uint32
}

func (s staged) matches(info fs.FileInfo) bool {
	modified := info.ModTime()
	return s.size == uint32(info.Size()) && s.seconds == uint32(modified.Unix()) && s.nanoseconds == uint32(modified.Nanosecond())
}

// index reads versions 2 to 4.
func (r *Repo) index() map[string]staged {
	const header, statSize, extended = 12, 40, 0x40
	data, entries := r.read(r.Git+"/index", maxIndexSize), map[string]staged{}
	if len(data) < header || data[:4] != "DIRC" {
		return entries
	}
	number := func(at int) uint32 { return binary.BigEndian.Uint32([]byte(data[at : at+4])) }
	version, count, name := number(4), number(8), ""
	for at := header; count > 0 && at+statSize+r.hashSize+4 < len(data); count-- {
		flags := at + statSize + r.hashSize
		entry, start := staged{hash(data[at+statSize : flags]), number(at + 36), number(at + 8), number(at + 12)}, flags+2
		if data[flags]&extended != 0 {
			start += 2
		}
		kept := 0
		if version == 4 { // each name says how much of the last one to drop
			in := strings.NewReader(data[start:])
			kept = len(name) - int(readOffset(in))
			start = len(data) - in.Len()
		}
		length := strings.IndexByte(data[start:], 0)
		if length < 0 || kept < 0 || kept+length > 4096 {
			break
		}
		name = name[:kept] + data[start:start+length]
		entries[name] = entry
		if r.bytes += len(name); r.bytes > maxBytes {
			break
		}
		if version == 4 {
			at = start + length + 1
		} else {
			at += (start + length - at + 8) &^ 7
		}
	}
	return entries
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
		ignores := parseIgnores(nil, "", userIgnores+"\n"+r.read(r.Common+"/info/exclude", maxFileSize))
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
	entries map[string]staged
	dirs    map[string]bool // those that hold tracked files
	taken   map[string]bool // the work tree's version replaces the index's
	yield   func(Change) bool
}

func (s *stager) walk(selection Selection, dir string, rules ignores, inIgnored bool) bool {
	rules = parseIgnores(rules, dir, s.read(path.Join(s.Work, dir, ".gitignore"), maxFileSize))
	for _, entry := range s.list(path.Join(s.Work, dir)) {
		if s.exhausted() {
			return false
		}
		file := path.Join(dir, entry.Name())
		known, tracked := s.entries[file]
		ignored := !tracked && (inIgnored || !selection.Ignored && rules.match(file, entry.IsDir()))
		wanted := tracked || s.dirs[file] || selection.Untracked && !ignored
		switch {
		case !wanted || entry.Name() == ".git" || s.taken[file]:
		case entry.IsDir():
			// A tracked folder is a submodule.
			if !tracked && selection.leadsTo(file) && !s.walk(selection, file, rules, ignored) {
				return false
			}
		case entry.Type().IsRegular() && selection.covers(file):
			if info, err := entry.Info(); err != nil || tracked && known.matches(info) {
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

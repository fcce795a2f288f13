package claude

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host"
	"cordon/internal/policy"
)

const (
	maxLinkDepth   = 4
	maxImportDepth = 5 // the client's own limit
)

// followLinks shares what the user has linked into the client's folders, as a dotfiles manager does.
func (s *scanner) followLinks() {
	for _, name := range sharedNames() {
		if strings.HasPrefix(name, pluginsName) {
			continue // all in there is other people's
		}
		s.stamps.Add(filepath.Join(s.config, name))
		place, err := s.resolver.Resolve(filepath.Join(s.config, name))
		if err != nil || !place.Mode.IsDir() || s.steered(place) {
			continue
		}
		f := s.follow(entry{label: "a link in your " + name})
		s.walkLinks(f, place.Path, 0)
		s.keep(f.part)
	}
}

func (s *scanner) walkLinks(f *follower, dir string, depth int) {
	before := host.StampOf(dir)
	entries, _ := os.ReadDir(dir) // the client cannot list it either
	isLink := func(e fs.DirEntry) bool { return e.Type() == fs.ModeSymlink }
	// Each stamp costs every launch a stat, so deep folders get one only where links are in use.
	if depth == 1 || depth > 1 && slices.ContainsFunc(entries, isLink) {
		s.stamps[dir] = before
	}
	if depth > 0 && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".git" }) {
		return // a clone, whose links are its authors'
	}
	for _, e := range entries {
		path := filepath.Join(dir, e.Name())
		switch {
		case e.Name() == ".git" || e.Name() == "node_modules":
		case e.IsDir() && depth+1 < maxLinkDepth:
			s.walkLinks(f, path, depth+1)
		case isLink(e):
			// By its own text, so that the links on the way are there too.
			if target, err := os.Readlink(path); err == nil {
				if to := (policy.Base{Dir: dir}).Abs(target); f.need(to, !s.exposed(dir)) {
					f.hideSecrets(to)
				}
			}
		}
	}
}

// followImports shares the pages that the user's instructions include with @PATH.
func (s *scanner) followImports(f *follower, path string, depth int) {
	data, trusted := s.read(path, maxScript)
	place, _ := s.resolver.Resolve(path)
	for word := range strings.FieldsSeq(string(data)) {
		name, ok := strings.CutPrefix(strings.TrimRight(word, ".,;:)"), "@")
		if !ok || filepath.Ext(name) != ".md" || depth == maxImportDepth {
			continue
		}
		for _, dir := range []string{filepath.Dir(path), filepath.Dir(place.Path)} {
			page := policy.Base{Home: s.dirs.Home, Dir: dir}.Abs(name)
			if _, seen := s.stamps[page]; !seen && f.need(page, trusted) && trusted {
				s.followImports(f, page, depth+1)
			}
		}
	}
	if depth == 0 {
		s.keep(f.part)
	}
}

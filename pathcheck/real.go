// Package pathcheck answers two questions: where the real program behind a shim
// is, and what a user's shell really runs when they type its name. It never
// runs the program to find out.
package pathcheck

import (
	"os"
	"path/filepath"

	"cordon/internal/host"
)

// Search describes where to look for the real program.
type Search struct {
	Name  string
	Dirs  []string              // in order; relative ones are passed over
	Self  string                // the running shim
	Avoid func(host.Place) bool // optional
}

// Found is a program: the path by which it was found, and where that leads.
type Found struct {
	Path  string
	Place host.Place
}

// Real returns the first program of the name that is not a shim.
func (s Search) Real(r *host.Resolver) (Found, bool) {
	for _, dir := range s.Dirs {
		if !filepath.IsAbs(dir) {
			continue
		}
		path := filepath.Join(dir, s.Name)
		place, err := r.Resolve(path)
		if err == nil && place.Exists && place.Mode.IsRegular() && place.Mode&0o111 != 0 && !s.isShim(place.Path) && (s.Avoid == nil || !s.Avoid(place)) {
			return Found{path, place}, true
		}
	}
	return Found{}, false
}

// isShim knows a link to any release of cordon by its name, and a hard link or
// a copy of this one by its size.
func (s Search) isShim(resolved string) bool {
	if filepath.Base(resolved) == "cordon" {
		return true
	}
	candidate, err := os.Stat(resolved)
	self, selfErr := os.Stat(s.Self)
	return err != nil || selfErr == nil && candidate.Size() == self.Size()
}

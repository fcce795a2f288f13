package pathcheck

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"cordon/internal/host"
)

// Copy is one of the programs that answer to a name.
type Copy struct {
	Found
	OnPath bool
}

// Pattern names places off PATH where a copy may lie.
type Pattern struct {
	Dir  string // absolute, and taken literally
	Glob string // below Dir
}

// At returns the program at an absolute path, unless it is a shim.
func (s Search) At(r *host.Resolver, path string) (Found, bool) {
	s.Dirs, s.Name = []string{filepath.Dir(path)}, filepath.Base(path)
	return s.Real(r)
}

// Copies returns every program of the name in Dirs, in the order in which a shell
// in workDir would pick them, and then those elsewhere that none of them leads to.
func (s Search) Copies(r *host.Resolver, workDir string, elsewhere []Pattern) (copies []Copy) {
	var searched []string
	for _, dir := range s.Dirs {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(workDir, dir)
		}
		// /bin and /usr/bin are often one folder.
		place, err := r.Resolve(dir)
		if err != nil || slices.Contains(searched, place.Path) {
			continue
		}
		searched = append(searched, place.Path)
		if found, ok := s.At(r, filepath.Join(dir, s.Name)); ok {
			copies = append(copies, Copy{found, true})
		}
	}
	for _, pattern := range elsewhere {
		names, _ := fs.Glob(os.DirFS(pattern.Dir), pattern.Glob) // a malformed pattern matches nothing
		for _, name := range names {
			found, ok := s.At(r, filepath.Join(pattern.Dir, name))
			if ok && !slices.ContainsFunc(copies, func(c Copy) bool { return c.Place.Path == found.Place.Path }) {
				copies = append(copies, Copy{found, false})
			}
		}
	}
	return copies
}

package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Link is a symbolic link: where it is, with its folder resolved, and its text.
type Link struct{ Path, Target string }

// Place is where a path leads.
type Place struct {
	Path   string // free of links
	Links  []Link // those that were followed
	Exists bool
	Mode   fs.FileMode
}

// Resolver follows links and, unlike filepath.EvalSymlinks, reports them. It
// remembers each answer, so use one for no longer than a command.
type Resolver struct{ seen map[string]*Place }

// Resolve follows an absolute path. The part that is missing or out of reach
// is kept as written.
func (r *Resolver) Resolve(path string) (Place, error) {
	if r.seen == nil {
		r.seen = map[string]*Place{}
	}
	return r.walk(Place{Path: "/", Exists: true, Mode: fs.ModeDir}, path, 0)
}

const maxLinks = 40 // the kernel's limit

func (r *Resolver) walk(at Place, path string, depth int) (Place, error) {
	if filepath.IsAbs(path) {
		at.Path = "/"
	}
	end := -1
	for name := range strings.SplitSeq(path, "/") {
		start := end + 1
		if end = start + len(name); name == "" || name == "." {
			continue
		}
		// A launch resolves hundreds of paths, and most lead just where they say.
		next := Place{Path: path[:end]}
		if name == ".." || start == 0 || path[:start-1] != strings.TrimSuffix(at.Path, "/") {
			next.Path = filepath.Join(at.Path, name)
		}
		if at.Exists {
			var err error
			if next, err = r.step(next.Path, depth); err != nil {
				return Place{}, err
			}
		}
		next.Links = slices.Concat(at.Links, next.Links)
		if len(next.Links) > maxLinks {
			return Place{}, &fs.PathError{Op: "resolve", Path: next.Path, Err: syscall.ELOOP}
		}
		at = next
	}
	return at, nil
}

// step resolves a path whose folder is already free of links.
func (r *Resolver) step(path string, depth int) (Place, error) {
	if place, ok := r.seen[path]; ok {
		return *place, nil
	}
	place := Place{Path: path}
	info, err := os.Lstat(path)
	switch {
	case Absent(err) || errors.Is(err, fs.ErrPermission):
	case err != nil:
		return place, err
	case info.Mode()&fs.ModeSymlink == 0:
		place.Exists, place.Mode = true, info.Mode()
	case depth == maxLinks:
		return place, &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
	default:
		target, err := os.Readlink(path)
		if err != nil {
			return place, err
		}
		from := Place{Path: filepath.Dir(path), Links: []Link{{path, target}}, Exists: true, Mode: fs.ModeDir}
		if place, err = r.walk(from, target, depth+1); err != nil {
			return place, err
		}
	}
	r.seen[path] = &place
	return place, nil
}

// Absent reports whether err says that a path leads nowhere.
func Absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

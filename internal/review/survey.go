package review

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/gitrepo"
	"cordon/internal/host"
	"cordon/internal/policy"
)

type phase int

const (
	opening phase = iota // what is found is the user's
	running
	closing
)

const (
	maxProblems    = 5
	maxLinks       = 40   // the kernel's limit
	maxFolderFiles = 5000 // of a folder in which every file counts
)

// survey is one visit to every place. It finds them as the host's tools would,
// and judges each step before it takes the next.
type survey struct {
	*Watch
	phase  phase
	places []place

	statuses   map[string]*status
	contents   map[string]content
	identities map[string]string
	visited    map[[2]string]bool
	gitFolders map[string]gitFolder
	bytes      int

	others  map[string]*record // nil until needed
	learned map[string]content // while opening, by id
	spans   map[string][]span
	pasts   map[string]*gitrepo.Past
	pending []Change // nil until needed

	problems []error
	stuck    bool
}

func (w *Watch) newSurvey(phase phase) *survey {
	return &survey{
		Watch: w, phase: phase, places: workTreePlaces(),
		statuses: make(map[string]*status, 64), contents: map[string]content{}, identities: map[string]string{}, visited: map[[2]string]bool{},
		gitFolders: map[string]gitFolder{}, learned: map[string]content{}, spans: map[string][]span{}, pasts: map[string]*gitrepo.Past{},
	}
}

func (s *survey) close() {
	for _, past := range s.pasts {
		past.Close()
	}
}

func (s *survey) problem(err error) {
	if err != nil && len(s.problems) < maxProblems {
		s.problems = append(s.problems, err)
	}
}

// first reports whether this is the first visit of its kind to a path.
func (s *survey) first(kind, path string) bool {
	was := s.visited[[2]string{kind, path}]
	s.visited[[2]string{kind, path}] = true
	return !was
}

func (s *survey) run() {
	for _, dir := range s.folders {
		if s.plainFolder(dir) {
			s.workTree(dir)
		}
	}
	for _, p := range s.linked {
		if p.config {
			s.config("/", p)
		} else {
			s.visit("/", p)
		}
	}
	if s.phase == closing {
		s.explore()
	}
}

// stat is nil for what is not there. A folder that the launch has closed to its
// owner is opened again, since the user would do that and carry on.
func (s *survey) stat(path string) *status {
	st, ok := s.statuses[path]
	if ok {
		return st
	}
	st, err := lstat(path)
	if err != nil && !host.Absent(err) && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, unix.EINVAL) {
		s.problem(err)
	}
	if st.isDir() && st.perm()&0o500 != 0o500 && s.phase != opening && s.touched(st) && s.writable(path) {
		_ = reopen(path) // another user's folder is closed to the host's tools too
	}
	s.statuses[path] = st
	return st
}

func (s *survey) forget(path string) {
	delete(s.statuses, path)
	delete(s.contents, path)
}

// touched reports whether a launch that is still watched could have changed something.
func (s *survey) touched(st *status) bool { return st != nil && st.changed() >= s.since }

// plainFolder reports whether a path in the roots is a folder, with no link on the way.
func (s *survey) plainFolder(dir string) bool {
	root := s.rootOf(dir)
	return root != "" && (dir == root || s.plainFolder(filepath.Dir(dir))) && s.stat(dir).isDir()
}

// list returns at most limit of a folder's entries.
func (s *survey) list(dir string, limit int) []entry {
	st := s.stat(dir)
	if !st.isDir() {
		return nil
	}
	read := func() ([]string, error) { return list(dir, limit) }
	var names []string
	var err error
	if s.touched(st) {
		names, err = read()
	} else {
		names, err = s.memo.get(dir+"/"+strconv.Itoa(limit), st, read)
	}
	if err != nil && !host.Absent(err) && !errors.Is(err, fs.ErrPermission) {
		s.problem(err)
	}
	entries := make([]entry, len(names))
	for i, name := range names {
		entries[i] = entry(name)
	}
	return entries
}

// follow returns where a place leads from a folder, or "". It judges each link
// on the way, and a file at the end, before it goes on.
func (s *survey) follow(dir string, p *place) string {
	rest := p.name
	if name, ok := strings.CutPrefix(rest, "~/"); ok {
		dir, rest = s.store.Dirs.Home, name
	}
	for links := 0; rest != ""; {
		if rest[0] == '/' {
			dir = "/"
		}
		var name string
		name, rest, _ = strings.Cut(strings.TrimLeft(rest, "/"), "/")
		rest = strings.TrimLeft(rest, "/")
		path := filepath.Join(dir, name)
		st := s.stat(path)
		if (st.isLink() || st != nil && !st.isDir() && rest == "" && !p.passage) && !s.examine(path, p) {
			return ""
		}
		if st = s.stat(path); st == nil || rest != "" && !st.isDir() && !st.isLink() {
			return ""
		} else if !st.isLink() {
			dir = path
			continue
		}
		target := string(s.read(path).data)
		// Links in /proc and /dev lead elsewhere for every program.
		if links++; links > maxLinks || policy.Within(path, "/proc") || policy.Within(path, "/dev/fd") || target == "" {
			return ""
		}
		rest = strings.TrimSuffix(target+"/"+rest, "/")
	}
	return dir
}

// followToFolder returns a folder in the roots, or "".
func (s *survey) followToFolder(dir, name string) string {
	path := s.follow(dir, &place{name: name, why: whyRedirect, inGit: true, passage: true, anchor: gitAnchor(dir)})
	if path == "" || !s.writable(path) || !s.stat(path).isDir() {
		return ""
	}
	return path
}

func (s *survey) visit(dir string, p place) {
	if p.atExit && s.phase == running {
		return
	}
	if path := s.follow(dir, &p); p.folder && path != "" && s.writable(path) && s.stat(path).isDir() && s.first(p.why, path) {
		s.folder(path, p)
	}
}

const crowded = "crowded" // the base of a folder with too many files to record

// folder visits every file in a folder, at any depth.
func (s *survey) folder(top string, p place) {
	sealed := s.shielded(filepath.Join(top, "any"))
	var files []string
	count := 0
	for dirs := []string{top}; len(dirs) > 0 && count <= maxFolderFiles; dirs = dirs[1:] {
		for _, entry := range s.list(dirs[0], maxFolderFiles+1) {
			count++
			switch link := entry.isLink(); {
			case !link && !entry.isDir() && (sealed || inert(entry.name())):
			case !entry.isDir():
				files = append(files, filepath.Join(dirs[0], entry.name()))
			case (dirs[0] == top || !bulky(entry.name())) && s.stat(filepath.Join(dirs[0], entry.name())).isDir():
				dirs = append(dirs, filepath.Join(dirs[0], entry.name()))
			}
		}
	}
	switch {
	case count <= maxFolderFiles || sealed:
	case s.phase == opening:
		s.bases[top] = base{id: crowded}
	case s.bases[top].id == crowded || !slices.Contains(s.folders, p.anchor) && !p.inGit && !s.touched(s.stat(top)):
		s.problem(fmt.Errorf("%s holds more than %d files, and only those were checked", top, maxFolderFiles))
	default:
		s.hold(top, &p, unread(s.stat(top)), nil)
		return
	}
	for _, path := range files {
		p.name = "./" + filepath.Base(path)
		s.visit(filepath.Dir(path), p)
	}
}

// workTree visits a folder that the user may open or work in.
func (s *survey) workTree(dir string) {
	if !s.first("work tree", dir) {
		return
	}
	for _, p := range s.places {
		p.anchor = dir
		s.visit(dir, p)
	}
	git := s.dotGit(dir)
	if git != "" {
		s.repository(dir, git)
	}
	if !s.looksBare(dir) {
		return
	}
	// git takes the folder itself for a repository if its .git is ever damaged.
	if git != "" {
		s.visit(dir, place{name: "HEAD", why: whyRedirect, inGit: true, anchor: dir})
	}
	if s.looksBare(dir) {
		s.hooks(dir, s.gitFolder(dir).settings["core.hookspath"])
	}
}

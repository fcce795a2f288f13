package review

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host"
)

const (
	maxRepositories  = 20_000 // worktrees or submodules of one repository
	maxSubmoduleName = 32     // in path components
)

// gitFolder is what the survey learned from one.
type gitFolder struct {
	settings settings // of all its files
	hashSize int
}

// gitAnchor returns the folder around the outermost .git on a path, or "".
func gitAnchor(path string) string {
	for at := range len(path) {
		if rest := path[at:]; len(rest) >= 5 && strings.EqualFold(rest[:5], "/.git") && (len(rest) == 5 || rest[5] == '/') {
			return path[:max(at, 1)]
		}
	}
	return ""
}

func gitFileTarget(text []byte) string {
	if target, ok := strings.CutPrefix(string(text), "gitdir: "); ok {
		return strings.TrimRight(target, "\r\n")
	}
	return ""
}

// literal keeps a leading ~ from meaning home, where git takes it as written.
func literal(path string) string {
	if strings.HasPrefix(path, "~") {
		return "./" + path
	}
	return path
}

// text returns a regular file in the roots, and nothing for anything else.
func (s *survey) text(path string) []byte {
	if path == "" || !s.writable(path) || !s.stat(path).isFile() || !s.read(path).regular() {
		return nil
	}
	return s.read(path).data
}

// dotGit returns a work tree's git folder, or "".
func (s *survey) dotGit(dir string) string {
	path := s.follow(dir, &place{name: ".git", why: whyRedirect, inGit: true, anchor: dir, harmless: (*survey).leadsIntoGit})
	if path != "" && s.stat(path).isDir() && s.writable(path) {
		return path
	}
	if target := gitFileTarget(s.text(path)); target != "" {
		return s.followToFolder(dir, literal(target))
	}
	return ""
}

// leadsIntoGit passes the .git file of a worktree or a submodule. A folder
// anywhere else could have been committed, and checked out by the user.
func (s *survey) leadsIntoGit(path string, _, after []byte) bool {
	if gitFileTarget(after) == "" {
		return false
	}
	target := s.followToFolder(filepath.Dir(path), literal(gitFileTarget(after)))
	return target != "" && (gitAnchor(target) != "" || s.looksBare(s.rootOf(target)))
}

func (s *survey) looksBare(dir string) bool {
	has := func(name string) bool { return s.stat(dir+"/"+name) != nil }
	return has("HEAD") && !s.stat(dir+"/HEAD").isDir() && (has("commondir") || has("objects") && has("refs"))
}

// repository visits what git runs or enters in a work tree.
func (s *survey) repository(work, git string) {
	if !s.first("repository in "+work, git) {
		return
	}
	folder := s.gitFolder(git)
	s.hooks(work, folder.settings["core.hookspath"])
	for _, name := range s.gitlinks(git, folder.hashSize) {
		if dir := s.followToFolder(work, "./"+name); dir != "" && strings.HasSuffix(name, "/") {
			s.sparseFolder(dir)
		} else if dir != "" {
			s.workTree(dir)
		}
	}
}

// sparseFolder looks for repositories in a folder that the index sums up in one
// entry. It is seldom on disk, but if it is, git unfolds the entry and enters them.
func (s *survey) sparseFolder(top string) {
	budget := maxExplored
	for queue := []string{top}; len(queue) > 0; queue = queue[1:] {
		for _, entry := range s.list(queue[0], maxExplored+1) {
			if budget--; budget < 0 {
				s.problem(fmt.Errorf("%s is outside the sparse checkout, and too large to search for repositories", top))
				return
			}
			if strings.EqualFold(entry.name(), ".git") {
				s.workTree(queue[0])
			} else if entry.isDir() {
				queue = append(queue, filepath.Join(queue[0], entry.name()))
			}
		}
	}
}

// hooks visits the folders that core.hooksPath names.
func (s *survey) hooks(dir string, paths []string) {
	for _, name := range slices.Concat(paths, s.userHooks) {
		if filepath.Base(name) == "_" { // husky's own, which runs the scripts beside it
			name = filepath.Dir(filepath.Clean(name))
		}
		if last := strings.ToLower(filepath.Base(name)); strings.Contains(last, "hook") || strings.Contains(last, "husky") {
			s.visit(dir, place{name: name, why: whyHook, folder: true, anchor: dir, harmless: (*survey).harmlessHook})
		} else if name != "" { // such as scripts, where the rest is ordinary work
			for hook := range strings.FieldsSeq(hookNames) {
				s.visit(dir, place{name: name + "/" + hook, why: whyHook, anchor: dir, harmless: (*survey).harmlessHook})
			}
		}
	}
}

func (s *survey) gitlinks(git string, hashSize int) []string {
	p := &place{name: "index", why: "cordon cannot tell which repositories it leads git into", inGit: true, passage: true, anchor: gitAnchor(git)}
	path := s.follow(git, p)
	if path == "" || !s.writable(path) || !s.stat(path).isFile() {
		return nil
	}
	// The other half of a split index can change by itself, so the first answer only says that there is one.
	const isSplit = ""
	st, key := s.stat(path), fmt.Sprint(path, " ", hashSize)
	names, err := s.memo.get(key, st, func() ([]string, error) {
		names, split, err := gitlinks(path, hashSize)
		if split {
			return []string{isSplit}, nil
		}
		return names, err
	})
	split := slices.Contains(names, isSplit)
	if split {
		names, err = s.memo.get(key+" "+s.sharedIndexes(filepath.Dir(path)), st, func() ([]string, error) {
			names, _, err := gitlinks(path, hashSize)
			return names, err
		})
	}
	switch {
	case err == nil || host.Absent(err):
	case s.phase == closing && (split || s.touched(st)):
		s.hold(path, p, unread(st), nil)
	default:
		s.problem(err)
	}
	return names
}

// sharedIndexes returns a text that changes whenever one of them does.
func (s *survey) sharedIndexes(git string) (stamps string) {
	for _, entry := range s.list(git, maxRepositories) {
		if !strings.HasPrefix(entry.name(), "sharedindex.") {
			continue
		}
		if st := s.stat(git + "/" + entry.name()); st != nil {
			stamps += cmp.Or(st.settledStamp(), rand.Text())
		}
	}
	return stamps
}

func (s *survey) gitFolder(dir string) gitFolder {
	if folder, ok := s.gitFolders[dir]; ok {
		return folder
	}
	folder := gitFolder{settings: settings{}, hashSize: 20}
	s.gitFolders[dir] = folder
	at := func(p place) place {
		if p.inGit, p.anchor = true, gitAnchor(dir); p.anchor == "" {
			p.anchor = dir
		}
		return p
	}
	own := s.config(dir, at(place{name: "config"}))
	if own.last("core.repositoryformatversion") == "1" && own.last("extensions.objectformat") == "sha256" {
		folder.hashSize = 32
	}
	folder.settings.include(own)
	folder.settings.include(s.config(dir, at(place{name: "config.worktree"})))
	named := folder.settings["core.worktree"]
	pointer := at(place{name: "commondir", why: whyRedirect, harmless: ownCommonDir})
	if name := strings.TrimRight(string(s.text(s.follow(dir, &pointer))), "\r\n"); name != "" {
		if path := s.followToFolder(dir, literal(name)); path != "" && path != dir {
			common := s.gitFolder(path)
			folder.settings.include(common.settings)
			folder.hashSize = common.hashSize
		}
	}
	s.gitFolders[dir] = folder
	for _, p := range gitPlaces() {
		s.visit(dir, at(p))
	}
	for _, name := range named {
		if work := s.followToFolder(dir, literal(name)); work != "" {
			s.workTree(work)
			s.repository(work, dir)
		}
	}
	modules := s.followToFolder(dir, "modules")
	s.submodules(modules, 0)
	if worktrees := s.followToFolder(dir, "worktrees"); worktrees != "" {
		s.worktrees(worktrees, own["extensions.worktreeconfig"] != nil, modules != "" || s.stat(filepath.Dir(dir)+"/.gitmodules") != nil)
	}
	return folder
}

func (s settings) include(other settings) {
	for _, key := range [...]string{"core.hookspath", "core.worktree"} { // all that the survey follows
		s[key] = append(s[key], other[key]...)
	}
}

// config visits one of git's configuration files, and those that it includes.
func (s *survey) config(dir string, p place) settings {
	p.why, p.config = whyConfig, true
	path := s.follow(dir, &p)
	text := s.text(path)
	if text == nil || !s.first("config", path+" from "+dir) {
		return settings{}
	}
	all, err := parseSettings(text)
	if err != nil {
		return settings{} // git stops at it too
	}
	from := filepath.Dir(filepath.Join(dir, p.name))
	if filepath.IsAbs(p.name) || strings.HasPrefix(p.name, "~/") {
		from = filepath.Dir(path)
	}
	included := settings{}
	for key, names := range all {
		if section, _, name := splitKey(key); name == "path" && (section == "include" || section == "includeif") {
			for _, name := range names {
				included.include(s.config(from, place{name: name, anchor: s.rootOf(path)}))
			}
		}
	}
	all.include(included)
	return all
}

func (s *survey) listRepositories(dir string) (names []string) {
	entries := s.list(dir, maxRepositories+1)
	if len(entries) > maxRepositories {
		s.problem(fmt.Errorf("%s holds more than %d entries, and only those were checked", dir, maxRepositories))
	}
	for _, entry := range entries {
		if entry.isDir() || entry.isLink() {
			names = append(names, entry.name())
		}
	}
	return names
}

// submodules visits their git folders, whose names may have slashes.
func (s *survey) submodules(dir string, depth int) {
	if dir == "" || depth > maxSubmoduleName || !s.first("modules", dir) {
		return
	}
	for _, name := range s.listRepositories(dir) {
		if path := s.followToFolder(dir, "./"+name); path != "" && (s.stat(path+"/HEAD") != nil || s.stat(path+"/config").isFile()) {
			s.gitFolder(path)
		} else {
			s.submodules(path, depth+1)
		}
	}
}

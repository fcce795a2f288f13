package review

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host"
)

const (
	maxRepositories  = 20_000 // worktrees or submodules of one repository
	maxInnerVisits   = 8      // worktrees within the roots that are visited even if they look unchanged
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
		if dir := s.followToFolder(work, "./"+name); dir != "" {
			s.workTree(dir)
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
			s.visit(dir, place{name: name, why: whyHook, folder: true, anchor: dir})
		} else if name != "" { // such as scripts, where the rest is ordinary work
			for hook := range strings.FieldsSeq(hookNames) {
				s.visit(dir, place{name: name + "/" + hook, why: whyHook, anchor: dir})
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
	st, split := s.stat(path), false
	names, err := s.memo.get(fmt.Sprint(path, " ", hashSize), st, func() (names []string, err error) {
		if names, split, err = gitlinks(path, hashSize); split && err == nil {
			err = errSplitIndex // its other half has a stamp of its own
		}
		return names, err
	})
	switch {
	case err == nil || errors.Is(err, errSplitIndex) || host.Absent(err):
	case s.phase == closing && (split || s.touched(st)):
		s.hold(path, p, unread(st), nil)
	default:
		s.problem(err)
	}
	return names
}

var errSplitIndex = errors.New("the index is split")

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
		if !entry.Type().IsRegular() {
			names = append(names, entry.Name())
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

// worktrees visits the git folders of linked worktrees. There can be hundreds, so
// they are recorded only if they may hold something of the user's, and visited only
// if they have changed.
func (s *survey) worktrees(dir string, ownConfig, submodules bool) {
	if s.phase == opening && !ownConfig && !submodules {
		return
	}
	names := s.listRepositories(dir)
	for _, name := range s.changedWorktrees(dir, names, ownConfig, submodules) {
		git := s.followToFolder(dir, "./"+name)
		if git == "" {
			continue
		}
		if folder := s.gitFolder(git); s.phase != opening {
			s.gitlinks(git, folder.hashSize) // for what they would lead to outside the worktree
			if work := s.worktreeOf(git); s.plainFolder(work) {
				s.workTree(work)
			}
		}
	}
	if s.phase != closing {
		return
	}
	inner, _ := s.memo.get(dir, s.stat(dir), func() (inner []string, _ error) {
		for _, name := range names {
			if work := s.worktreeOf(filepath.Join(dir, name)); s.writable(work) {
				inner = append(inner, work)
			}
		}
		return inner, nil
	})
	for _, work := range inner {
		if (len(inner) <= maxInnerVisits || s.touched(s.stat(work+"/.git"))) && s.plainFolder(work) {
			s.workTree(work)
		}
	}
}

func (s *survey) worktreeOf(git string) string {
	text, _ := readFile(git+"/gitdir", 4096) // without it, the worktree is found only if it has changed
	link := strings.TrimRight(string(text), "\r\n")
	if !filepath.IsAbs(link) {
		link = filepath.Join(git, link)
	}
	if filepath.Base(link) != ".git" {
		return ""
	}
	return filepath.Dir(link)
}

func (s *survey) changedWorktrees(dir string, names []string, ownConfig, submodules bool) []string {
	folder, err := openFolder(dir)
	if err != nil {
		return names
	}
	defer folder.Close()
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		if ownConfig && folder.stat(name+"/config.worktree") != nil || submodules && folder.stat(name+"/modules") != nil {
			return false
		}
		if s.phase == opening {
			return true
		}
		pointer := folder.stat(name + "/commondir")
		return pointer.isFile() && !s.touched(pointer) && !s.touched(folder.stat(name+"/index")) && !s.touched(folder.stat(name))
	})
}

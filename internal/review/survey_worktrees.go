package review

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	maxInnerVisits  = 8  // worktrees within the roots that are visited even if they look unchanged
	worktreesAtOnce = 50 // for one goroutine to stat
)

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
	changed := func(name string) bool {
		if ownConfig && folder.stat(name+"/config.worktree") != nil || submodules && folder.stat(name+"/modules") != nil {
			return true
		}
		if s.phase == opening {
			return false
		}
		pointer := folder.stat(name + "/commondir")
		return !pointer.isFile() || s.touched(pointer) || s.touched(folder.stat(name+"/index")) || s.touched(folder.stat(name))
	}
	names = slices.Clone(names)
	var wg sync.WaitGroup
	for share := range slices.Chunk(names, worktreesAtOnce) {
		wg.Go(func() {
			for i, name := range share {
				if !changed(name) {
					share[i] = ""
				}
			}
		})
	}
	wg.Wait()
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

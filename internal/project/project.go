// Package project works out which project a folder belongs to. It reads git's
// files itself, believing a link between two of them only when both ends agree,
// because an agent may have written either.
package project

import (
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/host"
	"cordon/internal/policy"
)

// Project is a folder that a launch may write. The zero value is "no project".
type Project struct {
	Root   string // the work tree, or the plain folder
	Main   string // whose grants apply: Root, or a linked worktree's main repository
	GitDir string // git's own folder, when it is not Root/.git
}

// Find returns the project around a resolved folder. never reports folders
// that cannot be one.
func Find(dir string, never func(string) bool) Project {
	for root := range policy.Upward(dir) {
		if never(root) {
			break
		}
		info, err := os.Lstat(filepath.Join(root, ".git"))
		if err != nil {
			continue
		}
		if info.Mode().IsRegular() {
			if linked, ok := follow(root); ok && !never(linked.GitDir) {
				return linked
			}
		}
		return Project{Root: root, Main: root}
	}
	if never(dir) {
		return Project{}
	}
	return Project{Root: dir, Main: dir}
}

// follow reads root/.git as a link to a worktree's or a submodule's git folder.
func follow(root string) (Project, bool) {
	target, ok := strings.CutPrefix(read(root, ".git"), "gitdir: ")
	if !ok {
		return Project{}, false
	}
	gitDir := resolve(root, target)
	// The common folder is taken from where gitDir lies, not from what it claims.
	if worktrees := filepath.Dir(gitDir); filepath.Base(worktrees) == "worktrees" {
		common := filepath.Dir(worktrees)
		main := strings.TrimSuffix(common, "/.git")
		linked := pointsAt(gitDir, read(gitDir, "gitdir"), filepath.Join(root, ".git"))
		return Project{Root: root, Main: main, GitDir: common}, linked && read(common, "HEAD") != "" && isDir(filepath.Join(common, "objects"))
	}
	for line := range strings.Lines(read(gitDir, "config")) {
		key, value, _ := strings.Cut(line, "=")
		if strings.TrimSpace(key) == "worktree" && pointsAt(gitDir, strings.Trim(value, " \t\r\n\""), root) {
			return Project{Root: root, Main: root, GitDir: gitDir}, true
		}
	}
	return Project{}, false
}

func pointsAt(from, link, want string) bool { return link != "" && resolve(from, link) == want }

func resolve(from, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(from, path)
	}
	resolved, _ := filepath.EvalSymlinks(path)
	return resolved
}

// read returns "" for what cannot be read, which no link matches.
func read(dir, name string) string {
	if dir == "" {
		return ""
	}
	data, _ := host.ReadIn(dir, name, 1<<20)
	return strings.TrimSpace(string(data))
}

func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

package review

import (
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/policy"
)

// git lists the repositories that it enters, and everything else matters only once
// the user goes there. So finding the rest is worth a bounded look, and no more.
const (
	maxGlance   = 256    // entries of a root that has not changed
	maxExplored = 20_000 // entries of folders that have
)

// startingFolders returns the roots, the way down to where the launch starts, and
// the repositories that lie directly in a root.
func (s *survey) startingFolders(start string) []string {
	folders := slices.Clone(s.roots)
	for dir := range policy.Upward(start) {
		if !s.writable(dir) || slices.Contains(s.roots, dir) {
			break
		}
		folders = append(folders, dir)
	}
	for _, root := range s.roots {
		if !s.stat(root).isDir() || s.looksBare(root) {
			continue
		}
		for _, entry := range s.list(root, maxGlance) {
			dir := filepath.Join(root, entry.name())
			if entry.isDir() && !bulky(entry.name()) && (strings.HasSuffix(dir, ".git") || s.stat(dir+"/.git") != nil) && !slices.Contains(folders, dir) {
				folders = append(folders, dir)
			}
		}
	}
	return folders
}

// explore visits the folders in which the launch has made, removed or renamed
// something, going down only through those.
func (s *survey) explore() {
	queue, budget := slices.Clone(s.folders), maxExplored
	for ; len(queue) > 0 && budget > 0; queue = queue[1:] {
		dir, limit := queue[0], budget
		if !s.plainFolder(dir) || s.looksBare(dir) || !s.first("explored", dir) {
			continue
		}
		if !s.touched(s.stat(dir)) {
			if limit = maxGlance; !slices.Contains(s.roots, dir) {
				continue
			}
		}
		for _, entry := range s.list(dir, limit) {
			budget--
			path := filepath.Join(dir, entry.name())
			if entry.isDir() && !bulky(entry.name()) && !strings.HasSuffix(path, asideSuffix) && s.stat(path).isDir() && s.touched(s.stat(path)) {
				s.workTree(path)
				queue, budget = append(queue, path), budget-len(s.places)/2
			}
			if budget <= 0 {
				break
			}
		}
	}
}

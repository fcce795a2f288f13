package snapshot

import (
	"crypto/sha256"
	"iter"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"time"

	"cordon/internal/gitrepo"
	"cordon/internal/host"
	"cordon/internal/policy"
)

const (
	maxIndex      = 96 << 20
	maxAllIndexes = 4 * maxIndex
	maxIgnoreFile = 1 << 20
)

// Rules say what a snapshot leaves out, beside what the project's ignore files do.
type Rules struct {
	Ignores string   // the user's patterns for all repositories
	Hidden  []string // absolute paths that are neither saved nor touched
}

// UserIgnores reads the user's global ignore file.
func UserIgnores(dirs host.Dirs) string {
	var config gitrepo.Config
	for _, path := range []string{filepath.Join(dirs.UserConfig(), "git/config"), filepath.Join(dirs.Home, ".gitconfig")} {
		data, _ := host.ReadFile(path, maxIgnoreFile) // with fewer rules, more is saved
		config.Parse(string(data), nil)
	}
	path := filepath.Join(dirs.UserConfig(), "git/ignore")
	if named := config.Get("core.excludesfile"); named != "" {
		path = policy.Base{Home: dirs.Home, Dir: dirs.Home}.Abs(named)
	}
	data, _ := host.ReadFile(path, maxIgnoreFile)
	return string(data)
}

// workTree is what git would make of a folder.
type workTree struct {
	top       string    // the path of the repository around it, or of the project
	dir       string    // from there, with a final slash
	index     []tracked // all below the folder, by path
	ignores   gitrepo.Ignores
	inIgnored bool // entered only for the tracked files in it
	undone    bool // an undo made this folder, so all in it can go again
}

type tracked struct {
	path string
	gitrepo.Seen
}

func (s *scan) enterWork(p place, hasGit, hasIgnores bool) workTree {
	t := p.tree
	t.undone = t.undone || p.guide != nil && !p.guide.exists()
	if hasGit || p.path == workArea {
		dir := s.disk.abs(p.path)
		common, repo := dir+"/.git", gitrepo.Open(s.git, dir+"/.git", dir)
		if p.path == workArea && s.disk.GitDir != "" {
			common = s.disk.GitDir
		} else if repo != nil {
			common = repo.Common
		}
		t = workTree{top: p.path, undone: t.undone, index: s.readIndex(repo)}
		t.ignores = t.ignores.With("", s.rules.Ignores).With("", s.ignoreFile(s.disk.pathOf(common+"/info/exclude")))
	} else {
		t.index, t.dir = t.below(p.path[len(t.top)+1+len(t.dir):]), p.path[len(t.top)+1:]+"/"
	}
	if hasIgnores {
		t.ignores = t.ignores.With(strings.TrimSuffix(t.dir, "/"), s.ignoreFile(p.path+"/.gitignore"))
	}
	return t
}

func (s *scan) ignoreFile(path string) string {
	if s.guide != nil {
		return s.data.text(s.guide.find(path), maxIgnoreFile)
	}
	return s.git.text(path, maxIgnoreFile)
}

// search finds a name of this folder in the index.
func (t *workTree) search(name string) (int, bool) {
	return sort.Find(len(t.index), func(i int) int { return strings.Compare(name, t.index[i].path[len(t.dir):]) })
}

// below returns what is tracked in a subfolder.
func (t *workTree) below(name string) []tracked {
	from, _ := t.search(name + "/")
	to, _ := t.search(name + "0") // the next character
	return t.index[from:to]
}

// readIndex returns the tracked files by path.
func (s *scan) readIndex(repo *gitrepo.Repo) (entries []tracked) {
	if repo == nil {
		return nil
	}
	parts := append(s.sharedIndexes(s.disk.pathOf(repo.Git)), "index")
	for _, part := range parts {
		for path, staged := range s.index(repo, part) {
			entries = push(entries, tracked{path, staged.Seen})
		}
	}
	// Only a split or a forged index is not in order yet.
	slices.SortFunc(entries, func(a, b tracked) int { return strings.Compare(a.path, b.path) })
	return entries
}

// index has no entries once planted repositories have taken too much reading.
func (s *scan) index(repo *gitrepo.Repo, name string) iter.Seq2[string, gitrepo.Staged] {
	limit := min(maxIndex, maxAllIndexes-s.indexBytes.Load())
	if st, ok := s.git.regular(s.git.pathOf(repo.Git + "/" + name)); ok && st.Size <= limit {
		s.indexBytes.Add(st.Size)
	}
	return repo.Index(name, limit)
}

// sharedIndexes names the files that hold most of a split index.
func (s *scan) sharedIndexes(gitDir string) []string {
	s.git.close() // a folder can be listed only once
	names, _, _ := s.git.list(gitDir, 1000)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "sharedindex.") })
}

// staged digests what an index says, so that one which git has only refreshed
// is not taken for a change. It is "" when that cannot be told.
func (s *scan) staged(gitDir string) string {
	repo := gitrepo.Open(s.git, s.disk.abs(gitDir), s.disk.Root)
	if repo == nil || len(s.sharedIndexes(gitDir)) > 0 {
		return ""
	}
	digest := sha256.New()
	var line []byte
	for path, staged := range s.index(repo, "index") {
		line = staged.AppendContent(append(append(line[:0], path...), 0))
		digest.Write(line)
	}
	if line == nil {
		return ""
	}
	return string(digest.Sum(nil))
}

// classify tells ignored entries from the others, and committed files from uncommitted ones.
func (t *workTree) classify(n, guide *node) rank {
	i, isTracked := t.search(n.name)
	if isTracked && t.index[i].Matches(n.size, time.Unix(0, n.modified)) {
		return committed
	}
	known := guide != nil && guide.gap == saved
	if isTracked || t.undone || known && guide.role != ignored || !t.inIgnored && !t.ignores.Match(t.dir+n.name, n.kind == folder) {
		return uncommitted
	}
	n.role = ignored
	leadsToTracked := n.kind == folder && len(t.below(n.name)) > 0
	if !known && !leadsToTracked && (n.kind == folder || t.inIgnored || n.size > maxIgnoredFile) {
		n.gap = leftOut
	}
	return ignoredLast
}

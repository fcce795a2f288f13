package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	maxEntries     = 1_000_000
	maxDepth       = 100
	maxIgnoredFile = 1 << 20

	keptPrefix = "cordon-kept-"  // what undo could not save, and found in its way
	tempPrefix = ".cordon-undo-" // a file that undo is writing
)

// scan lists a project. It reads no content but git's index and ignore rules.
type scan struct {
	*crew
	ctx   context.Context
	disk  *disk
	git   *disk // for reading beside the walk
	data  *reader
	rules Rules
	// guide is the snapshot that is about to be put back, if any. Then its ignore
	// files apply in place of today's, and all that it holds is looked for.
	guide *node

	files      []found
	strays     []string // left by an undo that was cut short
	handedOver []*branch
}

func newScan(ctx context.Context, p Project, data *reader, rules Rules, guide *node, c *crew) *scan {
	return &scan{crew: c, ctx: ctx, disk: &disk{Project: p}, git: &disk{Project: p}, data: data, rules: rules, guide: guide}
}

func (s *scan) close() {
	s.disk.close()
	s.git.close()
}

// found is a file whose content is yet to be dealt with.
type found struct {
	*node
	dir  string
	rank rank
	like *node // what it was earlier, if it may still be the same
}

// place is a folder, as the walk knows it.
type place struct {
	path    string
	depth   int
	guide   *node
	earlier []*node // the same folder in older snapshots
	tree    workTree
}

func (s *scan) project(earlier []*node) (*node, error) {
	top, err := s.areas(earlier)
	return top, cmp.Or(err, s.gather())
}

func (s *scan) areas(earlier []*node) (*node, error) {
	top := &node{kind: folder}
	areas := []*node{{name: workArea}}
	if s.disk.GitDir != "" {
		areas = []*node{{name: gitArea, role: gitFolder}, areas[0]}
	}
	for _, area := range areas {
		var st unix.Stat_t
		fd, err := s.disk.at(area.name)
		if err == nil {
			err = unix.Fstat(fd, &st)
		}
		if area.name == gitArea && errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", s.disk.abs(area.name), err)
		}
		area.describe(&st)
		if err := s.folder(area, place{guide: s.guide, earlier: earlier}.enter(area.name)); err != nil {
			return nil, err
		}
		top.children = append(top.children, area)
	}
	return top, nil
}

func (p place) enter(name string) place {
	inner := place{path: join(p.path, name), depth: p.depth + 1, guide: p.guide.child(name), tree: p.tree}
	for _, old := range p.earlier {
		if c := old.child(name); c != nil {
			inner.earlier = append(inner.earlier, c)
		}
	}
	return inner
}

func (s *scan) folder(dir *node, p place) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	guided := len(p.guide.entries())
	names, more, err := s.disk.list(p.path, int(max(s.room.Load(), 0))+guided)
	if err != nil {
		return dir.failed(err)
	}
	if dir.partial = more || p.depth >= maxDepth && len(names) > 0; dir.partial {
		names = nil
	}
	s.room.Add(-int64(max(len(names)-guided, 0)))
	if dir.partial {
		for _, c := range p.guide.entries() {
			names = append(names, c.name)
		}
	}
	slices.Sort(names)
	listed := func(name string) bool { _, ok := slices.BinarySearch(names, name); return ok }
	has := func(name string) bool { return listed(name) || p.guide.child(name).exists() }
	hasFile := func(name string) bool { // a submodule can be named x/config
		_, ok := s.git.regular(join(p.path, name))
		return ok || p.guide.child(name).holds(file)
	}
	if dir.role == gitNest && dir.name != "modules" && dir.name != "worktrees" && (has("HEAD") || hasFile("config")) {
		dir.role = gitFolder
	}
	if !dir.role.ofGit() {
		p.tree = s.enterWork(p, has(".git"), has(".gitignore"))
	}
	nodes := make([]node, len(names))
	dir.children = make([]*node, 0, len(names))
	for i, name := range names {
		n := &nodes[i]
		n.name = name
		if there, err := s.entry(n, dir, &p); err != nil {
			return err
		} else if there {
			dir.children = append(dir.children, n)
		}
	}
	// By the listing alone: where case does not count, a lookup would find another file.
	for _, c := range p.guide.entries() {
		if c.exists() && c.gap == saved && !listed(c.name) {
			dir.children = append(dir.children, &node{name: c.name})
		}
	}
	slices.SortFunc(dir.children, func(a, b *node) int { return strings.Compare(a.name, b.name) })
	// History comes last, so that it has whatever the refs named when they were seen.
	for _, last := range []bool{false, true} {
		for _, c := range dir.children {
			if c.holds(folder) && (c.role == history) == last {
				inner := p.enter(c.name)
				inner.tree.inIgnored = c.role == ignored
				if s.handOver(c, inner) {
					continue
				}
				if err := s.folder(c, inner); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// entry fills in one node, without going into a folder.
func (s *scan) entry(n, dir *node, p *place) (there bool, err error) {
	fd, err := s.disk.at(p.path)
	if err != nil {
		return false, err
	}
	guide := p.guide.child(n.name)
	var st unix.Stat_t
	if err := lstat(fd, n.name, &st); gone(err) {
		return guide.exists(), nil
	} else if err != nil {
		n.kind = special
		return true, n.failed(err)
	}
	n.describe(&st)
	if n.kind != folder && strings.HasPrefix(n.name, tempPrefix) && len(n.name) == len(tempPrefix)+randomSize {
		s.strays = append(s.strays, join(p.path, n.name))
		return false, nil
	}
	rank := s.classify(n, dir, guide, p)
	switch {
	case n.gap != saved:
	case n.kind == special:
		n.gap = notRegular
	case n.kind == link:
		target := make([]byte, unix.PathMax)
		size, err := unix.Readlinkat(fd, n.name, target)
		if err != nil {
			return true, n.failed(err)
		}
		n.text = string(target[:size])
	case n.kind == file:
		s.files = push(s.files, found{n, p.path, rank, s.recall(n, p.earlier)})
	}
	return true, nil
}

// classify gives a node its role, and says if it is left out.
func (s *scan) classify(n, dir, guide *node, p *place) rank {
	rank := gitFirst
	n.role = roleIn(dir.role, n.name, n.kind)
	switch {
	case n.name == ".git" && n.kind != folder && p.path == workArea:
		n.role = setting
	case n.role == history:
		rank = thenHistory
	case n.role == gitNest && guide.holds(folder):
		n.role = guide.role
	case n.role == work:
		rank = p.tree.classify(n, guide)
	}
	hidden := slices.ContainsFunc(s.rules.Hidden, func(abs string) bool {
		return strings.HasSuffix(abs, n.name) && s.disk.pathOf(abs) == join(p.path, n.name)
	})
	if guide != nil && guide.gap != saved {
		n.gap = guide.gap // undo will not touch it
	} else if hidden || passing(n.role, n.name, n.kind) || strings.HasPrefix(n.name, keptPrefix) {
		n.gap = leftOut
	}
	return rank
}

// recall takes the content of an unchanged file from an older snapshot. Failing
// that, it returns an older file of the same size.
func (s *scan) recall(n *node, earlier []*node) (like *node) {
	for _, dir := range earlier {
		old := dir.child(n.name)
		if !old.holds(file) || old.size != n.size || !s.data.usable(old) {
			continue
		}
		// git touches a pack whenever it is asked to write an object that is in there.
		// With the old stamp kept, an undo still reads the pack to see that it is whole.
		touched := s.guide == nil && n.role == history && old.inode == n.inode && strings.HasSuffix(n.name, ".pack")
		if old.stamp == n.stamp && !old.fresh || touched {
			n.blob, n.text, n.stamp, n.fresh = old.blob, old.text, old.stamp, old.fresh
			return nil
		}
		if like == nil {
			like = old
		}
	}
	return like
}

// failed notes that a node could not be read, unless that must end the scan.
func (n *node) failed(err error) error {
	switch {
	case exhausted(err):
		return err
	case gone(err):
		n.kind = absent
	default:
		n.gap = unreadable
	}
	return nil
}

// push is append for a list that gets long, which append would copy many times over.
func push[T any](list []T, item T) []T {
	if len(list) == cap(list) {
		list = slices.Grow(list, 3*len(list))
	}
	return append(list, item)
}

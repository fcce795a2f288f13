package snapshot

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
)

// session is the use of a store under its lock.
type session struct {
	*Store
	ctx     context.Context
	rules   Rules
	limit   Size
	records []*record // newest first
	trees   map[*record]*node
	data    *reader
	out     *writer
	unlock  func()
}

func (s *Store) begin(ctx context.Context, rules Rules) (_ *session, err error) {
	x := &session{Store: s, ctx: ctx, rules: rules, trees: map[*record]*node{}, data: &reader{dir: s.dataDir()}}
	x.out = &writer{dir: s.dataDir(), known: map[[sha256.Size]byte]blob{}}
	if x.unlock, err = host.Lock(s.shared); err != nil {
		return nil, err
	}
	var problems [3]error
	x.limit, problems[0] = s.Limit()
	x.records, problems[1] = recordsIn(s.own)
	x.data.sizes, problems[2] = segmentsIn(s.dataDir())
	if err := errors.Join(problems[:]...); err != nil {
		x.end()
		return nil, err
	}
	return x, nil
}

func (x *session) end() {
	x.out.discard()
	x.data.close()
	x.unlock()
}

func (x *session) tree(r *record) (top *node, err error) {
	if top = x.trees[r]; top == nil {
		top, err = x.data.tree(r)
		x.trees[r] = top
	}
	return top, err
}

func (x *session) numbered(number int) *record {
	if i := slices.IndexFunc(x.records, func(r *record) bool { return r.Number == number }); i >= 0 {
		return x.records[i]
	}
	return nil
}

// earlier returns the trees that most likely hold what the project does now.
func (x *session) earlier(p Project) (trees []*node) {
	var likely []*record
	if len(x.records) > 0 {
		if likely = x.records[:1:1]; likely[0].Undo != nil {
			likely = append(likely, x.numbered(likely[0].Undo.To))
		}
	} else {
		for _, dir := range foldersIn(x.shared) { // other worktrees
			records, _ := recordsIn(dir) // they only save work
			likely = append(likely, records[:min(len(records), 1)]...)
		}
		slices.SortFunc(likely, func(a, b *record) int { return b.Time.Compare(a.Time) })
		likely = likely[:min(len(likely), 1)]
	}
	for _, r := range likely {
		if r == nil {
			continue
		}
		if top, err := x.tree(r); err == nil && r.Project == p {
			trees = append(trees, top)
		} else if err == nil {
			trees = append(trees, transplant(top, r.Project, p))
		}
	}
	return trees
}

// transplant gives another worktree's tree the shape of this one's.
func transplant(top *node, from, to Project) *node {
	renamed := func(n *node, name string) *node { return &node{name: name, kind: folder, children: n.entries()} }
	if to.GitDir == "" {
		return &node{children: []*node{{name: workArea, children: []*node{renamed(top.child(gitArea), ".git")}}}}
	}
	return &node{children: []*node{renamed(top.find(from.pathOf(to.GitDir)), gitArea), renamed(top.child(workArea), workArea)}}
}

// survey lists a project and reads what is new in it, into the store if keep is set.
func (x *session) survey(p Project, guide *node, earlier []*node, keep bool) (top *node, strays []string, err error) {
	for tries := 3; ; tries-- {
		c := capture{scan: newScan(x.ctx, p, x.data, x.rules, guide, newCrew(maxEntries))}
		if keep {
			c.out = x.out
		}
		if top, err = c.project(earlier); err == nil {
			err = x.read(&c, earlier)
		}
		c.close()
		if err != nil || !c.moved || !keep || tries == 1 {
			return top, c.strays, err
		}
		if err := x.written(); err != nil {
			return nil, nil, err
		}
		earlier = append(earlier, top)
	}
}

func (x *session) read(c *capture, earlier []*node) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(x.shared, &disk); err != nil {
		return fmt.Errorf("%s: %w", x.shared, err)
	}
	limit := x.limit
	if limit == 0 { // which stops a launch's snapshots, but not an undo's
		limit = DefaultLimit
	}
	if adding := c.choose(limit, Size(disk.Bavail*uint64(disk.Bsize)/2)); adding > smallFile && c.out != nil {
		for _, top := range earlier { // for what has only been moved
			for n := range top.all() {
				if n.holds(file) && n.size > 0 && x.data.usable(n) {
					c.out.known[n.sum] = n.blob
				}
			}
		}
	}
	return c.all()
}

// written makes the new segments readable.
func (x *session) written() (err error) {
	if err = x.out.finish(); err == nil {
		x.data.sizes, err = segmentsIn(x.dataDir())
	}
	return err
}

// commit stores a tree and then its record, which is what makes it a snapshot.
func (x *session) commit(r *record, top *node) error {
	if err := x.out.seal(); err != nil { // a tree starts a segment
		return err
	}
	segments := map[segment]bool{}
	for n := range top.all() {
		if n.holds(file) {
			r.Files, r.Bytes, segments[n.segment] = r.Files+1, r.Bytes+Size(n.size), true
		}
	}
	const usualNode = 128
	data := top.encode(make([]byte, 0, r.Files*usualNode))
	sum := sha256.Sum256(data)
	delete(x.out.known, sum)
	b, err := x.out.add(data, sum)
	if err != nil {
		return err
	}
	r.Tree.Sum, r.Tree.Segment, r.Tree.Size = sum[:], b.segment, int64(len(data))
	segments[b.segment] = true
	delete(segments, 0)
	r.Git = top.find(workArea + "/.git").exists()
	r.Segments, r.Omitted = slices.Sorted(maps.Keys(segments)), omittedIn(top, r.Project)
	if err := x.written(); err != nil {
		return err
	}
	x.out.made = nil
	return x.write(r)
}

func (x *session) next(p Project, before string) *record {
	r := &record{Snapshot: Snapshot{Number: 1, Time: time.Now(), Before: before, Project: p}}
	if len(x.records) > 0 {
		r.Number = x.records[0].Number + 1
	}
	return r
}

// ErrOff means that the user has set the limit to 0.
var ErrOff = errors.New("snapshots of this project are turned off")

// Save takes a snapshot before a command. If the project is as in the newest
// one, that stands for both, so launches that change nothing push none out.
// news is set when the snapshot omits something else than the one before did.
func (s *Store) Save(ctx context.Context, p Project, rules Rules, before string) (taken Snapshot, news bool, err error) {
	x, err := s.begin(ctx, rules)
	if err != nil {
		return taken, false, err
	}
	defer x.end()
	if x.limit == 0 {
		return taken, false, ErrOff
	}
	earlier := x.earlier(p)
	x.shunSparse(earlier)
	top, _, err := x.survey(p, nil, earlier, true)
	if err != nil {
		return taken, false, err
	}
	r, last := x.next(p, before), new(record)
	if len(x.records) > 0 {
		last = x.records[0]
	}
	old := x.trees[last]
	follows := old != nil && last.Undo == nil && last.Project == p
	if follows && identical(old, top) {
		last.Time, last.Before = r.Time, before
		r, err = last, x.write(last)
	} else {
		if follows && !compare(p, old, top).matters() {
			r.Number = last.Number
		}
		err = x.commit(r, top)
	}
	if err != nil {
		return taken, false, err
	}
	return r.Snapshot, r.Omitted.Count > 0 && r.Omitted.Count != last.Omitted.Count, x.prune(r.Time)
}

// shunSparse has files copied anew out of segments that are mostly out of use, so that those can go.
func (x *session) shunSparse(earlier []*node) {
	live := map[segment]int64{}
	for _, top := range earlier {
		for n := range top.all() {
			live[n.segment] += n.size
		}
	}
	maps.DeleteFunc(x.data.sizes, func(id segment, size int64) bool { return size > smallFile && live[id] < size/2 })
}

func identical(a, b *node) bool {
	return a.name == b.name && a.kind == b.kind && a.role == b.role && a.gap == b.gap && a.fresh == b.fresh && a.partial == b.partial &&
		a.mode == b.mode && a.uid == b.uid && a.gid == b.gid && a.text == b.text && a.blob == b.blob &&
		(a.stamp == b.stamp || a.gap == leftOut) && slices.EqualFunc(a.children, b.children, identical)
}

package snapshot

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

// phase orders the steps of an undo.
type phase uint8

const (
	setMode phase = iota
	remove
	create
	// holdBranch writes another worktree's branch as a loose ref, before packed-refs goes back.
	holdBranch
	packedRefs
	// heads come last. Until a git folder has one it counts as destroyed, so
	// an undo that was cut short is taken up where it ended.
	heads
)

// step changes one entry. have is what it removes or replaces.
type step struct {
	phase      phase
	path       string
	want, have *node
}

// remark is something that stays different from the snapshot.
type remark struct {
	action Action
	path   string
	why    string
}

// plan is the way from one tree to another. Making it touches nothing.
type plan struct {
	Project
	want, have *node
	foreign    map[string]bool // what belongs to other worktrees
	owners     bool            // only root can put them back
	steps      []step
	remarks    []remark
}

func newPlan(p Project, want, have *node) *plan {
	return &plan{Project: p, want: want, have: have, foreign: map[string]bool{}, owners: os.Geteuid() == 0}
}

func compare(p Project, want, have *node) *plan { return newPlan(p, want, have).make() }

func (p *plan) make() *plan {
	p.entries("", p.want, p.have)
	slices.SortStableFunc(p.steps, func(a, b step) int { return cmp.Compare(a.phase, b.phase) })
	return p
}

func (p *plan) entries(dir string, want, have *node) {
	for w, h := range pairs(want, have) {
		if w.exists() && w.kind != folder && p.same(w, h) {
			continue
		}
		switch path := join(dir, cmp.Or(w, h).name); {
		case p.foreign[path]:
		case w.exists():
			p.entry(path, w, h)
		case h.exists() && !want.partial:
			p.remove(path, h, false)
		}
	}
}

func (p *plan) same(want, have *node) bool {
	return want.gap == saved && have.holds(want.kind) && p.sameMode(want, have) &&
		(want.kind == link && want.text == have.text || want.kind == file && want.size == have.size && want.sum == have.sum)
}

func (p *plan) sameMode(want, have *node) bool {
	return want.mode == have.mode && (!p.owners || want.uid == have.uid && want.gid == have.gid)
}

func (p *plan) entry(path string, want, have *node) {
	switch {
	case want.gap != saved:
		changed := !have.exists() || want.gap != leftOut && (want.size != have.size || want.modified != have.modified)
		if changed && (want.why() != "" || want.role == ignored) {
			p.remarks = append(p.remarks, remark{NotSaved, path, cmp.Or(want.why(), "ignored")})
		}
	case want.kind == folder && have.holds(folder):
		if !p.sameMode(want, have) {
			p.steps = append(p.steps, step{setMode, path, want, have})
		}
		if have.partial && !want.partial {
			p.remarks = append(p.remarks, remark{Left, path, have.why()})
		}
		p.entries(path, want, have)
	case !have.exists():
		p.create(path, want, nil)
	case want.role == setting || have.gap == leftOut:
	case have.gap != saved:
		p.remarks = append(p.remarks, remark{Renamed, path, have.whyNotSaved()})
		p.create(path, want, have)
	case want.kind != folder && have.kind != folder:
		p.create(path, want, have)
	default:
		if have.kind != folder {
			p.steps = append(p.steps, step{remove, path, nil, have})
		} else if !p.remove(path, have, false) {
			p.remarks = append(p.remarks, remark{Renamed, path, "a folder with files that undo does not remove"})
		}
		p.create(path, want, nil)
	}
}

func (n *node) whyNotSaved() string { return cmp.Or(n.why(), "not a regular file") }

func (p *plan) create(path string, want, have *node) {
	s := step{create, path, want, have}
	if want.role == gitState && want.kind == file && want.name == "packed-refs" {
		s.phase = packedRefs
	} else if want.role == gitState && want.kind == file && want.name == "HEAD" && !strings.HasSuffix(path, "/logs/HEAD") {
		s.phase = heads
	}
	p.steps = append(p.steps, s)
	p.entries(path, want, nil)
}

// remove reports whether nothing will be left. whole is set in a git folder that is new.
func (p *plan) remove(path string, have *node, whole bool) bool {
	switch {
	case !have.exists():
		return true
	case p.foreign[path] || have.gap == leftOut || have.role == ignored && have.kind != folder:
		return false
	case (have.role == history || have.role == setting) && !whole:
		return false
	case have.gap != saved || have.partial:
		p.remarks = append(p.remarks, remark{Left, path, have.whyNotSaved()})
		return false
	}
	empty := true
	for _, c := range have.children {
		empty = p.remove(join(path, c.name), c, whole || have.role == gitFolder) && empty
	}
	if empty {
		p.steps = append(p.steps, step{remove, path, nil, have})
	}
	return empty
}

func (s step) node() *node { return cmp.Or(s.want, s.have) }

// incidental reports a change that `git status` or `git fetch` makes, and no user means to undo.
func (s step) incidental() bool {
	n := s.node()
	if n.role != gitState {
		return false
	}
	refreshed := s.want.holds(file) && s.have.holds(file) && s.want.text != "" && s.want.text == s.have.text
	fetched := s.have != nil && strings.Contains(s.path+"/", "/refs/remotes/")
	return refreshed || fetched || n.name == "FETCH_HEAD" || s.phase == holdBranch || s.phase == remove && n.kind == folder
}

func (p *plan) matters() bool {
	return slices.ContainsFunc(p.steps, func(s step) bool { return !s.incidental() })
}

package snapshot

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Action is what undo does to a path.
type Action string

const (
	Restore  Action = "restore"  // changed since the snapshot
	Recreate Action = "recreate" // deleted since
	Remove   Action = "remove"   // new since

	NotSaved Action = "not saved" // changed or deleted, but the snapshot does not hold it
	Left     Action = "leave"     // new, and cannot be saved
	Renamed  Action = "rename"    // in the way, and cannot be saved
)

// Change is one line of what an undo does.
type Change struct {
	Action Action `json:"action"`
	Path   string `json:"path"`             // a folder's ends in a slash
	Detail string `json:"detail,omitempty"` // a part of a git folder, a reason, or a new name
}

// RefChange is a branch, a tag, the stash or HEAD that an undo moves.
type RefChange struct {
	GitDir string `json:"git_dir"`
	Name   string `json:"name"`
	From   string `json:"from"` // "" for none
	To     string `json:"to"`
}

func (s step) action() Action {
	switch {
	case s.want == nil:
		return Remove
	case s.have == nil:
		return Recreate
	}
	return Restore
}

// describe lists each file of the work tree, and sums up each git folder.
func (p *plan) describe(then, now view) (changes []Change, refs []RefChange) {
	changes, refs = []Change{}, []RefChange{}
	parts := map[string]map[string]bool{}
	for _, s := range p.steps {
		n := s.node()
		dir := p.gitFolderOf(s)
		switch {
		case s.phase == holdBranch:
		case dir == "" || dir == s.path:
			change := Change{Action: s.action(), Path: p.shown(s.path)}
			if n.kind == folder {
				change.Path += "/"
			}
			if s.phase == setMode || s.want.holds(file) && s.have.holds(file) && s.want.sum == s.have.sum {
				change.Detail = "mode"
			}
			changes = append(changes, change)
		default:
			if parts[dir] == nil {
				parts[dir] = map[string]bool{}
			}
			parts[dir][partOf(s, s.path[len(dir)+1:])] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(parts)) {
		if p.want.find(dir).exists() && p.have.find(dir).exists() {
			changes = append(changes, Change{Restore, p.shown(dir) + "/", strings.Join(slices.Sorted(maps.Keys(parts[dir])), ", ")})
		}
		if parts[dir]["refs"] {
			refs = append(refs, p.movedRefs(dir, then.refs(dir), now.refs(dir))...)
		}
	}
	for _, r := range p.remarks {
		changes = append(changes, Change{r.action, p.shown(r.path), r.why})
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return changes, refs
}

func (p *plan) gitFolderOf(s step) string {
	for dir := s.path; dir != "" && s.node().role.ofGit(); dir, _ = split(dir) {
		for _, n := range []*node{p.want.find(dir), p.have.find(dir)} {
			if n != nil && n.role == gitFolder {
				return dir
			}
		}
	}
	return ""
}

func partOf(s step, path string) string {
	first, _, _ := strings.Cut(path, "/")
	switch {
	case s.node().role == history:
		return "history"
	case s.node().role == setting || first == "index":
		return first
	case slices.Contains([]string{"HEAD", "refs", "packed-refs", "reftable", "logs"}, first):
		return "refs"
	}
	return "other state"
}

func (p *plan) movedRefs(dir string, then, now map[string]string) (moved []RefChange) {
	names := maps.Clone(then)
	maps.Copy(names, now)
	for name := range names {
		if then[name] != now[name] && !p.foreign[dir+"/"+name] {
			moved = append(moved, RefChange{p.shown(dir), name, now[name], then[name]})
		}
	}
	slices.SortFunc(moved, func(a, b RefChange) int { return cmp.Compare(a.Name, b.Name) })
	return moved
}

// Listed returns the changes of one action. If brief, a folder that comes or
// goes as a whole stands for all in it.
func (r Report) Listed(action Action, brief bool) (listed []Change) {
	var whole string
	inside := 0
	for _, c := range r.Changes {
		switch {
		case c.Action != action:
		case whole != "" && strings.HasPrefix(c.Path, whole):
			if !strings.HasSuffix(c.Path, "/") {
				inside++
				listed[len(listed)-1].Detail = files(inside)
			}
		default:
			listed, whole, inside = append(listed, c), "", 0
			if brief && (action == Remove || action == Recreate) && strings.HasSuffix(c.Path, "/") {
				whole = c.Path
			}
		}
	}
	return listed
}

func files(count int) string {
	if count == 1 {
		return "1 file"
	}
	return strconv.Itoa(count) + " files"
}

package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cordon/internal/voice"
)

// Report is what an undo would do, or did.
type Report struct {
	To      Snapshot    `json:"to"`
	Changes []Change    `json:"changes"`
	Refs    []RefChange `json:"refs"`
	// Needed is false when the project is already as far back as it can be put.
	Needed bool `json:"needed"`
	// Saved is the snapshot that takes the undo back, once it is done.
	Saved int `json:"saved,omitempty"`
}

var (
	// ErrNone means that the project has no snapshot.
	ErrNone = voice.Advise(errors.New("there is no snapshot of this project"),
		"one is taken before the first tool call of each launch, and by: cordon run --snapshot -- true")
	errChanged = voice.Advise(errors.New("the project changed while you were being asked, so nothing was put back"), "run cordon undo again")
)

// Preview says what putting a snapshot back would do. Number 0 chooses the one
// that an interrupted undo was putting back, or else the newest that differs from the project.
func (s *Store) Preview(rules Rules, number int) (Report, error) {
	if !s.Exists() {
		return Report{}, ErrNone
	}
	x, err := s.begin(context.Background(), rules)
	if err != nil {
		return Report{}, err
	}
	defer x.end()
	if number != 0 || len(x.records) == 0 {
		report, _, err := x.preview(number)
		return report, err
	}
	var newest Report
	for _, r := range x.records {
		if r.unfinished() && x.numbered(r.Undo.To) != nil {
			report, _, err := x.preview(r.Undo.To)
			return report, err
		} else if r.Undo != nil && r.Undo.Resumed {
			continue
		}
		report, p, err := x.preview(r.Number)
		if err != nil || p.matters() {
			return report, err
		}
		if report.Needed = false; slices.ContainsFunc(p.remarks, func(r remark) bool { return r.action == NotSaved }) {
			return report, nil // going further back would not bring that back either
		}
		if newest.To.Number == 0 {
			newest = report
		}
		delete(x.trees, r)
	}
	return newest, nil
}

func (x *session) preview(number int) (Report, *plan, error) {
	target, err := x.target(number)
	if err != nil {
		return Report{}, nil, err
	}
	p, _, err := x.plan(target, x.earlier(target.Project), false)
	if err != nil {
		return Report{}, nil, err
	}
	return x.report(target, p), p, nil
}

func (x *session) target(number int) (*record, error) {
	if len(x.records) == 0 {
		return nil, ErrNone
	}
	if r := x.numbered(number); r != nil {
		return r, nil
	}
	return nil, voice.Advise(fmt.Errorf("there is no snapshot %d of this project", number), "choose one from: cordon undo --list")
}

// views reads a plan's two sides: the store, and the project as it is.
func (x *session) views(p *plan) (then, now view, done func()) {
	d := &disk{Project: p.Project}
	then = view{p.want, func(path string, limit int64) string { return x.data.text(p.want.find(path), limit) }}
	now = view{p.have, func(path string, limit int64) string {
		if !p.have.find(path).holds(file) {
			return ""
		}
		return d.text(path, limit)
	}}
	return then, now, d.close
}

func (x *session) plan(target *record, earlier []*node, keep bool) (_ *plan, strays []string, err error) {
	want, err := x.tree(target)
	if err != nil {
		return nil, nil, err
	}
	have, strays, err := x.survey(target.Project, want, append([]*node{want}, earlier...), keep)
	if err != nil {
		return nil, nil, err
	}
	p := newPlan(target.Project, want, have)
	then, now, done := x.views(p)
	defer done()
	p.spareOtherWorktrees(then, now)
	return p.make(), strays, nil
}

func (x *session) report(target *record, p *plan) Report {
	then, now, done := x.views(p)
	defer done()
	report := Report{To: target.Snapshot, Needed: len(p.steps) > 0 || x.interrupted(target) != nil}
	report.Changes, report.Refs = p.describe(then, now)
	return report
}

// interrupted returns what was saved when an undo to target first began, if it has not finished.
func (x *session) interrupted(target *record) (first *record) {
	for _, r := range x.records {
		if r.Undo == nil || r.Undo.To != target.Number || !x.records[0].unfinished() {
			break
		}
		if first = r; !r.Undo.Resumed {
			break
		}
	}
	return first
}

// Undo saves the project, and then makes it as a snapshot has it. agreed, if not
// nil, is what the user was shown: then nothing else is done.
func (s *Store) Undo(rules Rules, number int, agreed *Report) (Report, error) {
	x, err := s.begin(context.Background(), rules)
	if err != nil {
		return Report{}, err
	}
	defer x.end()
	target, err := x.target(number)
	if err != nil {
		return Report{}, err
	}
	p, strays, err := x.plan(target, x.earlier(target.Project), true)
	if err != nil {
		return Report{}, err
	}
	report := x.report(target, p)
	if agreed != nil && !agreed.covers(report) {
		return Report{}, errChanged
	}
	saved := x.next(target.Project, fmt.Sprint("undo ", number))
	saved.Undo, report.Saved = &Attempt{To: number}, saved.Number
	if first := x.interrupted(target); first != nil {
		saved.Undo.Resumed, report.Saved = true, first.Number
	}
	if err := x.commit(saved, p.have); err != nil {
		return Report{}, fmt.Errorf("cannot save the project as it is, so nothing was put back: %w", err)
	}
	a := applier{plan: p, disk: &disk{Project: p.Project}, data: x.data, renamed: map[string]string{}}
	a.run(strays)
	a.disk.close()
	report.noteRenamed(a)
	if err := x.check(target, a); err != nil {
		return report, voice.Advise(err, fmt.Sprintf("put that right and run cordon undo again; cordon undo %d brings back what was there before", report.Saved))
	}
	// Oldest first, so that after a crash the newest still says what to finish.
	for _, r := range slices.Backward(append([]*record{saved}, x.records...)) {
		if r.unfinished() {
			r.Undo.Finished = true
			if err := x.write(r); err != nil {
				return report, err
			}
		}
	}
	return report, x.prune(time.Now(), number, report.Saved)
}

// covers reports whether the user, in agreeing to one report, agreed to all of another.
func (r Report) covers(other Report) bool {
	shown := map[Change]bool{}
	for _, c := range r.Changes {
		shown[c] = true
	}
	// An editor's git refreshes the index at any time, which is only a detail of a git folder.
	unseen := func(c Change) bool { return !shown[c] && (c.Action != Restore || c.Detail != "index") }
	return r.To.Number == other.To.Number && slices.Equal(r.Refs, other.Refs) && !slices.ContainsFunc(other.Changes, unseen)
}

func (r *Report) noteRenamed(a applier) {
	r.Changes = slices.DeleteFunc(r.Changes, func(c Change) bool { return c.Action == Renamed })
	for _, s := range a.steps {
		if name, ok := a.renamed[s.path]; ok && s.want != nil {
			r.Changes = append(r.Changes, Change{Renamed, a.shown(s.path), "now " + name})
		}
	}
}

// check reads the project back.
func (x *session) check(target *record, a applier) error {
	if len(a.failed) > 1 {
		return fmt.Errorf("could not put back %w, and %d more", a.failed[0], len(a.failed)-1)
	} else if len(a.failed) == 1 {
		return fmt.Errorf("could not put back %w", a.failed[0])
	}
	after, _, err := x.plan(target, []*node{a.have}, false)
	if err != nil {
		return err
	}
	for _, s := range after.steps {
		// A running server may well write to its log again.
		if !s.incidental() && s.node().role != ignored {
			return fmt.Errorf("%s is still not as in the snapshot; is something else changing it?", after.shown(s.path))
		}
	}
	return nil
}

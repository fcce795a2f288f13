package review

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/claude"
	"cordon/internal/host"
	"cordon/internal/policy"
)

// Launch is what a Watch needs to know. Its paths are resolved, except the user's own.
type Launch struct {
	Project string   // whose shelf takes the changes
	Roots   []string // all that it can write on the host
	Dir     string   // where it starts
	Sealed  []string // what it cannot write within the roots
	ByPath  bool     // those are protected by path, and not by mounts
	Movable bool     // or the launch could get around those mounts

	Home     string            // the private home
	StandIns map[string]string // for each sealed configuration of git's, the file in Home that is written instead

	UserGit     []string // the user's own configuration of git
	UserFiles   []string // more of the user's own set-up, which may link into the roots
	UserFolders []string
	Portables   []claude.Portable
}

// Watch looks after one launch.
type Watch struct {
	mu sync.Mutex
	*record
	file    *os.File // the record, locked while its launch lives
	memo    *memo
	shelf   Shelf
	waited  map[string]bool // changes that were too fresh to judge last time
	shelved bool
	notes   []string
	ended   bool
}

// Outcome is what the user should hear of a launch.
type Outcome struct {
	Project  string
	Changes  []Change // those that wait, and are new since it began
	Notes    []string
	Problems []error // what could not be checked or moved
}

// Begin records the places that the host would run. Nothing may run inside until it returns.
func (s Store) Begin(l Launch) (*Watch, error) {
	r := &record{
		store: s, name: fmt.Sprintf("%d-%x", os.Getpid(), time.Now().UnixNano()),
		project: l.Project, roots: l.Roots, home: l.Home, portables: l.Portables, seals: map[string]string{},
	}
	file, err := s.create(filepath.Join("running", r.name), os.O_EXCL)
	if err != nil {
		return nil, err
	}
	w := newWatch(r, file)
	if err := w.begin(l); err != nil {
		w.Cancel()
		return nil, err
	}
	return w, nil
}

func newWatch(r *record, file *os.File) *Watch {
	return &Watch{record: r, file: file, memo: newMemo(r), shelf: r.store.Shelf(r.project), waited: map[string]bool{}}
}

func (w *Watch) begin(l Launch) error {
	st, err := fstat(w.file)
	if err = errors.Join(err, unix.Flock(int(w.file.Fd()), unix.LOCK_EX)); err != nil {
		return err
	}
	w.began = st.changed() // by the clock that dates files
	for _, path := range l.Sealed {
		switch {
		case l.ByPath:
			w.seals[path] = byPath
		case l.Movable:
			w.seals[path] = ""
		default:
			w.seals[path] = identity(path)
		}
	}
	w.readUsersOwn(l)
	// What a running launch has planted must not become this one's starting point.
	var s *survey
	for others, known := w.neighbours(), -1; len(others) > known; maps.Copy(others, w.neighbours()) {
		known, w.since, w.bases, w.memo = len(others), w.began, map[string]base{}, newMemo(w.record)
		for _, other := range others {
			w.since = min(w.since, other.since)
		}
		s = w.newSurvey(opening)
		s.others, w.folders = others, s.startingFolders(l.Dir)
		s.run()
	}
	for id, c := range s.learned {
		if err := w.store.learn(id, c); err != nil {
			return err
		}
	}
	for _, real := range slices.Sorted(maps.Keys(l.StandIns)) {
		if err := w.makeStandIn(real, l.StandIns[real]); err != nil {
			return err
		}
	}
	_, err = w.file.Write(w.encode())
	return err
}

func (w *Watch) readUsersOwn(l Launch) {
	var resolver host.Resolver
	link := func(paths []string, folder, config bool) {
		for _, path := range paths {
			place, err := resolver.Resolve(path)
			if err != nil || w.writable(place.Path) || slices.ContainsFunc(place.Links, func(l host.Link) bool { return w.writable(l.Path) }) {
				w.linked = append(w.linked, linkedPlace(path, folder, config))
			}
		}
	}
	link(l.UserGit, false, true)
	link(l.UserFiles, false, false)
	link(l.UserFolders, true, false)
	for _, path := range l.UserGit {
		text, _ := host.ReadFile(path, maxFileSize) // most users have only one of them
		all, _ := parseSettings(text)               // git runs nothing while it is broken
		w.userHooks = append(w.userHooks, all["core.hookspath"]...)
		if dir := all.last("init.templatedir"); dir != "" {
			w.template = policy.Base{Home: w.store.Dirs.Home, Dir: "/"}.Abs(dir)
		}
	}
}

// remember adds to the record, which is only read if the launch is killed or has a neighbour.
func (w *Watch) remember(more rows) {
	_, _ = w.file.Write(more) // without it, the change is judged once more
}

func (w *Watch) note(line string) {
	if !slices.Contains(w.notes, line) && len(w.notes) < maxProblems {
		w.notes = append(w.notes, line)
	}
}

// Tick moves aside what has appeared since the last time. What goes wrong is tried again by End.
func (w *Watch) Tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.ended {
		w.sweep(running)
	}
}

func (w *Watch) sweep(phase phase) *survey {
	s := w.newSurvey(phase)
	defer s.close()
	// Out first, since a harmless setting can bring more places to life. In last, once the real file is clean.
	s.flowAllOut()
	s.run()
	s.flowAllIn()
	return s
}

// SyncGit brings git's stand-ins in step at once.
func (w *Watch) SyncGit() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s := w.newSurvey(running); !w.ended {
		s.flowAllOut()
		s.flowAllIn()
	}
}

// End makes the last survey, once nothing runs inside.
func (w *Watch) End() Outcome {
	w.mu.Lock()
	defer w.mu.Unlock()
	var ending rows
	ending.add("ending")
	w.remember(ending)
	s := w.sweep(closing)
	s.offer()
	s.problem(w.keepSpans())
	w.memo.save()
	outcome := Outcome{Project: w.project, Notes: w.notes}
	if w.shelved {
		changes, err := w.shelf.List(false)
		s.problem(err)
		outcome.Changes = slices.DeleteFunc(changes, func(c Change) bool { return c.Time.UnixNano() < w.began })
	}
	// While something could not be moved, the record stays for the next command to try again.
	w.release(s.stuck)
	outcome.Problems = s.problems
	return outcome
}

// Cancel is for a launch whose command never started. After End it does nothing.
func (w *Watch) Cancel() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.ended {
		w.release(false)
	}
}

func (w *Watch) release(keepRecord bool) {
	w.ended = true
	defer w.file.Close()
	if keepRecord {
		return
	}
	for _, s := range w.standIns {
		_ = remove(s.copy) // it lies in the private home, where it harms nothing
	}
	_ = os.Remove(w.store.path("running", w.name)) // or the next command finds nothing more to do
}

// Recover ends the watch of every launch that was killed.
func (s Store) Recover() (outcomes []Outcome) {
	for _, name := range s.recordNames() {
		if w := s.orphan(name); w != nil {
			// A project that has moved is left alone: its path may lead anywhere by now.
			w.roots = slices.DeleteFunc(w.roots, func(root string) bool {
				resolved, _ := filepath.EvalSymlinks(root)
				return resolved != root
			})
			w.standIns = slices.DeleteFunc(w.standIns, func(s *standIn) bool { return !w.writable(s.real) })
			w.shelved = true
			outcomes = append(outcomes, w.End())
		}
	}
	return outcomes
}

func (s Store) orphan(name string) *Watch {
	file, err := os.OpenFile(s.path("running", name), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return nil
	}
	if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
		if r := s.loadRecord(name); r != nil {
			return newWatch(r, file)
		}
		// A younger one may be about to be locked.
		if st, err := fstat(file); err == nil && st.age() > time.Minute {
			_ = os.Remove(file.Name())
		}
	}
	file.Close()
	return nil
}

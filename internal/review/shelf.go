package review

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

const (
	shortID      = 8
	changeSuffix = ".change"
	// keepDropped is how long a dropped change can be brought back.
	keepDropped = 30 * 24 * time.Hour
)

// format says how a change goes into its file.
type format string

const (
	wholeFile format = ""
	gitKey    format = "git"
	jsonKey   format = "json"
	listItem  format = "json item"
)

// Change is a file or a setting that waits for the user, or that was dropped.
type Change struct {
	ID      string
	Path    string
	Why     string
	Kind    Kind
	Time    time.Time
	Dropped bool
	Offered bool // it comes from the private home, where it stays in force
	Quiet   bool // it is not worth a word when a launch ends

	key      string
	format   format
	base     string // the id of what was put in its place
	aside    string // where it lies, if it is of kind Other
	replaced bool   // it was dropped for a later one, and not by the user
}

// Short is enough of the id to name the change by.
func (c Change) Short() string { return c.ID[:shortID] }

// Key is the setting within the file, or "".
func (c Change) Key() string { return strings.ReplaceAll(c.key, "\x00", ".") }

// Name is the path, with the setting if there is one.
func (c Change) Name() string {
	if c.key == "" {
		return c.Path
	}
	return c.Path + " (" + c.Key() + ")"
}

// Shelf holds a project's changes.
type Shelf struct {
	store Store
	name  string
}

// Shelf returns that of a project, which its linked worktrees share.
func (s Store) Shelf(project string) Shelf {
	return Shelf{s, filepath.Join("shelves", host.Key(project))}
}

func (s Shelf) path(name string) string { return s.store.path(s.name, name) }

func (s Shelf) resolvedDir() (string, error) {
	if err := os.MkdirAll(s.path(""), 0o700); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(s.path(""))
}

func (s Shelf) add(change Change, c content) error {
	if err := s.store.write(filepath.Join(s.name, change.ID), c.encode()); err != nil {
		return err
	}
	return s.save(change)
}

func (s Shelf) save(c Change) error {
	var out rows
	flag := strconv.FormatBool
	out.add(c.Path, c.Why, string(c.Kind), itoa(time.Now().UnixNano()), c.key, string(c.format), c.base, c.aside, flag(c.Dropped), flag(c.replaced), flag(c.Offered), flag(c.Quiet))
	return s.store.write(filepath.Join(s.name, c.ID+changeSuffix), out)
}

func (s Shelf) load(id string) (Change, bool) {
	data, _ := host.ReadFile(s.path(id+changeSuffix), 2*maxFileSize) // another command may have just dealt with it
	for r := range rows(data).all() {
		flag := func(i int) bool { return r.at(i) == "true" }
		return Change{
			ID: id, Path: r.at(0), Why: r.at(1), Kind: Kind(r.at(2)), Time: time.Unix(0, r.number(3)), key: r.at(4), format: format(r.at(5)),
			base: r.at(6), aside: r.at(7), Dropped: flag(8), replaced: flag(9), Offered: flag(10), Quiet: flag(11),
		}, len(id) >= shortID
	}
	return Change{}, false
}

func (s Shelf) has(id string) bool {
	_, ok := s.load(id)
	return ok
}

// List returns the changes that wait, or those that were dropped, by path.
func (s Shelf) List(dropped bool) ([]Change, error) {
	entries, err := os.ReadDir(s.path(""))
	if err != nil && !host.Absent(err) {
		return nil, err
	}
	var changes []Change
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), changeSuffix); ok {
			if change, ok := s.load(id); ok && change.Dropped == dropped {
				changes = append(changes, change)
			}
		}
	}
	slices.SortFunc(changes, func(a, b Change) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(a.key, b.key), a.Time.Compare(b.Time))
	})
	return changes, nil
}

// Waiting is List without the changes that the user has made by other means since.
func (s Shelf) Waiting() ([]Change, error) {
	changes, err := s.List(false)
	return slices.DeleteFunc(changes, func(c Change) bool {
		done := s.inPlace(c)
		if done && (c.Offered || s.store.knows(c.ID)) { // and not just planted again, by a launch that still runs
			_ = s.discard(c) // or else the next time
		}
		return done
	}), err
}

// Drop takes a change off the list. It can still be accepted, for keepDropped.
func (s Shelf) Drop(c Change) error {
	c.Dropped = true
	if err := s.save(c); err != nil {
		return err
	}
	if now, ok := s.load(c.ID); !ok || !now.Dropped {
		return fmt.Errorf("%s is still waiting", c.Name())
	}
	return nil
}

func (s Shelf) discard(c Change) error {
	if err := os.Remove(s.path(c.ID + changeSuffix)); err != nil && !host.Absent(err) {
		return err
	}
	_, _ = os.Remove(s.path(c.ID)), os.Remove(s.path(c.ID+asideSuffix)) // without the change, nothing reads them
	return nil
}

func (s Shelf) prune() {
	dropped, _ := s.List(true) // it is tried again
	for _, change := range dropped {
		if time.Since(change.Time) > keepDropped {
			_ = s.discard(change)
		}
	}
}

// Find returns the changes that a word names: an id, or else a file or a folder.
// A dropped change is found by its path only among the dropped.
func (s Shelf) Find(word, path string, dropped bool) ([]Change, error) {
	waiting, err := s.List(false)
	others, otherErr := s.List(true)
	if err = cmp.Or(err, otherErr); err != nil {
		return nil, err
	}
	all := slices.Concat(waiting, others)
	found := slices.DeleteFunc(slices.Clone(all), func(c Change) bool { return len(word) < shortID || !strings.HasPrefix(c.ID, word) })
	if len(found) > 1 {
		return nil, voice.Advise(fmt.Errorf("%d changes have an id that starts with %s", len(found), word), "give the whole id, from: cordon review --json")
	}
	if len(found) == 0 {
		found = slices.DeleteFunc(all, func(c Change) bool { return c.Dropped != dropped || !policy.Within(c.Path, path) })
	}
	if len(found) == 0 {
		return nil, voice.Advise(fmt.Errorf("no change has the id or the path %s", word), "list them with `cordon review`, or `cordon review --dropped`")
	}
	return found, nil
}

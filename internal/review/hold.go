package review

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"cordon/internal/voice"
)

const (
	asideSuffix = ".cordon-held"
	maxHeldKeys = 100 // with more, the file is held as a whole
)

// hold takes a version out of the project and puts before, if any, in its place.
func (s *survey) hold(path string, p *place, now content, before *content) bool {
	change := Change{ID: now.id(path, ""), Path: path, Why: p.why, Kind: now.kind}
	if before != nil {
		change.base = before.id(path, "")
	}
	var err error
	if now.kind == Other {
		change.aside, err = s.moveAside(path, change.ID)
	}
	if err == nil {
		err = s.shelve(change, now, true)
	}
	if err == nil && before != nil {
		err = put(path, *before)
	} else if err == nil && now.kind != Other {
		err = remove(path)
	}
	s.forget(path)
	delete(s.waited, path)
	if err == nil && !s.stands(path, change.ID) {
		return s.stat(path) == nil || before != nil && s.stands(path, change.base)
	}
	// With the disk full, say, it must still not stay where it would run.
	aside := path + "." + change.ID[:shortID] + asideSuffix
	if s.stands(path, change.ID) && rename(path, aside) != nil {
		s.stuck = s.phase == closing
		s.problem(voice.Advise(fmt.Errorf("could not move %s out of the way, and %s: %w", path, p.why, errors.Join(err, errStillThere)), "read it or remove it before you run anything there"))
	} else if err != nil {
		if before != nil {
			s.problem(put(path, *before))
		}
		s.note(fmt.Sprintf("could not keep %s for review (%v); look for it at %s", path, err, aside))
	}
	s.forget(path)
	return false
}

var errStillThere = errors.New("it is still there")

// stands reads a path back.
func (s *survey) stands(path, id string) bool {
	return s.stat(path) != nil && readContent(path, s.stat(path)).id(path, "") == id
}

// moveAside is for what cannot be copied. A folder stays in the project, since
// something inside may still be working in it.
func (s *survey) moveAside(path, id string) (string, error) {
	if dir, err := s.shelf.resolvedDir(); err == nil && !s.stat(path).isDir() {
		if aside := filepath.Join(dir, id+asideSuffix); rename(path, aside) == nil {
			return aside, nil
		}
	}
	aside := path + "." + id[:shortID] + asideSuffix
	return aside, rename(path, aside)
}

// shelve adds a change, in place of an earlier one to the same thing. One that
// the user has seen comes up again only if something was taken away for it.
func (s *survey) shelve(change Change, c content, takenAway bool) error {
	if seen, ok := s.shelf.load(change.ID); ok && !seen.replaced {
		if seen.Dropped && takenAway {
			s.note("moved " + change.Name() + " aside again, since you dropped it before; to bring it back: cordon review --accept " + change.Short())
		}
		if seen.Dropped || !takenAway {
			return nil
		}
	}
	if change.format != listItem {
		s.withdraw(change.Path, change.key, change.ID)
	}
	s.shelved = true
	return s.shelf.add(change, c)
}

// withdraw drops what waits for a path or a setting that has changed again.
func (s *survey) withdraw(path, key, keep string) {
	if s.pending == nil {
		s.shelf.prune()
		s.pending, _ = s.shelf.List(false) // at worst, both versions wait
		s.pending = append(s.pending, Change{})
	}
	for _, earlier := range s.pending {
		if earlier.Path == path && earlier.key == key && earlier.ID != keep {
			earlier.replaced = true
			s.problem(s.shelf.Drop(earlier))
		}
	}
}

func (s *survey) configChange(path string, now content, before *content) (change configChange, ok bool) {
	change = configChange{record: s.record, path: path}
	var errBefore, errAfter error
	if before != nil {
		change.before, errBefore = parseSettings(before.data)
	}
	change.after, errAfter = parseSettings(now.data)
	return change, now.regular() && errAfter == nil && errBefore == nil && (before == nil || before.regular())
}

func (s *survey) onlyHarmlessKeys(path string, now content, before *content) bool {
	change, ok := s.configChange(path, now, before)
	if !ok {
		return false
	}
	_, risky := change.sort()
	return len(risky) == 0
}

// holdKeys takes only the risky settings out of one of git's files, so that the repository still works.
func (s *survey) holdKeys(path string, now content, before *content) bool {
	change, ok := s.configChange(path, now, before)
	if !ok {
		return false
	}
	_, risky := change.sort()
	undo := settings{}
	for key := range risky {
		undo[key] = change.before[key]
	}
	text, err := withSettings(now.data, undo)
	kept := content{now.kind, now.perm, text}
	if err != nil || len(risky) > maxHeldKeys || s.shelveKeys(path, risky, true) != nil || put(path, kept) != nil {
		return false
	}
	s.forget(path)
	s.adopt(path, kept)
	s.contents[path] = kept
	return s.stands(path, kept.id(path, ""))
}

func (s *survey) shelveKeys(path string, risky settings, takenAway bool) error {
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(risky)) {
		c := valuesContent(risky[key])
		errs = append(errs, s.shelve(Change{ID: c.id(path, key), Path: path, Why: whyConfig, Kind: File, key: key, format: gitKey}, c, takenAway))
	}
	return errors.Join(errs...)
}

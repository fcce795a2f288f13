package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host"
	"cordon/internal/version"
	"cordon/internal/voice"
)

// upgrade takes the disk from whatever it holds to the wanted manifest.
type upgrade struct {
	change
	wanted, before manifest

	changed  []entry
	dropped  []string
	unlocked []string // what cannot be locked
	whyNot   error
}

// needed is false if exactly this is installed already.
func (u *upgrade) needed() bool {
	installed, err := finishedManifest()
	return err != nil || installed.Version != u.wanted.Version || !slices.EqualFunc(installed.Files, u.wanted.Files, func(have, want entry) bool {
		return have.Path == want.Path && have.SHA256 == want.SHA256 && have.Locked == want.lockable() && have.check() == nil
	})
}

func (u *upgrade) run(stopping context.Context) error {
	if err := u.steps(stopping); err != nil {
		if undoErr := u.rollBack(); undoErr != nil {
			return withRepair(fmt.Errorf("%w; and going back failed too: %w", err, undoErr))
		}
		return voice.Advise(fmt.Errorf("%w; nothing was changed", err), "run this again, once the cause is gone")
	}
	// There is no way back from here, so the way forward gets a second try.
	if u.finish() != nil {
		if err := u.finish(); err != nil {
			return withRepair(err)
		}
	}
	for _, e := range u.wanted.Files {
		if err := e.check(); err != nil {
			return withRepair(err)
		}
	}
	return nil
}

// steps writes all that is new before it replaces anything, so a full disk stops it early.
func (u *upgrade) steps(stopping context.Context) error {
	// The first folder is cordon's own, or /usr/local on a Mac that has none yet.
	first := slices.IndexFunc(u.wanted.Files, func(e entry) bool { return e.Path == systemDir }) + 1
	all := u.wanted.and(u.before.Files)
	for _, phase := range []struct {
		step    func(*entry) error
		entries []entry
	}{
		{u.makeFolder, u.wanted.Files[:first]},
		{u.writeJournal, []entry{all.as(journalPath)}},
		{u.makeFolder, u.wanted.Files[first:]},
		{u.stageIfChanged, u.wanted.Files},
		{u.swapAndLock, u.wanted.Files},
		{u.dropStale, all.Files[len(u.wanted.Files):]},
		{u.readBack, u.wanted.Files},
		{u.writeManifest, u.wanted.Files[len(u.wanted.Files)-1:]},
	} {
		for i := range phase.entries {
			if stopping.Err() != nil {
				return voice.Advise(errors.New("interrupted"), "run this again")
			}
			if err := phase.step(&phase.entries[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (u *upgrade) makeFolder(e *entry) error {
	if e.Kind == ownFolder || e.Kind == madeFolder && host.StampOf(e.Path) == "" {
		return u.folder(*e)
	}
	return nil
}

func (u *upgrade) writeJournal(e *entry) error { return u.put(*e) }

func (u *upgrade) stageIfChanged(e *entry) error {
	switch {
	case e.Kind == ownFolder || e.Kind == manifestFile || e.check() == nil:
		return nil
	case e.Kind == adminPolicy && host.StampOf(e.Path) != "":
		return own(e.Path, e.Kind.mode())
	}
	u.changed = append(u.changed, *e)
	return u.stage(*e)
}

func (u *upgrade) swapAndLock(e *entry) error {
	// If a run was cut short, this is the file under a second name, and removing it later would unlock both.
	if err := discard(kept(e.Path)); err != nil {
		return err
	}
	if slices.ContainsFunc(u.changed, func(other entry) bool { return other.Path == e.Path }) {
		if err := u.swap(e.Path); err != nil {
			return err
		}
	}
	if !e.lockable() || e.Kind == ownFolder || e.Kind == manifestFile {
		return nil
	}
	err := lock(e.Path)
	if e.Locked = err == nil; errors.Is(err, errCannotLock) {
		u.unlocked, u.whyNot = append(u.unlocked, e.Path), err
		return nil
	}
	return err
}

func (u *upgrade) dropStale(e *entry) error {
	if _, err := os.Lstat(e.Path); host.Absent(err) || e.Kind != program && e.Kind != generated && e.Kind != symlink {
		return nil
	}
	u.dropped = append(u.dropped, e.Path)
	return u.drop(e.Path)
}

func (u *upgrade) readBack(e *entry) error {
	if e.Kind == manifestFile {
		return nil
	}
	if err := e.check(); err != nil {
		return err
	}
	return voice.Advise(e.checkAnswer(u.wanted.Version), freshCopyFix)
}

// checkAnswer asks a program on disk for its version.
func (e entry) checkAnswer(wanted string) error {
	if e.Kind != program {
		return nil
	}
	out, err := output(e.Path, version.Flag)
	if got := strings.TrimPrefix(strings.TrimSpace(out), filepath.Base(e.Path)+" "); err == nil && got != wanted {
		return fmt.Errorf("%s is version %.40q, not %s", e.Path, got, wanted)
	}
	return err
}

// writeManifest records locks for itself and the folders, which come last, by how the programs in them took theirs.
func (u *upgrade) writeManifest(*entry) error {
	cordon, _ := u.wanted.find(SystemProgram)
	for i, e := range u.wanted.Files {
		if e.Kind == ownFolder || e.Kind == manifestFile {
			u.wanted.Files[i].Locked = cordon.Locked
		}
	}
	return u.put(u.wanted.as(manifestPath))
}

// finish can be run twice. It does all that it can, whatever else fails: a copy
// that is left over is no reason to leave the install unfinished.
func (u *upgrade) finish() (err error) {
	tidy := func(path string) {
		fix := "the install does not need it; remove it once you can"
		if InSystem(path) {
			fix = "the install does not need it, and the next upgrade removes it"
		}
		err = cmp.Or(err, voice.Advise(discard(path), fix))
	}
	for _, e := range u.wanted.and(u.before.Files).Files {
		if e.Kind == ownFolder {
			_, unlockErr := unlock(e.Path)
			err = cmp.Or(err, unlockErr)
		}
		tidy(staged(e.Path))
		tidy(kept(e.Path))
	}
	tidy(kept(journalPath))
	err = cmp.Or(discard(journalPath), err)
	for _, e := range slices.Backward(u.wanted.Files) {
		if e.Locked {
			err = cmp.Or(err, lock(e.Path))
		}
	}
	return err
}

func (u *upgrade) report() (lines []string) {
	for _, e := range u.changed {
		if e.Kind == startupLine {
			lines = append(lines, "put the shim first on PATH in "+e.Path)
		} else {
			lines = append(lines, "installed "+e.Path)
		}
	}
	for _, path := range u.dropped {
		lines = append(lines, "removed "+path)
	}
	for _, path := range u.unlocked {
		lines = append(lines, fmt.Sprintf("%s is root's, but %v", path, u.whyNot))
	}
	if len(u.unlocked) == 0 {
		lines = append(lines, "locked the programs, the shim, the hook and their set-up")
	}
	if u.before.Version != "" && u.before.Version != u.wanted.Version {
		lines = append(lines, "replaced version "+u.before.Version)
	}
	return lines
}

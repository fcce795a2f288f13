package install

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host"
	"cordon/internal/voice"
)

// Uninstall removes all that it can. If anything is left, so are cordon itself and
// the manifest, locked, so that it can be run again. No signal stops it halfway.
func (s System) Uninstall(purge bool) error {
	_, end, err := begin()
	if err != nil {
		return err
	}
	defer end()
	r, reload := removal{System: s, purge: purge}, systemdHasUnits()
	r.note(s.deactivate()...)
	all := everything()
	var relock []string
	for _, e := range all {
		if e.Kind != ownFolder {
			continue
		}
		was, err := unlock(e.Path)
		if r.note(err); was {
			relock = append(relock, e.Path)
		}
	}
	last := func(e entry) bool {
		return e.Path == SystemProgram || e.Kind == manifestFile || e.Kind == madeFolder || e.Path == systemBin || e.Path == systemDir
	}
	for _, e := range slices.Backward(all) {
		if !last(e) {
			r.remove(e)
		}
	}
	r.checkForStrays(all)
	for _, e := range slices.Backward(all) {
		if last(e) && (len(r.problems) == 0 || e.Kind == madeFolder) {
			r.remove(e)
		}
	}
	for _, path := range relock {
		if host.StampOf(path) != "" {
			r.note(lock(path))
		}
	}
	if reload {
		r.note(systemctl("daemon-reload"))
	}
	if len(r.problems) == 0 {
		return nil
	}
	fix := "once the cause is gone, run: sudo " + voice.Word(s.Self) + " uninstall --system"
	if host.StampOf(s.Self) == "" {
		fix = "once the cause is gone, run this from another copy of cordon"
	}
	return voice.Advise(errors.New(strings.Join(r.problems, "; ")), fix)
}

// everything goes by the layout too, so that a damaged manifest leaves nothing behind.
// The manifests come early, and so are removed late.
func everything() []entry {
	m := thisMachine()
	m.appArmor = usernsProfile
	layout := slices.DeleteFunc(m.layout(nil, Completions{}), func(e entry) bool { return e.Optional && e.foreign() })
	lines, _ := startupLines() // the manifest has any that cannot be read now
	made := slices.DeleteFunc(recorded().Files, func(e entry) bool { return e.Kind != madeFolder })
	head := append(made, layout[0], entry{Path: manifestPath, Kind: manifestFile}, entry{Path: journalPath, Kind: manifestFile})
	return manifest{Files: head}.and(layout).and(lines).and(recorded().Files).Files
}

type removal struct {
	System
	purge    bool
	problems []string
}

func (r *removal) note(errs ...error) {
	for _, err := range errs {
		if err != nil {
			r.problems = append(r.problems, err.Error())
		}
	}
}

func (r *removal) remove(e entry) {
	r.note(discard(staged(e.Path), kept(e.Path)))
	switch {
	case e.Kind == madeFolder:
		_ = os.Remove(e.Path) // others have files in it
	case e.Kind == startupLine:
		changed, err := startupFile{path: e.Path}.remove()
		if r.note(err); changed && err == nil {
			r.Tell("restored " + e.Path)
		}
	case e.Kind == adminPolicy && !r.purge && edited(e.Path):
		r.Tell("kept " + e.Path + ", which every cordon here still obeys; --purge removes it")
	default:
		existed, err := remove(e.Path)
		if r.note(err); existed && err == nil {
			r.Tell("removed " + e.Path)
		}
		if e.Kind == adminPolicy {
			_ = os.Remove(filepath.Dir(e.Path)) // an earlier uninstall may have left it, with its manifest gone
		}
	}
}

// edited reports whether the policy is more than what an install put there.
func edited(path string) bool {
	data, err := host.ReadFile(path, maxManifestSize)
	return !host.Absent(err) && string(data) != policyTemplate+"\n# "+generatedBy+signedBy(data)+"\n"
}

// checkForStrays finds what would keep a folder there, while cordon still is to be run again.
func (r *removal) checkForStrays(all []entry) {
	for _, dir := range []string{systemDir, systemBin} {
		names, _ := os.ReadDir(dir) // it may be gone
		for _, name := range names {
			path := filepath.Join(dir, name.Name())
			if !slices.ContainsFunc(all, func(e entry) bool { return path == e.Path || path == staged(e.Path) || path == kept(e.Path) }) {
				r.note(fmt.Errorf("%s is not cordon's, and is in its folder", path))
			}
		}
	}
}

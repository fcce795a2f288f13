package review

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"cordon/internal/host"
	"cordon/internal/voice"
)

const lockWait = 20 * time.Millisecond

// standIn is the copy of a repository's configuration that git inside writes.
// Harmless settings flow from it to the real file, and the host's flow to it.
type standIn struct {
	real, copy string
	synced     []byte // the copy, as far as it has been dealt with
	seen       []byte // the real file, likewise
}

func (s *standIn) encode(out *rows) { out.add("stand-in", s.real, s.copy, string(s.synced)) }

func (w *Watch) makeStandIn(real, copy string) error {
	text, err := readFile(real, maxFileSize)
	if err != nil {
		return voice.Advise(err, "make it a readable file of git's configuration")
	}
	w.standIns = append(w.standIns, &standIn{real: real, copy: copy, synced: text, seen: text})
	return inFolder("write", copy, func(dir int, name string) error { return create(dir, name, content{File, 0o644, text}) })
}

func (s *survey) flowAllOut() {
	for _, standIn := range s.standIns {
		if s.flowOut(standIn) == nil || s.phase != closing {
			continue
		}
		time.Sleep(lockWait) // another launch may have been halfway through writing it
		if err := s.flowOut(standIn); err != nil {
			s.note(fmt.Sprintf("git's settings from this launch did not reach %s: %v", standIn.real, err))
		}
	}
}

func (s *survey) flowAllIn() {
	for _, standIn := range s.standIns {
		if s.phase == running {
			s.flowIn(standIn)
		}
	}
}

func (s *survey) flowOut(standIn *standIn) error {
	text, err := readFile(standIn.copy, maxFileSize)
	if host.Absent(err) || err == nil && bytes.Equal(text, standIn.synced) {
		return nil
	}
	real, realErr := readFile(standIn.real, maxFileSize)
	before, _ := parseSettings(standIn.synced) // if it was broken, every setting is new
	after, parseErr := parseSettings(text)
	current, currentErr := parseSettings(real)
	if err := errors.Join(err, realErr, parseErr, currentErr); err != nil {
		return err
	}
	change := configChange{record: s.record, path: standIn.real, before: current, after: maps.Clone(current)}
	changed := after.since(before)
	// Once the file has been emptied or removed, git starts another, and that removes nothing.
	if values, ok := changed["core.repositoryformatversion"]; ok && values == nil {
		maps.DeleteFunc(changed, func(_ string, values []string) bool { return values == nil })
	}
	for key, values := range changed {
		if change.after[key] = values; values == nil {
			delete(change.after, key)
		}
	}
	harmless, risky := change.sort()
	if len(risky) > maxHeldKeys {
		c := content{File, 0o644, text}
		err = s.shelve(Change{ID: c.id(standIn.real, ""), Path: standIn.real, Why: whyConfig, Kind: File}, c, false)
	} else {
		err = s.shelveKeys(standIn.real, risky, false)
	}
	if err = errors.Join(err, s.apply(standIn.real, harmless)); err != nil {
		return err
	}
	s.tellOfRemotes(current, harmless)
	if s.shelved {
		for key := range changed {
			if _, waits := risky[key]; !waits {
				s.withdraw(standIn.real, key, "")
			}
		}
	}
	standIn.synced = text
	s.rememberStandIn(standIn)
	return nil
}

func (s *survey) rememberStandIn(standIn *standIn) {
	var line rows
	standIn.encode(&line)
	s.remember(line)
}

func (s *survey) apply(path string, changes settings) error {
	if len(changes) == 0 {
		return nil
	}
	edit := func(text []byte) ([]byte, error) { return withSettings(text, changes) }
	err := editConfig(path, edit)
	if s.phase != closing {
		return err
	}
	for tries := 0; errors.Is(err, errGitBusy) && tries < 10; tries++ {
		time.Sleep(lockWait)
		err = editConfig(path, edit)
	}
	if errors.Is(err, errGitBusy) { // git holds its lock for far less
		return rewrite(path, edit)
	}
	return err
}

// tellOfRemotes names a remote that has moved, since the user's next push follows it.
func (s *survey) tellOfRemotes(before, changes settings) {
	for key, values := range changes {
		section, remote, name := splitKey(key)
		if section == "remote" && (name == "url" || name == "pushurl") && values != nil && before["remote."+remote+".url"] != nil {
			s.note("git's remote " + remote + " now leads to " + strings.Join(values, " and "))
		}
	}
}

// flowIn tries again at the next tick if git inside is busy.
func (s *survey) flowIn(standIn *standIn) {
	real, err := readFile(standIn.real, maxFileSize)
	if err != nil || bytes.Equal(real, standIn.seen) {
		return
	}
	before, _ := parseSettings(standIn.seen)
	after, err := parseSettings(real)
	inside, _ := parseSettings(standIn.synced)
	if err != nil {
		return
	}
	changes := after.since(before)
	maps.DeleteFunc(changes, func(key string, values []string) bool { return slices.Equal(values, inside[key]) })
	if synced, err := withSettings(standIn.synced, changes); err == nil && s.apply(standIn.copy, changes) == nil {
		standIn.synced, standIn.seen = synced, real
		s.rememberStandIn(standIn)
	}
}

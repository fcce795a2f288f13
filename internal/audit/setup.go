package audit

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/host"
	"cordon/internal/voice"
)

var errRemoved = errors.New("the log has been removed")

func (l Log) removed() error {
	return voice.Advise(errRemoved, "put "+l.Dir+" back, or run `cordon audit restart`")
}

// begin makes a writer's key and writes its first entry. Both journals must be
// sound: a launch whose activity cannot be recorded must not start either.
func (l Log) begin(j Journal, first Entry) (*sealer, error) {
	s, err := l.tryBegin(j, first)
	if errors.Is(err, errNoKey) || errors.Is(err, errRemoved) {
		if err = l.locked(l.createIfNew); err == nil {
			s, err = l.tryBegin(j, first)
		}
	}
	return s, l.unwritable(err)
}

func (l Log) tryBegin(j Journal, first Entry) (*sealer, error) {
	s, err := newSealer(l)
	if err == nil && j == Launches {
		err = l.append(Activity, s)
	}
	if err != nil {
		return nil, err
	}
	return s, l.append(j, s, first)
}

// locked keeps other processes from creating or restarting the log meanwhile.
func (l Log) locked(change func() error) error {
	unlock, err := host.Lock(filepath.Dir(l.Key))
	if err != nil {
		return err
	}
	defer unlock()
	return change()
}

// createIfNew makes the key last, so a key without a log means that the log was
// removed, and records without a key that the key was. It papers over neither.
func (l Log) createIfNew() error {
	if exists(l.Key) {
		return nil
	}
	if !exists(l.Dir) {
		if err := l.createJournals(func(Log) error { return nil }); err != nil {
			return err
		}
	}
	reports, err := l.Verify()
	for _, report := range reports {
		if report.Last > 0 || report.Problem != nil {
			return nil
		}
	}
	if err != nil {
		return err
	}
	return l.createKey()
}

// createJournals makes an empty log, lets finish see it, and only then moves it into place.
func (l Log) createJournals(finish func(draft Log) error) error {
	draft, id := l, randomID()
	draft.Dir += ".new"
	if err := os.RemoveAll(draft.Dir); err != nil {
		return err
	}
	defer os.RemoveAll(draft.Dir)
	for _, j := range Journals() {
		header := checkpoint(id, j, link{})
		a := anchor{id: id, journal: j, oldest: 1, segment: 1, size: int64(len(header))}
		for name, data := range map[string][]byte{j.segmentName(1): header, j.anchorName(): a.bytes()} {
			if err := host.WriteFile(filepath.Join(draft.Dir, name), data, 0o600); err != nil {
				return err
			}
		}
	}
	if err := finish(draft); err != nil {
		return err
	}
	return os.Rename(draft.Dir, l.Dir)
}

// Restart is the way on from a damaged log or a lost key. It deletes nothing:
// the log moves to the folder that it returns ("" if there was none), and the
// new one opens with a record that says why. Running launches move over to it.
func (l Log) Restart() (kept string, err error) {
	err = l.locked(func() error {
		suffix := time.Now().UTC().Format("-20060102-150405.000")
		note := Entry{Time: time.Now(), Kind: KindRestart, Outcome: Done, Detail: l.condition()}
		if exists(l.Dir) {
			note.Subject = l.Dir + suffix
		}
		if _, err := l.recipient(); err != nil {
			if err := os.Rename(l.Key, l.Key+suffix); err != nil && exists(l.Key) {
				return err
			}
			if err := l.createKey(); err != nil {
				return err
			}
			note.Detail += "; the key is new"
		}
		return l.createJournals(func(draft Log) error {
			if _, err := draft.tryBegin(Launches, note); err != nil || note.Subject == "" {
				return err
			}
			kept = note.Subject
			return os.Rename(l.Dir, kept)
		})
	})
	return kept, l.unwritable(err)
}

// condition says in one line what Verify finds.
func (l Log) condition() string {
	reports, err := l.Verify()
	if err == nil {
		err = firstProblem(reports)
	}
	if err != nil {
		return err.Error()
	}
	return "no damage was found"
}

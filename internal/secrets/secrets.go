// Package secrets finds the untracked .env files and private keys in a project.
// A file that has been found stays on the list, whatever an agent then does to
// git's index or to the folders around it. No link is followed to a folder, and
// only regular files are read.
package secrets

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
	"cordon/internal/voice"
)

// Bound is how far a search goes, nearest folders first.
type Bound struct{ Folders, Entries int }

// Near is searched at every launch, for the price of one stat a folder. Far is
// searched at the first launch, and beside each one that runs for a while.
func Near() Bound { return Bound{Folders: nearFolders, Entries: 20_000} }
func Far() Bound  { return Bound{Folders: 5_000, Entries: 200_000} }

const (
	nearFolders = 100
	maxHidden   = 500
)

// Project is where secrets are sought.
type Project struct {
	Root   string
	Record string // the file that remembers them, out of every sandbox's reach
	// Granted reports a file that the user has opened.
	Granted func(path string) bool
}

// Find returns the absolute paths of the files to hide.
func (p Project) Find(bound Bound) ([]string, error) {
	s, err := p.search(bound)
	if err == nil && s.changed {
		// Again under the lock, so that one launch cannot drop what another has found.
		var unlock func()
		if unlock, err = host.Lock(filepath.Dir(p.Record)); err != nil {
			return nil, err
		}
		defer unlock()
		if host.StampOf(p.Record) != s.read {
			s, err = p.search(bound)
		}
		if err == nil {
			err = host.WriteIn(filepath.Dir(p.Record), filepath.Base(p.Record), s.next.encode())
		}
	}
	if err != nil {
		return nil, err
	}
	var hidden []string
	for _, name := range slices.Sorted(maps.Keys(s.next.verdicts)) {
		if path := filepath.Join(p.Root, name); s.next.verdicts[name].hidden() && !p.Granted(path) {
			hidden = append(hidden, path)
		}
	}
	if len(hidden) > maxHidden {
		err := fmt.Errorf("the project holds %d untracked secret files, and at most %d can be hidden", len(hidden), maxHidden)
		return nil, voice.Advise(err, "move them out, or open a folder of them with: cordon allow read "+voice.Word(filepath.Dir(hidden[len(hidden)/2])))
	}
	return hidden, nil
}

func (p Project) search(bound Bound) (*search, error) {
	s := &search{Project: p, read: host.StampOf(p.Record), last: newRecord()}
	data, err := host.ReadFile(p.Record, 64<<20)
	if host.Absent(err) || err == nil && len(data) == 0 { // a power cut can leave it empty
		bound, s.changed = Far(), true
	} else {
		if err == nil {
			s.last, err = decode(data)
		}
		if err != nil {
			return nil, voice.Advise(fmt.Errorf("the list of hidden files, %s: %w", p.Record, err), "remove it, and the next launch searches the project anew")
		}
	}
	if s.root, err = unix.Open(p.Root, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0); err != nil {
		return nil, voice.Advise(&os.PathError{Op: "search", Path: p.Root, Err: err}, "make the project's folder readable")
	}
	defer unix.Close(s.root)
	s.next = record{make(map[string]folder, len(s.last.folders)), map[string]verdict{}}
	if err := s.follow(); err != nil {
		return nil, err
	}
	s.walk(bound)
	s.changed = s.changed || !maps.Equal(s.last.verdicts, s.next.verdicts)
	return s, nil
}

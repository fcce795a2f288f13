package snapshot

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/host"
	"cordon/internal/voice"
)

const (
	formatVersion = 1
	maxRecord     = 16 << 20
)

// Store is one project's snapshots. The worktrees of a repository share the
// folder around theirs, so that its history is saved once:
//
//	snapshots/REPOSITORY/data/SEGMENT
//	snapshots/REPOSITORY/PROJECT/NUMBER.json
type Store struct {
	root        string
	shared, own string
}

// Open finds the snapshots of the project at root, even once git no longer says
// that main is its main work tree. It makes nothing.
func Open(dirs host.Dirs, root, main string) *Store {
	all := filepath.Join(dirs.State, "snapshots")
	s := &Store{root: root, shared: filepath.Join(all, host.Key(main))}
	for _, shared := range append([]string{s.shared}, foldersIn(all)...) {
		if _, err := os.Lstat(filepath.Join(shared, host.Key(root))); err == nil {
			s.shared = shared
			break
		}
	}
	s.own = filepath.Join(s.shared, host.Key(root))
	return s
}

func foldersIn(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // none until the first snapshot
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != "data" {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func (s *Store) dataDir() string { return filepath.Join(s.shared, "data") }

// Snapshot describes one saved state of a project.
type Snapshot struct {
	Number  int       `json:"number"`
	Time    time.Time `json:"time"`   // when the project was last seen like this
	Before  string    `json:"before"` // the command that came next
	Project Project   `json:"project"`
	Git     bool      `json:"git"` // the project had a .git
	Files   int       `json:"files"`
	Bytes   Size      `json:"bytes"`
	Omitted Omitted   `json:"omitted,omitzero"`
	// Undo is set for a snapshot that an undo took before it began.
	Undo *Attempt `json:"undo,omitempty"`
}

// Attempt is how far an undo got.
type Attempt struct {
	To       int  `json:"to"`
	Finished bool `json:"finished"`
	Resumed  bool `json:"resumed,omitempty"` // so the snapshot is of a project that was half put back
}

func (s Snapshot) unfinished() bool { return s.Undo != nil && !s.Undo.Finished }

// record is a snapshot as it is stored.
type record struct {
	Version int `json:"version"`
	Snapshot
	Tree struct {
		Sum     []byte  `json:"sha256"`
		Segment segment `json:"segment"`
		Size    int64   `json:"size"`
	} `json:"tree"`
	Segments []segment `json:"segments"` // all that it needs

	path string
}

// errNewer stops all writing, since what such a record needs cannot be told.
var errNewer = voice.Advise(errors.New("a newer cordon has saved snapshots here"), "upgrade cordon, or delete them with: cordon undo --forget")

// recordsIn returns those of one project, newest first. A damaged one is passed over.
func recordsIn(dir string) (records []*record, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".json") {
			continue
		}
		r := &record{path: filepath.Join(dir, entry.Name())}
		data, err := host.ReadFile(r.path, maxRecord)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err := json.Unmarshal(data, r); r.Version > formatVersion {
			return nil, errNewer
		} else if err == nil && len(r.Tree.Sum) == sha256.Size {
			records = append(records, r)
		}
	}
	slices.SortFunc(records, func(a, b *record) int { return cmp.Compare(b.Number, a.Number) })
	return records, nil
}

// List returns the snapshots, newest first.
func (s *Store) List() ([]Snapshot, error) {
	records, err := recordsIn(s.own)
	list := make([]Snapshot, len(records))
	for i, r := range records {
		list[i] = r.Snapshot
	}
	return list, err
}

func (s *Store) write(r *record) error {
	r.Version, r.path = formatVersion, filepath.Join(s.own, strconv.Itoa(r.Number)+".json")
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := host.WriteFile(r.path, data, 0o600); err != nil {
		return err
	}
	return errors.Join(syncFolder(s.own), syncFolder(s.shared))
}

func (r *reader) tree(of *record) (*node, error) {
	var data bytes.Buffer
	data.Grow(int(max(min(of.Tree.Size, 1<<30), 0)))
	err := r.copyTo(&data, blob{sum: [sha256.Size]byte(of.Tree.Sum), segment: of.Tree.Segment}, of.Tree.Size)
	var top *node
	if err == nil {
		top, err = decode(data.Bytes())
	}
	if err != nil {
		return nil, voice.Advise(fmt.Errorf("snapshot %d: %w", of.Number, err), "choose another from: cordon undo --list")
	}
	return top, nil
}

type settings struct {
	Version int  `json:"version"`
	Limit   Size `json:"limit"`
}

func (s *Store) settingsPath() string { return filepath.Join(s.shared, "settings.json") }

// Limit returns the most that a snapshot holds. At 0 none are taken.
func (s *Store) Limit() (Size, error) {
	stored := settings{Limit: DefaultLimit}
	data, err := host.ReadFile(s.settingsPath(), 4096)
	if errors.Is(err, fs.ErrNotExist) {
		return stored.Limit, nil
	} else if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err != nil {
		return 0, voice.Advise(fmt.Errorf("%s: %w", s.settingsPath(), err), "set it again with: cordon undo --limit 2G")
	}
	return stored.Limit, nil
}

// SetLimit holds for all worktrees of the repository.
func (s *Store) SetLimit(limit Size) error {
	data, err := json.Marshal(settings{formatVersion, limit})
	if err != nil {
		return err
	}
	return host.WriteFile(s.settingsPath(), data, 0o600)
}

// HadGit reports whether any snapshot is of a repository.
func (s *Store) HadGit() bool {
	list, _ := s.List() // whoever uses the store hears what is wrong
	return slices.ContainsFunc(list, func(s Snapshot) bool { return s.Git })
}

// Exists reports whether the project has any snapshot.
func (s *Store) Exists() bool { return stillThere(s.own) }

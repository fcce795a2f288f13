package snapshot

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cordon/internal/host"
)

const (
	keepNewest = 20 // and the first of each day
	keepAlways = 3  // whatever their size: a launch's, the next launch's, and an undo's
	keepFor    = 30 * 24 * time.Hour
)

// prune removes old snapshots, and then the content that no other needs. Those
// with the given numbers stay. The store is locked.
func (s *Store) prune(now time.Time, needed ...int) error {
	limit, err := s.Limit()
	if err != nil {
		return err
	}
	var kept, spare []*record
	for _, dir := range foldersIn(s.shared) {
		records, err := recordsIn(dir)
		if err != nil {
			return err
		}
		for i, r := range records {
			firstOfDay := i == len(records)-1 || r.Time.Local().YearDay() != records[i+1].Time.Local().YearDay()
			switch {
			case dir == s.own && slices.Contains(needed, r.Number):
				kept = append(kept, r)
			case now.Sub(r.Time) > keepFor || i >= keepNewest && !firstOfDay:
				err = errors.Join(err, os.Remove(r.path))
			case i < keepAlways && stillThere(r.Project.Root):
				kept = append(kept, r)
			default:
				spare = append(spare, r)
			}
		}
		if err != nil {
			return err
		}
		_ = os.Remove(dir) // only if it is empty
	}
	sizes, err := segmentsIn(s.dataDir())
	if err != nil {
		return err
	}
	var used int64
	keep := func(r *record) {
		for _, id := range r.Segments {
			used += sizes[id]
			delete(sizes, id)
		}
	}
	for _, r := range kept {
		keep(r)
	}
	slices.SortFunc(spare, func(a, b *record) int { return b.Time.Compare(a.Time) })
	for _, r := range spare {
		with := used
		for _, id := range r.Segments {
			with += sizes[id]
		}
		if limit == 0 || with == used || with <= 2*int64(limit) {
			keep(r)
		} else if err := os.Remove(r.path); err != nil {
			return err
		}
	}
	for id := range sizes {
		err = errors.Join(err, os.Remove(id.in(s.dataDir())))
	}
	return err
}

func stillThere(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Sweep prunes the stores of other projects, at most once a day, so that one
// which is never launched again does not keep its snapshots for ever.
func (s *Store) Sweep() {
	all := filepath.Dir(s.shared)
	if info, err := os.Stat(filepath.Join(all, "swept")); err == nil && time.Since(info.ModTime()).Abs() < 24*time.Hour {
		return
	}
	for _, shared := range foldersIn(all) {
		if unlock, err := host.Lock(shared); err == nil {
			_ = (&Store{shared: shared}).prune(time.Now()) // its own launches report what is wrong with it
			unlock()
		}
	}
	_ = host.WriteIn(all, "swept", nil)
}

// Forget deletes the project's snapshots.
func (s *Store) Forget() error {
	unlock, err := host.Lock(s.shared)
	if err != nil {
		return err
	}
	defer unlock()
	if err := os.RemoveAll(s.own); err != nil {
		return err
	}
	return s.prune(time.Now())
}

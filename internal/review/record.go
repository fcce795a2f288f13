package review

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/claude"
	"cordon/internal/host"
	"cordon/internal/policy"
)

const (
	maxRecordSize = 256 << 20
	byPath        = "path" // the identity of a seal that no rename can lift
)

// record is all that it takes to finish a launch's review. It is on disk from
// before the command starts until the last survey, and only ever grows.
type record struct {
	store Store
	name  string

	ending  bool // its last sweep may have begun
	project string
	began   int64
	since   int64    // the start of the earliest launch that could have written what this one sees
	roots   []string // what the launch can write
	folders []string // where places were recorded
	// seals are the paths in there that it cannot write, while they keep their identity.
	seals     map[string]string
	bases     map[string]base
	userHooks []string // core.hooksPath in the user's own configuration
	template  string   // and init.templateDir
	linked    []place  // the user's own set-up, where it may lead into the roots
	standIns  []*standIn
	home      string
	portables []claude.Portable
}

// base is the version of a path that needs no review.
type base struct{ id, stamp string }

func (r *record) encode() (out rows) {
	out.add("launch", r.project, itoa(r.began), itoa(r.since), r.home, r.template)
	out.add(append([]string{"roots"}, r.roots...)...)
	out.add(append([]string{"folders"}, r.folders...)...)
	out.add(append([]string{"hooks"}, r.userHooks...)...)
	for path, identity := range r.seals {
		out.add("seal", path, identity)
	}
	for path, base := range r.bases {
		out.add("base", path, base.id, base.stamp)
	}
	for _, p := range r.linked {
		out.add("linked", p.name, strconv.FormatBool(p.folder), strconv.FormatBool(p.config))
	}
	for _, s := range r.standIns {
		s.encode(&out)
	}
	for _, p := range r.portables {
		out.add(append([]string{"portable", p.Inside, p.Outside, p.Base, strconv.FormatBool(p.Quiet)}, p.Keys...)...)
	}
	out.add("whole")
	return out
}

// loadRecord is nil for a launch whose command has not started.
func (s Store) loadRecord(name string) *record {
	data, _ := host.ReadFile(s.path("running", name), maxRecordSize) // it may have just ended
	r, whole := &record{store: s, name: name, seals: map[string]string{}, bases: map[string]base{}}, false
	for row := range rows(data).all() {
		switch row.at(0) {
		case "launch":
			r.project, r.began, r.since, r.home, r.template = row.at(1), row.number(2), row.number(3), row.at(4), row.at(5)
		case "roots":
			r.roots = row.from(1)
		case "folders":
			r.folders = row.from(1)
		case "hooks":
			r.userHooks = row.from(1)
		case "seal":
			r.seals[row.at(1)] = row.at(2)
		case "base":
			r.bases[row.at(1)] = base{row.at(2), row.at(3)}
		case "linked":
			r.linked = append(r.linked, linkedPlace(row.at(1), row.at(2) == "true", row.at(3) == "true"))
		case "stand-in":
			r.standIns = slices.DeleteFunc(r.standIns, func(s *standIn) bool { return s.real == row.at(1) })
			r.standIns = append(r.standIns, &standIn{real: row.at(1), copy: row.at(2), synced: []byte(row.at(3))})
		case "portable":
			r.portables = append(r.portables, claude.Portable{Inside: row.at(1), Outside: row.at(2), Base: row.at(3), Quiet: row.at(4) == "true", Keys: row.from(5)})
		case "ending":
			r.ending = true
		case "whole":
			whole = true
		}
	}
	if !whole {
		return nil
	}
	return r
}

func linkedPlace(path string, folder, config bool) place {
	return place{name: path, why: "your own set-up links to it", folder: folder, atExit: folder, config: config}
}

func (s Store) recordNames() []string {
	entries, _ := os.ReadDir(s.path("running")) // there may have been no launch yet
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// neighbours returns the other launches that can write some of what this one can.
func (r *record) neighbours() map[string]*record {
	others := map[string]*record{}
	for _, name := range r.store.recordNames() {
		if name == r.name {
			continue
		}
		other := r.store.loadRecord(name)
		if other != nil && (slices.ContainsFunc(other.roots, r.writable) || slices.ContainsFunc(r.roots, other.writable)) {
			others[name] = other
		}
	}
	return others
}

// goesOn reports whether another launch is alive, and has its last sweep before it.
func (r *record) goesOn() bool {
	file, err := os.Open(r.store.path("running", r.name))
	if err != nil {
		return false
	}
	defer file.Close()
	return !r.ending && unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil
}

// rootOf returns the nearest root around a path, or "".
func (r *record) rootOf(path string) (nearest string) {
	for _, root := range r.roots {
		if len(root) > len(nearest) && policy.Within(path, root) {
			nearest = root
		}
	}
	return nearest
}

func (r *record) writable(path string) bool { return r.rootOf(path) != "" }

// sealOf returns the protected path that covers a path, if it still does. When
// the host replaces a file, the kernel takes its mount from every launch.
func (r *record) sealOf(path string, identify func(string) string) string {
	root := r.rootOf(path)
	for dir := range policy.Upward(path) {
		if len(dir) <= len(root) {
			break
		}
		if was := r.seals[dir]; was == byPath || was != "" && was == identify(dir) {
			return dir
		}
	}
	return ""
}

// sealedForAll reports whether only the user can have written a path.
func (r *record) sealedForAll(path string) bool {
	return r.sealOf(path, identity) != "" && !slices.ContainsFunc(slices.Collect(maps.Values(r.neighbours())), func(other *record) bool {
		return other.writable(path) && other.sealOf(path, identity) == ""
	})
}

// span is a time in which a launch could write a root.
type span struct{ from, to int64 }

// keepSpans notes for later launches when this one ran.
func (r *record) keepSpans() error {
	var line rows
	line.add(itoa(r.began), itoa(time.Now().UnixNano()))
	var errs []error
	for _, root := range r.roots {
		f, err := r.store.create(filepath.Join("spans", host.Key(root)), 0)
		if err == nil {
			_, err = f.Write(line)
			err = errors.Join(err, f.Close())
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (s Store) spans(root string) (spans []span) {
	data, _ := host.ReadFile(s.path("spans", host.Key(root)), maxRecordSize) // most folders have none
	for row := range rows(data).all() {
		spans = append(spans, span{row.number(0), row.number(1)})
	}
	return spans
}

// create opens one of the store's files for appending.
func (s Store) create(name string, flags int) (*os.File, error) {
	flags |= os.O_WRONLY | os.O_CREATE | os.O_APPEND
	f, err := os.OpenFile(s.path(name), flags, 0o600)
	if host.Absent(err) && os.MkdirAll(filepath.Dir(s.path(name)), 0o700) == nil {
		f, err = os.OpenFile(s.path(name), flags, 0o600)
	}
	return f, err
}

// Package home keeps a project's private home supplied with copies of the
// user's own settings. A copy is made again only when its source changes, so a
// warm launch pays a stat for each. The agent writes this home too, so nothing
// in it is trusted.
package home

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"cordon/internal/host"
	"cordon/internal/voice"
)

const maxFileSize = 64 << 20

// Home is the folder that a project's launches see as the user's home.
type Home struct {
	State string // the project's state folder
	// MayCopy says whether a host file may be copied in.
	MayCopy func(path string) bool
}

// Dir is where the private home lies on the host.
func (h Home) Dir() string { return filepath.Join(h.State, "home") }

// Seed makes some of the private home's files from the user's.
type Seed struct {
	Name string
	Make func(*Copier) error
}

// made is the record of one seed's last run.
type made struct {
	Sources host.Stamps `json:"sources"`
	Outputs []string    `json:"outputs"`
}

// Refresh creates the home, and runs the seeds that are out of date.
func (h Home) Refresh(seeds []Seed) error {
	records := h.records()
	if !slices.ContainsFunc(seeds, func(s Seed) bool { return h.outdated(records[s.Name]) }) {
		return os.MkdirAll(h.Dir(), 0o700)
	}
	unlock, err := host.Lock(h.State)
	if err != nil {
		return err
	}
	defer unlock()
	if err := os.MkdirAll(h.Dir(), 0o700); err != nil {
		return err
	}
	records = h.records()
	for _, seed := range seeds {
		if h.outdated(records[seed.Name]) {
			if records[seed.Name], err = h.run(seed, records[seed.Name]); err != nil {
				return err
			}
		}
	}
	data, err := json.Marshal(records)
	if err != nil {
		return err
	}
	return host.WriteIn(h.State, "seeds.json", data)
}

// records is a cache: without it, every seed runs again.
func (h Home) records() map[string]made {
	var records map[string]made
	data, err := host.ReadFile(filepath.Join(h.State, "seeds.json"), maxFileSize)
	if err != nil || json.Unmarshal(data, &records) != nil || records == nil {
		return map[string]made{}
	}
	return records
}

func (h Home) stamp(path string) host.Stamp {
	if stamp := host.StampOf(path); stamp != "" && h.MayCopy(path) {
		return stamp
	}
	return ""
}

func (h Home) outdated(last made) bool {
	for path, stamp := range last.Sources {
		if h.stamp(path) != stamp {
			return true
		}
	}
	return last.Sources == nil || slices.ContainsFunc(last.Outputs, func(name string) bool {
		_, err := os.Lstat(filepath.Join(h.Dir(), name))
		return err != nil
	})
}

func (h Home) run(seed Seed, last made) (made, error) {
	c := &Copier{home: h, made: made{Sources: host.Stamps{}}}
	if err := seed.Make(c); err != nil {
		return made{}, err
	}
	for _, name := range last.Outputs {
		if !slices.Contains(c.made.Outputs, name) {
			if err := h.Remove(name); err != nil {
				return made{}, err
			}
		}
	}
	return c.made, nil
}

// Read returns a file of the private home, or nil if there is no usable one.
func (h Home) Read(name string) []byte {
	data, _ := host.ReadIn(h.Dir(), name, maxFileSize)
	return data
}

// Base returns what a merged file was last made from, or nil. It lies outside the home.
func (h Home) Base(name string) []byte {
	data, _ := host.ReadFile(filepath.Join(h.State, "base", filepath.Base(name)), maxFileSize)
	return data
}

// SetBase records that.
func (h Home) SetBase(name string, data []byte) error {
	if bytes.Equal(h.Base(name), data) {
		return nil
	}
	return host.WriteIn(h.State, filepath.Join("base", filepath.Base(name)), data)
}

// Write replaces a file of the private home.
func (h Home) Write(name string, data []byte) error {
	return h.obstacle(name, host.WriteIn(h.Dir(), name, data))
}

// Remove deletes a file of the private home, if it is there.
func (h Home) Remove(name string) error {
	root, err := os.OpenRoot(h.Dir())
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.Remove(name); err != nil && !host.Absent(err) {
		return h.obstacle(name, err)
	}
	return nil
}

func (h Home) obstacle(name string, err error) error {
	return voice.Advise(err, "check that the disk has room, and remove whatever stands in the way of "+filepath.Join(h.Dir(), name))
}

// Copier is a seed's access to both homes. It notes what the seed touches.
type Copier struct {
	home Home
	made made
}

// Source reads a host file. It is nil when the file is absent or must stay out.
func (c *Copier) Source(path string) ([]byte, error) {
	if c.made.Sources[path] = c.home.stamp(path); c.made.Sources[path] == "" {
		return nil, nil
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, nil // such as a link to /dev/null
	}
	data, err := host.ReadFile(path, maxFileSize)
	if err != nil {
		return nil, voice.Advise(fmt.Errorf("copy your settings into the sandbox: %w", err), "make "+path+" readable, or deny it in your policy")
	}
	return data, nil
}

// Put writes a copy, which is removed again when the seed stops making it.
func (c *Copier) Put(name string, data []byte) error {
	c.made.Outputs = append(c.made.Outputs, name)
	return c.home.Write(name, data)
}

// Merge rewrites a file that also holds the project's own state, and so is never removed.
func (c *Copier) Merge(name string, merge func(current []byte) ([]byte, error)) error {
	data, err := merge(c.home.Read(name))
	if err != nil {
		return err
	}
	return c.home.Write(name, data)
}

// Home is the home that the seed is for.
func (c *Copier) Home() Home { return c.home }

// Copy is a seed for one file, passed through a filter.
func Copy(source, name string, filter func([]byte) []byte) Seed {
	return Seed{Name: name + " from " + source, Make: func(c *Copier) error {
		data, err := c.Source(source)
		if data == nil {
			return err
		}
		return c.Put(name, filter(data))
	}}
}

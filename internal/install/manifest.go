package install

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"cordon/internal/host"
)

const (
	manifestFormat  = 1
	maxManifestSize = 1 << 20
)

// kind says how an entry is put in place, checked and removed.
type kind string

const (
	ownFolder    kind = "folder"
	madeFolder   kind = "parent" // shared with others; it goes again only once it is empty
	program      kind = "program"
	generated    kind = "file"
	symlink      kind = "link"
	adminPolicy  kind = "policy" // written once, and then the administrator's
	startupLine  kind = "line"   // in a file of the system's
	manifestFile kind = "manifest"
)

func (k kind) mode() fs.FileMode {
	if k == program || k == ownFolder || k == madeFolder {
		return 0o755
	}
	return 0o644
}

// entry is one part of a system install. It is part of the stored format.
type entry struct {
	Path   string `json:"path"`
	Kind   kind   `json:"kind"`
	SHA256 string `json:"sha256,omitempty"`
	Target string `json:"target,omitempty"`
	UID    uint32 `json:"uid"`
	GID    uint32 `json:"gid"`
	Mode   string `json:"mode,omitempty"`
	Locked bool   `json:"locked"`
	// Optional marks a convenience. Confinement does not rest on it, so it is not
	// locked, and a launch does without it.
	Optional bool `json:"optional,omitempty"`

	data []byte // what is to be installed
}

func newEntry(k kind, path string, data []byte) entry {
	e := entry{Path: path, Kind: k, Mode: fmt.Sprintf("%04o", k.mode()), data: data}
	if k == program || k == generated {
		e.SHA256 = digest(data)
	}
	return e
}

func newLink(path, target string) entry { return entry{Path: path, Kind: symlink, Target: target} }

// lockable leaves out links, which Linux cannot lock: their folder holds them.
func (e entry) lockable() bool {
	return !e.Optional && (e.Kind == ownFolder || e.Kind == program || e.Kind == generated || e.Kind == manifestFile)
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// digestOf does not hold the file in memory, since a launch may call it.
func digestOf(path string) (string, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	sum := sha256.New()
	_, err = io.Copy(sum, io.LimitReader(f, maxProgramSize))
	return hex.EncodeToString(sum.Sum(nil)), err
}

// manifest is what a system install holds.
type manifest struct {
	Format  int     `json:"format"`
	Version string  `json:"version"`
	Source  string  `json:"source"` // the folder from which the programs came
	Files   []entry `json:"files"`
}

// readManifest believes only a file that nobody but root could have written,
// since root removes what it lists.
func readManifest(path string) (m manifest, err error) {
	info, err := os.Lstat(path)
	if host.Absent(err) {
		return m, fmt.Errorf("%s is missing", path)
	} else if err != nil {
		return m, err
	}
	if !rootAlone(info) {
		return m, fmt.Errorf("%s can be written by others than root", path)
	}
	data, err := host.ReadFile(path, maxManifestSize)
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(data, &m); err != nil {
		return manifest{}, fmt.Errorf("%s does not parse: %w", path, err)
	}
	if _, listed := m.find(SystemProgram); m.Format != manifestFormat || !listed {
		return manifest{}, fmt.Errorf("%s is not a manifest that this cordon knows", path)
	}
	return m, nil
}

func statOf(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

func rootAlone(info fs.FileInfo) bool { return statOf(info).Uid == 0 && info.Mode()&0o022 == 0 }

func (m manifest) find(path string) (entry, bool) {
	if i := slices.IndexFunc(m.Files, func(e entry) bool { return e.Path == path }); i >= 0 {
		return m.Files[i], true
	}
	return entry{}, false
}

// and adds the entries that are at other paths.
func (m manifest) and(more []entry) manifest {
	m.Files = slices.Clone(m.Files)
	for _, e := range more {
		if _, ok := m.find(e.Path); !ok {
			m.Files = append(m.Files, e)
		}
	}
	return m
}

// as returns the manifest as a file to install.
func (m manifest) as(path string) entry {
	data, _ := json.MarshalIndent(m, "", "  ") // it holds only text and numbers
	return newEntry(manifestFile, path, append(data, '\n'))
}

// recorded returns all that earlier runs may have put in place, finished or not.
func recorded() manifest {
	installed, _ := readManifest(manifestPath) // a damaged one lists nothing
	unfinished, _ := readManifest(journalPath)
	return installed.and(unfinished.Files)
}

// Package gitrepo reads a git repository that an agent may have written, without
// running git: its configuration, and what a commit or a push would carry. All
// reading is bounded, and whatever is damaged or beyond the bounds is passed over.
package gitrepo

import (
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"cordon/internal/policy"
)

const (
	maxFileSize  = 1 << 20  // of a file or object that is looked into
	maxIndexSize = 32 << 20 // of the index and of packed-refs
	maxBytes     = 128 << 20
	maxEntries   = 50_000 // of one folder
	maxTreeDepth = 64
	maxTime      = time.Second
)

// Disk opens regular files and folders, and only those that may be read.
type Disk interface {
	Open(path string) (*os.File, error)
}

// Repo is a repository, for the length of one question.
type Repo struct {
	Work   string // the work tree
	Git    string // its git folder
	Common string // the one that worktrees share

	disk     Disk
	hashSize int
	bytes    int // read so far
	deadline time.Time
	packs    []pack // nil until needed
	trees    map[hash]tree
	packed   map[string]hash
	staged   map[string]Staged
	config   Config
}

// hash is an object's name, as raw bytes.
type hash string

// Find returns the repository around dir, or nil.
func Find(disk Disk, dir string) *Repo {
	for work := range policy.Upward(dir) {
		if r := Open(disk, path.Join(work, ".git"), work); r != nil {
			return r
		}
	}
	return nil
}

// Open returns the repository with the given git folder, or nil.
func Open(disk Disk, git, work string) *Repo {
	r := &Repo{Work: work, Git: git, disk: disk, hashSize: 20, deadline: time.Now().Add(maxTime)}
	if link, ok := strings.CutPrefix(r.line(git), "gitdir: "); ok {
		r.Git = policy.Base{Dir: work}.Abs(link)
	}
	if r.line(r.Git+"/HEAD") == "" {
		return nil
	}
	r.Common = policy.Base{Dir: r.Git}.Abs(r.line(r.Git + "/commondir"))
	if r.config.Parse(r.read(r.Common+"/config", maxFileSize), nil); r.config.Get("extensions.objectformat") == "sha256" {
		r.hashSize = 32
	}
	return r
}

// Config returns the repository's own settings, without the files that they include.
func (r *Repo) Config() Config { return r.config }

// exhausted reports whether the bounds on reading have been reached.
func (r *Repo) exhausted() bool { return r.bytes > maxBytes || time.Now().After(r.deadline) }

// read returns "" for a file that is missing or too large.
func (r *Repo) read(name string, limit int64) string {
	f, err := r.disk.Open(name)
	if err != nil {
		return ""
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || info.Size() > limit {
		return ""
	}
	var text strings.Builder
	text.Grow(int(info.Size()))
	n, err := io.Copy(&text, io.LimitReader(f, limit+1))
	if r.bytes += int(n); err != nil || n > limit {
		return ""
	}
	return text.String()
}

func (r *Repo) readAll(from io.Reader, limit int64) []byte {
	data, err := io.ReadAll(io.LimitReader(from, limit+1))
	if r.bytes += len(data); err != nil || int64(len(data)) > limit {
		return nil
	}
	return data
}

func (r *Repo) line(name string) string { return strings.TrimSpace(r.read(name, 4096)) }

func (r *Repo) list(dir string) []fs.DirEntry {
	f, err := r.disk.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	entries, _ := f.ReadDir(maxEntries) // what was read before an error still counts
	return entries
}

// Branch returns the current branch, or "".
func (r *Repo) Branch() string {
	if branch, ok := strings.CutPrefix(r.line(r.Git+"/HEAD"), "ref: refs/heads/"); ok {
		return branch
	}
	return ""
}

func (r *Repo) parseHash(text string) hash {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != r.hashSize {
		return ""
	}
	return hash(raw)
}

// resolve looks a name up as git does. It knows no revision arithmetic.
func (r *Repo) resolve(name string) hash {
	if id := r.parseHash(name); id != "" {
		return id
	}
	for _, prefix := range []string{"", "refs/tags/", "refs/heads/"} {
		if id := r.ref(prefix + name); id != "" {
			return id
		}
	}
	return ""
}

func (r *Repo) ref(name string) hash {
	const maxLinks = 5
	for range maxLinks {
		dir := r.Common
		if name == "HEAD" {
			dir = r.Git
		}
		text := r.line(path.Join(dir, name))
		if text == "" {
			return r.packedRefs()[name]
		}
		var symbolic bool
		if name, symbolic = strings.CutPrefix(text, "ref: "); !symbolic {
			return r.parseHash(text)
		}
	}
	return ""
}

func (r *Repo) packedRefs() map[string]hash {
	if r.packed == nil {
		r.packed = map[string]hash{}
		for line := range strings.Lines(r.read(r.Common+"/packed-refs", maxIndexSize)) {
			if id, name, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, "refs/") {
				r.packed[name] = r.parseHash(id)
			}
		}
	}
	return r.packed
}

// refsUnder returns the tips of all references in a folder such as refs/remotes.
func (r *Repo) refsUnder(dir string) (tips []hash) {
	for name := range r.packedRefs() {
		if strings.HasPrefix(name, dir+"/") && !r.exhausted() {
			tips = append(tips, r.ref(name))
		}
	}
	for pending := []string{dir}; len(pending) > 0 && !r.exhausted(); pending = pending[1:] {
		for _, entry := range r.list(path.Join(r.Common, pending[0])) {
			if name := pending[0] + "/" + entry.Name(); entry.IsDir() {
				pending = append(pending, name)
			} else if !r.exhausted() {
				tips = append(tips, r.ref(name))
			}
		}
	}
	return tips
}

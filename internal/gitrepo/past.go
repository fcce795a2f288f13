package gitrepo

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	maxPastCommits = 500
	maxPastTime    = 5 * time.Second
)

// Version is a file as it was committed.
type Version struct {
	Mode string // as in a tree: 100644, 100755 or 120000
	Data []byte
}

// Past is the part of a repository's history that a caller vouches for. Every
// object in it is checked against its name, since the files could be forged.
type Past struct {
	repo     *Repo
	vouches  func(*os.File) bool
	queue    []hash
	branched bool // the branches have joined the queue
	seen     map[hash]bool
	roots    []hash // the trees of the commits found so far
	trees    map[hash]map[string]pastEntry
}

type pastEntry struct {
	mode string
	id   hash
}

// Past starts at HEAD and at every branch. vouches gets the file that holds a
// commit, or the pack index that lists it.
func (r *Repo) Past(vouches func(*os.File) bool) *Past {
	r.deadline = time.Now().Add(maxPastTime)
	return &Past{repo: r, vouches: vouches, queue: []hash{r.ref("HEAD")}, seen: map[hash]bool{}, trees: map[hash]map[string]pastEntry{}}
}

// Close releases the repository.
func (p *Past) Close() { p.repo.Close() }

// Latest returns a file as it is in the nearest commit to HEAD.
func (p *Past) Latest(file string) (Version, bool) {
	if len(p.roots) == 0 && !p.grow() {
		return Version{}, false
	}
	return p.version(p.lookup(p.roots[0], file))
}

// Versions yields each version of a file once, starting with the latest.
func (p *Past) Versions(file string) iter.Seq[Version] {
	return func(yield func(Version) bool) {
		given := map[pastEntry]bool{}
		for i := 0; i < len(p.roots) || p.grow(); i++ {
			if entry := p.lookup(p.roots[i], file); !given[entry] {
				given[entry] = true
				if version, ok := p.version(entry); ok && !yield(version) {
					return
				}
			}
		}
	}
}

func (p *Past) lookup(root hash, file string) pastEntry {
	entry := pastEntry{id: root}
	for name := range strings.SplitSeq(file, "/") {
		entry = p.tree(entry.id)[name]
	}
	return entry
}

func (p *Past) version(entry pastEntry) (Version, bool) {
	data, ok := p.object(entry.id, blobKind, "blob")
	return Version{entry.mode, data}, ok
}

// grow finds one more commit that is vouched for. Most questions are about what
// was just checked out, so the branches are listed only after HEAD has had its turn.
func (p *Past) grow() bool {
	if len(p.roots) == 0 && p.next() {
		return true
	}
	if !p.branched {
		p.branched = true
		p.queue = slices.Concat(p.queue, p.repo.refsUnder("refs/heads"), p.repo.refsUnder("refs/remotes"))
	}
	return p.next()
}

func (p *Past) next() bool {
	for len(p.queue) > 0 && len(p.seen) < maxPastCommits {
		id := p.queue[0]
		if p.queue = p.queue[1:]; p.seen[id] {
			continue
		}
		p.seen[id] = true
		data, _ := p.object(id, commitKind, "commit")
		header, _, _ := strings.Cut(string(data), "\n\n")
		var root hash
		for line := range strings.SplitSeq(header, "\n") {
			if key, value, _ := strings.Cut(line, " "); key == "parent" {
				p.queue = append(p.queue, p.repo.parseHash(value))
			} else if key == "tree" && root == "" {
				root = p.repo.parseHash(value)
			}
		}
		if root != "" && p.vouched(id) {
			p.roots = append(p.roots, root)
			return true
		}
	}
	return false
}

func (p *Past) vouched(id hash) bool {
	name := hex.EncodeToString([]byte(id))
	if f, err := p.repo.disk.Open(p.repo.Common + "/objects/" + name[:2] + "/" + name[2:]); err == nil {
		defer f.Close()
		// An old file could have come here with its folder, so it has to be this very commit.
		if p.vouches(f) && p.name(p.repo.inflate(f)) == id {
			return true
		}
	}
	for _, pack := range p.repo.openPacks() {
		if _, listed := pack.find(id); listed && p.vouches(pack.index) {
			return true
		}
	}
	return false
}

func (p *Past) name(object []byte) hash {
	if p.repo.hashSize == sha256.Size {
		sum := sha256.Sum256(object)
		return hash(sum[:])
	}
	sum := sha1.Sum(object)
	return hash(sum[:])
}

func (p *Past) object(id hash, kind int, word string) ([]byte, bool) {
	found, data := p.repo.object(id, 0)
	if found != kind || p.name(append(fmt.Appendf(nil, "%s %d\x00", word, len(data)), data...)) != id {
		return nil, false
	}
	return data, true
}

func (p *Past) tree(id hash) map[string]pastEntry {
	if entries, ok := p.trees[id]; ok {
		return entries
	}
	entries := map[string]pastEntry{}
	for data, _ := p.object(id, treeKind, "tree"); ; {
		header, rest, _ := bytes.Cut(data, []byte{0})
		if len(rest) < p.repo.hashSize {
			break
		}
		mode, name, _ := strings.Cut(string(header), " ")
		entries[name], data = pastEntry{mode, hash(rest[:p.repo.hashSize])}, rest[p.repo.hashSize:]
	}
	p.trees[id] = entries
	return entries
}

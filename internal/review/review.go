// Package review keeps a launch from leaving behind what the host would run
// without being asked: git's hooks and configuration, the client's settings,
// editor tasks and the like.
//
// A Watch records those places when a launch begins, and compares them while it
// runs and when it ends. What changed, and is neither harmless nor already the
// user's, is moved to a Shelf, from which the user accepts or drops it. A record
// outlives a killed launch, and Recover finishes its work.
//
// All that it looks at may be hostile. It opens nothing through a link, reads
// only regular files of a bounded size, and runs no program.
package review

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"cordon/internal/host"
)

const maxFileSize = 4 << 20 // a larger file is moved aside unread

// Kind is what stands at a path.
type Kind string

const (
	File    Kind = "file"
	Program Kind = "program" // a file that can be run
	Link    Kind = "link"
	Other   Kind = "other" // too large or not a regular file, and so never read
)

// content is one version of a path. For a Link, data is its text, and for Other its stamp.
type content struct {
	kind Kind
	perm fs.FileMode
	data []byte
}

// id names a version of a path, or of one setting in it.
func (c content) id(path, key string) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %s\n", path, key, c.kind)
	sum.Write(c.data)
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

func (c content) regular() bool { return c.kind == File || c.kind == Program }

func (c content) encode() []byte {
	return append(fmt.Appendf(nil, "%s %o\n", c.kind, c.perm), c.data...)
}

func loadContent(path string) (c content, err error) {
	data, err := host.ReadFile(path, 2*maxFileSize)
	if err != nil {
		return c, err
	}
	header, rest, _ := bytes.Cut(data, []byte("\n"))
	if _, err := fmt.Sscanf(string(header), "%s %o", &c.kind, &c.perm); err != nil {
		return c, fmt.Errorf("%s is damaged: %w", path, err)
	}
	c.data = rest
	return c, nil
}

// Store is all of this package's state, for all of a user's projects.
type Store struct{ Dirs host.Dirs }

// The folder's name carries the version of the formats in it.
func (s Store) path(names ...string) string {
	return filepath.Join(s.Dirs.State, "review-v1", filepath.Join(names...))
}

// knows reports whether a version has been the user's own, or was accepted.
func (s Store) knows(id string) bool {
	_, err := os.Lstat(s.path("known", id))
	return err == nil
}

// learn keeps a version as one that needs no review, and that can be put back.
func (s Store) learn(id string, c content) error {
	if s.knows(id) {
		return nil
	}
	return s.write(filepath.Join("known", id), c.encode())
}

// recall returns a known version of a path, if it is still whole.
func (s Store) recall(path, id string) (content, bool) {
	c, err := loadContent(s.path("known", id))
	return c, err == nil && c.id(path, "") == id
}

func (s Store) write(name string, data []byte) error {
	if err := os.MkdirAll(s.path(), 0o700); err != nil {
		return err
	}
	return host.WriteIn(s.path(), name, data)
}

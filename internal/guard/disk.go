package guard

import (
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"cordon/internal/claude"
	"cordon/internal/guard/shell"
	"cordon/internal/policy"
)

// This file is the guard's view of the launch's files: what is on disk where
// the agent can write, overlaid with what the command in hand has written.

const (
	maxScript  = 256 << 10 // a file that a command runs or expands
	maxEdited  = 8 << 20
	maxListing = 1024
	// Past this many paths in one call, names are judged as they are spelled.
	maxResolved = 1024
)

func (c *check) close() {
	for _, root := range c.roots {
		root.Close()
	}
}

// resolve follows the links in an absolute path.
func (c *check) resolve(name string) string {
	clean := path.Clean(name)
	if c.resolved++; c.resolved > maxResolved {
		return clean
	}
	// A launch has its own /proc, /dev and client's folder, so the host's links there mean nothing.
	if strings.HasPrefix(clean, "/proc/") || strings.HasPrefix(clean, "/dev/") || c.Client.RoleOf(clean) != claude.Unrelated && c.shared(clean) == "" {
		return clean
	}
	if place, err := c.resolver.Resolve(name); err == nil {
		return place.Path
	}
	return clean
}

// shared returns the folder, shared with the launch, that holds a clean path.
// It is empty where the launch would not see what the host has.
func (c *check) shared(name string) string {
	verdict := c.policy.File(policy.Read, name)
	if !verdict.Allowed && !verdict.Grantable() {
		return ""
	}
	for _, dir := range []string{c.Project.Root, c.Project.GitDir} {
		if dir != "" && policy.Within(name, dir) {
			return dir
		}
	}
	if verdict.Allowed && verdict.Rule.Source.Layer != policy.Default {
		return verdict.Rule.Path
	}
	return ""
}

// asHome gives a path in the private home the name that it has on Linux.
func (c *check) asHome(name string) string {
	if c.Temp != "" && policy.Within(name, c.PrivateHome) {
		return c.Dirs.Home + name[len(c.PrivateHome):]
	}
	return name
}

// Open opens a regular file or a folder as the launch would find it. No link
// leads out of the shared folder or private home that it is in.
func (c *check) Open(name string) (*os.File, error) {
	name = c.asHome(path.Clean(name))
	dir := c.shared(name)
	rest := strings.TrimPrefix(name, dir)
	if dir == "" && c.PrivateHome != "" && policy.Within(name, c.Dirs.Home) {
		dir, rest = c.PrivateHome, name[len(c.Dirs.Home):]
	}
	if dir == "" {
		return nil, fs.ErrNotExist
	}
	root := c.roots[dir]
	if root == nil {
		var err error
		if root, err = os.OpenRoot(dir); err != nil {
			return nil, err
		}
		put(&c.roots, dir, root)
	}
	// Opening a device can have effects, so the kind is checked before as well as after.
	plain := func(info fs.FileInfo, err error) bool { return err == nil && (info.Mode().IsRegular() || info.IsDir()) }
	if !plain(root.Stat("." + rest)) {
		return nil, fs.ErrNotExist
	}
	f, err := root.OpenFile("."+rest, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err == nil && !plain(f.Stat()) {
		f.Close()
		return nil, fs.ErrNotExist
	}
	return f, err
}

// stored returns a file's text as it is on disk.
func (c *check) stored(name string, limit int64) (string, bool) {
	f, err := c.Open(name)
	if err != nil {
		return "", false
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || info.Size() > limit {
		return "", false
	}
	data, err := io.ReadAll(io.LimitReader(f, limit))
	return string(data), err == nil
}

// current returns a file's text as the command has left it so far.
func (c *check) current(name string, limit int64) (string, bool) {
	if text := c.written[path.Clean(name)]; text != nil {
		return text.String(), true
	}
	if !shell.Known(name) {
		return "", false
	}
	return c.stored(c.resolve(name), limit)
}

// Content returns what a file holds, or Unknown.
func (c *check) Content(name string) string {
	if c.onServer || c.resolved > maxResolved && c.written[path.Clean(name)] == nil || c.file(fileAccess{path: name, kind: policy.Read}) != nil {
		return shell.Unknown
	}
	text, ok := c.current(name, maxScript)
	if !ok {
		return shell.Unknown
	}
	c.wasRead = append(c.wasRead, text)
	return text
}

// Glob expands a pattern in the last part of a path.
func (c *check) Glob(pattern string) (matches []string) {
	dir, base := path.Split(strings.TrimSuffix(pattern, "/"))
	if c.resolved++; c.onServer || c.resolved > maxResolved {
		return nil
	}
	f, err := c.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	entries, _ := f.ReadDir(maxListing) // a folder that cannot be listed has no matches
	for _, entry := range entries {
		if matchName(base, entry.Name()) && (entry.IsDir() || !strings.HasSuffix(pattern, "/")) {
			matches = append(matches, dir+entry.Name()+pattern[len(dir)+len(base):])
		}
	}
	slices.Sort(matches)
	return matches
}

// matchName matches one part of a path as the shell does.
func matchName(pattern, name string) bool {
	matches, _ := path.Match(strings.ReplaceAll(pattern, "[!", "[^"), name)
	return matches && (name[0] != '.' || pattern[0] == '.')
}

// Origin sees through a program that was copied or linked under another name.
func (c *check) Origin(name string) string {
	if source, ok := c.copies[path.Clean(name)]; ok {
		return source
	}
	// Elsewhere, links such as /bin/sh to busybox lose the name that matters.
	if shell.Known(name) && c.shared(path.Clean(name)) != "" {
		return c.resolve(name)
	}
	return name
}

func (c *check) untilde(name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		return c.Dirs.Home + name[1:]
	}
	return name
}

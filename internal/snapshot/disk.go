package snapshot

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/policy"
)

// Project is what a snapshot covers. Its paths are resolved.
type Project struct {
	Root   string `json:"root"`
	Main   string `json:"main"`              // the repository's main work tree
	GitDir string `json:"git_dir,omitempty"` // git's folder, when it is not Root/.git
}

// abs turns a path of the tree into one of the machine.
func (p Project) abs(path string) string {
	area, rest, _ := strings.Cut(path, "/")
	if area == gitArea {
		return filepath.Join(p.GitDir, rest)
	}
	return filepath.Join(p.Root, rest)
}

// pathOf is the reverse of abs. It is "" for what lies elsewhere.
func (p Project) pathOf(abs string) string {
	switch abs = filepath.Clean(abs); {
	case policy.Within(abs, p.Root):
		return workArea + abs[len(p.Root):]
	case p.GitDir != "" && policy.Within(abs, p.GitDir):
		return gitArea + abs[len(p.GitDir):]
	}
	return ""
}

// shown is a path as the user knows it.
func (p Project) shown(path string) string {
	if rest, ok := strings.CutPrefix(path, workArea+"/"); ok {
		return rest
	} else if path == workArea {
		return "."
	}
	return p.abs(path)
}

const (
	folderFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC
	fileFlags   = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
)

var errNotRegular = errors.New("not a regular file")

// disk reaches a project one folder at a time, and follows no link at all.
// os.Root would follow one that stays inside, say from src to .git/hooks.
type disk struct {
	Project
	chain  []openFolder // from an area down to the last folder asked for
	buffer []byte
}

type openFolder struct {
	path string
	fd   int
}

// at opens a folder. The descriptor lasts until one that is not in or below it is asked for.
func (d *disk) at(path string) (int, error) {
	for len(d.chain) > 0 {
		last := d.chain[len(d.chain)-1]
		if last.path == path {
			return last.fd, nil
		} else if strings.HasPrefix(path, last.path) && path[len(last.path)] == '/' {
			break
		}
		d.pop()
	}
	var fd int
	var err error
	if dir, name := split(path); dir == "" {
		fd, err = openExact(d.abs(path))
	} else if fd, err = d.at(dir); err == nil {
		fd, err = openat(fd, name, folderFlags|unix.O_NOFOLLOW)
	}
	if err == nil {
		d.chain = append(d.chain, openFolder{path, fd})
	}
	return fd, err
}

func (d *disk) pop() {
	unix.Close(d.chain[len(d.chain)-1].fd)
	d.chain = d.chain[:len(d.chain)-1]
}

func (d *disk) close() {
	for len(d.chain) > 0 {
		d.pop()
	}
}

// list returns up to most names in a folder, and whether there are more.
func (d *disk) list(path string, most int) (names []string, more bool, err error) {
	fd, err := d.at(path)
	if err != nil {
		return nil, false, err
	}
	if d.buffer == nil {
		d.buffer = make([]byte, 32<<10)
	}
	for len(names) <= most {
		n, err := again(func() (int, error) { return unix.ReadDirent(fd, d.buffer) })
		if err != nil || n == 0 {
			return names, false, err
		}
		_, _, names = unix.ParseDirent(d.buffer[:n], -1, slices.Grow(names, n/32))
	}
	return nil, true, nil
}

// openFile opens a regular file, and says how it is now.
func (d *disk) openFile(dir, name string, st *unix.Stat_t) (int, error) {
	fd, err := d.at(dir)
	if err != nil {
		return 0, err
	}
	if fd, err = openat(fd, name, fileFlags); err != nil {
		return 0, err
	}
	if err = unix.Fstat(fd, st); err == nil && kindOf(st) != file {
		err = errNotRegular
	}
	if err != nil {
		unix.Close(fd)
	}
	return fd, err
}

func (d *disk) regular(path string) (st unix.Stat_t, ok bool) {
	dir, name := split(path)
	if dir == "" {
		return st, false
	}
	fd, err := d.at(dir)
	ok = err == nil && lstat(fd, name, &st) == nil && kindOf(&st) == file
	return st, ok
}

// Open serves the reader of git repositories.
func (d *disk) Open(abs string) (*os.File, error) {
	path := d.pathOf(abs)
	st, ok := d.regular(path) // first, since opening a device can have effects
	if !ok {
		return nil, fs.ErrNotExist
	}
	dir, name := split(path)
	fd, err := d.openFile(dir, name, &st)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), abs), nil
}

// text returns the start of a file, or "".
func (d *disk) text(path string, limit int64) string {
	f, err := d.Open(d.abs(path))
	if err != nil {
		return ""
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, limit)) // what was read before an error still counts
	return string(data)
}

// again repeats a call that one of the runtime's signals has cut short, as they can on FUSE and CIFS.
func again(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

func openat(dir int, name string, flags int) (int, error) {
	return again(func() (int, error) { return unix.Openat(dir, name, flags, 0o600) })
}

func lstat(dir int, name string, st *unix.Stat_t) error {
	_, err := again(func() (int, error) { return 0, unix.Fstatat(dir, name, st, unix.AT_SYMLINK_NOFOLLOW) })
	return err
}

func kindOf(st *unix.Stat_t) kind {
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return file
	case unix.S_IFLNK:
		return link
	case unix.S_IFDIR:
		return folder
	}
	return special
}

// describe takes what a stat says.
func (n *node) describe(st *unix.Stat_t) {
	n.kind, n.uid, n.gid = kindOf(st), st.Uid, st.Gid
	switch n.kind {
	case folder:
		n.mode, n.stamp = modeOf(st)&0o7777, stamp{}
	case link:
		n.stamp = stampOf(st)
	default:
		n.mode, n.stamp = modeOf(st)&0o777, stampOf(st) // undo makes no setuid program
	}
}

func stampOf(st *unix.Stat_t) stamp { return stamp{st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano()} }

// gone reports an error that says that an entry was removed or replaced.
func gone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENXIO) || errors.Is(err, errNotRegular)
}

// exhausted reports an error that is about this process, and not about a file.
func exhausted(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM)
}

func modeOf(st *unix.Stat_t) uint32 { return uint32(st.Mode) } //nolint:unconvert // narrower on macOS

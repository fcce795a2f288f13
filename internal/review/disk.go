package review

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/kernel"
)

// Every path here is absolute and was free of links when it was found. One that
// has a link in it by now is an error, never a way to somewhere else.

// status is a path's own metadata.
type status unix.Stat_t

func lstat(path string) (*status, error) {
	var st unix.Stat_t
	if err := unix.Lstat(path, &st); err != nil {
		return nil, pathError("look at", path, err)
	}
	return (*status)(&st), nil
}

func fstat(f *os.File) (*status, error) {
	var st unix.Stat_t
	return (*status)(&st), pathError("look at", f.Name(), unix.Fstat(int(f.Fd()), &st))
}

func (st *status) is(kind uint32) bool { return st != nil && uint32(st.Mode)&unix.S_IFMT == kind } //nolint:unconvert // narrower on macOS
func (st *status) isDir() bool         { return st.is(unix.S_IFDIR) }
func (st *status) isLink() bool        { return st.is(unix.S_IFLNK) }
func (st *status) isFile() bool        { return st.is(unix.S_IFREG) }
func (st *status) perm() fs.FileMode   { return fs.FileMode(st.Mode).Perm() }
func (st *status) stamp() string       { return kernel.Stamp((*unix.Stat_t)(st)) }

// changed is the time that no program can set.
func (st *status) changed() int64 { return st.Ctim.Nano() }

func (st *status) age() time.Duration { return time.Since(time.Unix(0, st.changed())) }

// settledStamp is empty while another change could still get the same stamp,
// since the kernel dates files by a coarse clock.
func (st *status) settledStamp() string {
	if st.age() < 20*time.Millisecond {
		return ""
	}
	return st.stamp()
}

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// open gives only regular files and folders, and never waits on a FIFO.
func open(path string, flags int) (*os.File, *status, error) {
	fd, err := openWithoutLinks(path, flags|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil, nil, pathError("open", path, err)
	}
	f := os.NewFile(uintptr(fd), path)
	st, err := fstat(f)
	if err == nil && !st.isFile() && !st.isDir() {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, st, nil
}

func readFile(path string, limit int64) ([]byte, error) {
	f, st, err := open(path, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if st.Size > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, limit>>20)
	}
	data := make([]byte, st.Size)
	n, err := io.ReadFull(f, data)
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		err = nil // it has shrunk
	}
	return data[:n], err
}

// readContent describes whatever it cannot read as Other.
func readContent(path string, st *status) content {
	if st.isLink() {
		if target, err := os.Readlink(path); err == nil {
			return content{Link, 0, []byte(target)}
		}
	} else if st.isFile() {
		if data, err := readFile(path, maxFileSize); err == nil && st.perm()&0o111 != 0 {
			return content{Program, st.perm(), data}
		} else if err == nil {
			return content{File, st.perm(), data}
		}
	}
	return unread(st)
}

func unread(st *status) content { return content{Other, 0, []byte(st.stamp())} }

// entry is a name in a folder, behind a letter for its type.
type entry string

func (e entry) name() string { return string(e[1:]) }
func (e entry) isDir() bool  { return e[0] == 'd' }
func (e entry) isLink() bool { return e[0] == 'L' }

// list returns at most limit of a folder's entries.
func list(dir string, limit int) ([]string, error) {
	fd, err := openWithoutLinks(dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, pathError("list", dir, err)
	}
	f := os.NewFile(uintptr(fd), dir)
	defer f.Close()
	found, err := f.ReadDir(limit)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	entries := make([]string, len(found))
	for i, e := range found {
		entries[i] = e.Type().String()[:1] + e.Name()
	}
	return entries, err
}

// openedFolder makes many stats below one folder cheaper.
type openedFolder int

func openFolder(path string) (openedFolder, error) {
	fd, err := openWithoutLinks(path, unix.O_RDONLY|unix.O_DIRECTORY)
	return openedFolder(fd), err
}

func (f openedFolder) Close() { unix.Close(int(f)) }

func (f openedFolder) stat(name string) *status {
	var st unix.Stat_t
	if unix.Fstatat(int(f), name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return nil
	}
	return (*status)(&st)
}

// inFolder acts on a path through its folder, which a launch may have made read-only.
func inFolder(op, path string, do func(dir int, name string) error) error {
	attempt := func() error {
		dir, err := openWithoutLinks(filepath.Dir(path), unix.O_RDONLY|unix.O_DIRECTORY)
		if err != nil {
			return err
		}
		defer unix.Close(dir)
		return do(dir, filepath.Base(path))
	}
	err := attempt()
	if errors.Is(err, unix.EACCES) && reopen(filepath.Dir(path)) == nil {
		err = attempt()
	}
	return pathError(op, path, err)
}

// reopen gives the owner of a folder all rights to it.
func reopen(dir string) error {
	st, err := lstat(dir)
	if err != nil {
		return err
	}
	return pathError("open up", dir, chmodFolder(dir, uint32(st.perm()|0o700)))
}

func remove(path string) error {
	return inFolder("remove", path, func(dir int, name string) error {
		if err := unix.Unlinkat(dir, name, 0); !errors.Is(err, unix.ENOENT) {
			return err
		}
		return nil
	})
}

func rename(path, to string) error {
	return inFolder("move", path, func(from int, name string) error {
		dir, err := openWithoutLinks(filepath.Dir(to), unix.O_RDONLY|unix.O_DIRECTORY)
		if err != nil {
			return err
		}
		defer unix.Close(dir)
		return unix.Renameat(from, name, dir, filepath.Base(to))
	})
}

// put replaces whatever file or link stands at a path, in one step.
func put(path string, c content) error {
	return inFolder("write", path, func(dir int, name string) error {
		temp := ".cordon-" + rand.Text() + asideSuffix
		err := create(dir, temp, c)
		if err == nil {
			err = unix.Renameat(dir, temp, dir, name)
		}
		if err != nil {
			_ = unix.Unlinkat(dir, temp, 0)
		}
		return err
	})
}

func create(dir int, name string, c content) error {
	if c.kind == Link {
		if err := unix.Symlinkat(string(c.data), dir, name); err != nil {
			return err
		}
		return giveToOwner(dir, name)
	}
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), name)
	_, err = f.Write(c.data)
	return errors.Join(err, f.Chmod(c.perm), f.Close(), giveToOwner(dir, name))
}

// giveToOwner keeps root from leaving files of its own in another user's project.
func giveToOwner(dir int, name string) error {
	var st unix.Stat_t
	if os.Geteuid() != 0 || unix.Fstat(dir, &st) != nil || st.Uid == 0 {
		return nil //nolint:nilerr // nobody else to give it to
	}
	return unix.Fchownat(dir, name, int(st.Uid), int(st.Gid), unix.AT_SYMLINK_NOFOLLOW)
}

func makeFolders(path string) error {
	if _, err := lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolders(filepath.Dir(path)); err != nil {
		return err
	}
	return inFolder("make", path, func(dir int, name string) error {
		if err := unix.Mkdirat(dir, name, 0o755); err != nil {
			return err
		}
		return giveToOwner(dir, name)
	})
}

var errGitBusy = errors.New("git is writing it, or has left its lock behind")

// editConfig changes one of git's files under git's own lock. It writes in
// place, because a rename would take the file's mount from running launches.
func editConfig(path string, edit func(text []byte) ([]byte, error)) error {
	lock := path + ".lock"
	err := inFolder("lock", lock, func(dir int, name string) error { return create(dir, name, content{kind: File, perm: 0o600}) })
	if errors.Is(err, fs.ErrExist) {
		return pathError("lock", path, errGitBusy)
	} else if err != nil {
		return err
	}
	return errors.Join(rewrite(path, edit), remove(lock))
}

func rewrite(path string, edit func([]byte) ([]byte, error)) error {
	before, err := readFile(path, maxFileSize)
	if err != nil {
		return err
	}
	after, err := edit(before)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	f, _, err := open(path, unix.O_WRONLY)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(after, 0); err != nil { // such as a full disk
		after = before
		_, _ = f.WriteAt(before, 0)
	}
	return errors.Join(err, f.Truncate(int64(len(after))), f.Close())
}

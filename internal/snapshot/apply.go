package snapshot

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const randomSize = 26 // of rand.Text

// applier carries out a plan. After each system call, the project holds every
// file either as it was or as it should be.
type applier struct {
	*plan
	disk    *disk
	data    *reader
	renamed map[string]string // by path, the new path of what was in the way
	failed  []error
}

// run goes on past a step that fails, to put back as much as it can.
func (a *applier) run(strays []string) {
	for _, path := range strays {
		a.note(path, a.inFolder(path, func(fd int, name string) error { return unix.Unlinkat(fd, name, 0) }))
	}
	for _, s := range a.steps {
		err := a.step(s)
		if a.note(s.path, err); err != nil && s.phase == holdBranch {
			break // packed-refs is all that has this branch
		}
	}
	for _, area := range a.want.children {
		if fd, err := a.disk.at(area.name); err == nil {
			a.note(area.name, flush(fd))
		}
	}
}

func (a *applier) note(path string, err error) {
	if err != nil {
		a.failed = append(a.failed, fmt.Errorf("%s: %w", a.shown(path), err))
	}
}

func (a *applier) step(s step) error {
	switch {
	case s.phase == setMode:
		return a.finishFolder(s)
	case s.phase == remove:
		return a.inFolder(s.path, func(fd int, name string) error { return a.remove(fd, name, s.have) })
	case s.phase == holdBranch:
		return a.holdBranch(s)
	case s.want.kind == folder:
		if err := a.makeFolder(s); err != nil {
			return err
		}
		return a.finishFolder(s)
	}
	return a.inFolder(s.path, func(fd int, name string) error {
		return a.viaTemp(fd, s.want, func(temp string) error {
			if err := a.clear(fd, name, s); err != nil {
				return err
			}
			return unix.Renameat(fd, temp, fd, name)
		})
	})
}

// inFolder changes an entry, also in a folder that is read-only.
func (a *applier) inFolder(path string, change func(fd int, name string) error) error {
	dir, name := split(path)
	fd, err := a.disk.at(dir)
	if err != nil {
		return err
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	if mode := modeOf(&st) & 0o7777; mode&0o200 == 0 && unix.Fchmod(fd, mode|0o200) == nil {
		return errors.Join(change(fd, name), unix.Fchmod(fd, mode))
	}
	return change(fd, name)
}

// captured reports whether what is on disk can be had from the store again.
func (a *applier) captured(have *node, st *unix.Stat_t) bool {
	// Not by the change time, which moves when another name of the same file is removed.
	now := stampOf(st)
	return have.holds(kindOf(st)) && have.inode == now.inode && have.size == now.size && have.modified == now.modified &&
		(have.kind == link || a.data.copyTo(io.Discard, have.blob, have.size) == nil)
}

// remove leaves what is no longer as it was saved. The check after the undo finds it.
func (a *applier) remove(fd int, name string, have *node) error {
	var st unix.Stat_t
	err := lstat(fd, name, &st)
	if err == nil && have.kind == folder {
		err = unix.Unlinkat(fd, name, unix.AT_REMOVEDIR)
	} else if err == nil && a.captured(have, &st) {
		err = unix.Unlinkat(fd, name, 0)
	}
	if gone(err) || errors.Is(err, unix.ENOTEMPTY) {
		return nil
	}
	return err
}

// clear renames what is at a name, unless it is saved and so may be replaced.
func (a *applier) clear(fd int, name string, s step) error {
	var st unix.Stat_t
	if err := lstat(fd, name, &st); errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil || s.want.kind != folder && kindOf(&st) != folder && a.captured(s.have, &st) {
		return err
	}
	kept := keptPrefix + strings.ToLower(rand.Text()[:8]) + "-" + strings.ToValidUTF8(name[:min(len(name), 200)], "")
	to := a.disk.chain[len(a.disk.chain)-1]
	// Among refs or objects, git would still read it.
	if i := slices.IndexFunc(a.disk.chain, func(f openFolder) bool { return f.path == a.gitFolderOf(s) }); i >= 0 {
		to = a.disk.chain[i]
	}
	if err := unix.Renameat(fd, name, to.fd, kept); err != nil {
		return err
	}
	a.renamed[s.path] = a.shown(join(to.path, kept))
	return nil
}

func (a *applier) makeFolder(s step) error {
	if s.path == gitArea {
		fd, err := openExact(filepath.Dir(a.GitDir))
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return unix.Mkdirat(fd, filepath.Base(a.GitDir), 0o700)
	}
	return a.inFolder(s.path, func(fd int, name string) error {
		if err := a.clear(fd, name, s); err != nil {
			return err
		}
		return unix.Mkdirat(fd, name, 0o700)
	})
}

func (a *applier) finishFolder(s step) error {
	fd, err := a.disk.at(s.path)
	if err != nil {
		return err
	}
	return a.setMode(fd, s.want)
}

func (a *applier) setMode(fd int, want *node) error {
	if a.owners {
		if err := unix.Fchown(fd, int(want.uid), int(want.gid)); err != nil {
			return err
		}
	}
	return unix.Fchmod(fd, want.mode)
}

// viaTemp makes a file or a link under a name of its own, for place to move.
func (a *applier) viaTemp(fd int, want *node, place func(temp string) error) (err error) {
	temp := tempPrefix + rand.Text()[:randomSize]
	if want.kind == file {
		err = a.writeFile(fd, temp, want)
	} else if err = unix.Symlinkat(want.text, fd, temp); err == nil && a.owners {
		err = unix.Fchownat(fd, temp, int(want.uid), int(want.gid), unix.AT_SYMLINK_NOFOLLOW)
	}
	if err == nil {
		err = place(temp)
	}
	if err != nil {
		_ = unix.Unlinkat(fd, temp, 0) // or else by the next undo
	}
	return err
}

func (a *applier) writeFile(dir int, name string, want *node) error {
	fd, err := openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), name)
	if want.inline() {
		_, err = f.WriteString(want.text)
	} else {
		err = a.data.copyTo(f, want.blob, want.size)
	}
	// A source file must look new to a build tool. git compares its index's time with the files'.
	if err = errors.Join(err, a.setMode(fd, want), f.Close()); err != nil || want.role == work || want.inline() {
		return err
	}
	times := []unix.Timespec{unix.NsecToTimespec(time.Now().UnixNano()), unix.NsecToTimespec(want.modified)}
	return unix.UtimesNanoAt(dir, name, times, unix.AT_SYMLINK_NOFOLLOW)
}

func (a *applier) holdBranch(s step) error {
	dir, _ := split(s.path)
	if err := a.makeFolders(dir); err != nil {
		return err
	}
	return a.inFolder(s.path, func(fd int, name string) error {
		var st unix.Stat_t
		if err := lstat(fd, name, &st); !errors.Is(err, unix.ENOENT) {
			return err // or its worktree has just moved it
		}
		return a.viaTemp(fd, s.want, func(temp string) error { return unix.Renameat(fd, temp, fd, name) })
	})
}

func (a *applier) makeFolders(path string) error {
	dir, _ := split(path)
	if _, err := a.disk.at(path); dir == "" || !errors.Is(err, unix.ENOENT) {
		return err
	}
	if err := a.makeFolders(dir); err != nil {
		return err
	}
	return a.inFolder(path, func(fd int, name string) error { return unix.Mkdirat(fd, name, 0o777) })
}

// inline reports the node of a branch that is held, whose content is its text.
func (n *node) inline() bool { return n.name == "" }

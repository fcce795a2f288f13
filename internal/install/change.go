package install

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
	"cordon/internal/voice"
)

// While a file is replaced, its next and its last content lie beside it, under
// names that no reader of a folder of additions takes.
func staged(path string) string { return aside(path, "new") }
func kept(path string) string   { return aside(path, "old") }

func aside(path, age string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".cordon-"+age)
}

// change is a series of steps that can be taken back. Each notes its undoing
// before it acts, so an undoing must be harmless if the step got nowhere.
type change struct{ undo []func() error }

func (c *change) onFailure(undo func() error) { c.undo = append(c.undo, undo) }

func (c *change) rollBack() (err error) {
	for _, undo := range slices.Backward(c.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

func discard(paths ...string) error {
	for _, path := range paths {
		if _, err := remove(path); err != nil {
			return err
		}
	}
	return nil
}

func (c *change) unlock(path string) error {
	was, err := unlock(path)
	if was {
		c.onFailure(func() error { return lock(path) })
	}
	return err
}

// folder leaves a folder there, unlocked, and root's alone.
func (c *change) folder(e entry) error {
	info, err := os.Lstat(e.Path)
	switch {
	case host.Absent(err):
		c.onFailure(func() error { return discard(e.Path) })
		err = os.Mkdir(e.Path, e.Kind.mode())
	case err == nil && !info.IsDir():
		return voice.Advise(fmt.Errorf("%s is not a folder", e.Path), "sudo rm "+voice.Word(e.Path))
	case err == nil:
		err = c.unlock(e.Path)
	}
	if err != nil {
		return err
	}
	return own(e.Path, e.Kind.mode())
}

// own does not leave these to the umask, or to the folder's group.
func own(path string, mode os.FileMode) error {
	if err := os.Chown(path, 0, 0); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

// stage writes an entry beside its place, all the way to the disk.
func (c *change) stage(e entry) error {
	next := staged(e.Path)
	if err := discard(next); err != nil {
		return err
	}
	c.onFailure(func() error { return discard(next) })
	if e.Kind == symlink {
		if err := os.Symlink(e.Target, next); err != nil {
			return err
		}
		return os.Lchown(next, 0, 0)
	}
	mode, uid, gid := e.Kind.mode(), 0, 0
	if info, err := os.Stat(e.Path); err == nil && e.Kind == startupLine {
		mode, uid, gid = info.Mode().Perm(), int(statOf(info).Uid), int(statOf(info).Gid)
	}
	f, err := os.OpenFile(next, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(e.data)
	return errors.Join(err, f.Chown(uid, gid), f.Chmod(mode), f.Sync(), f.Close())
}

// keep gives what is at path a second name, from which a failure brings it back.
func (c *change) keep(path string) error {
	last := kept(path)
	if err := discard(last); err != nil {
		return err
	}
	switch info, err := os.Lstat(path); {
	case host.Absent(err):
		c.onFailure(func() error { return discard(path) })
		return nil
	case err != nil:
		return err
	case info.IsDir():
		return voice.Advise(fmt.Errorf("a folder is in the place of %s", path), "move it away")
	}
	if err := c.unlock(path); err != nil {
		return err
	}
	if err := unix.Linkat(unix.AT_FDCWD, path, unix.AT_FDCWD, last, 0); err != nil {
		return fmt.Errorf("cannot replace %s: %w", path, err)
	}
	c.onFailure(func() error {
		if _, err := unlock(path); err != nil {
			return err
		}
		now, _ := os.Lstat(path) // it may be gone
		if earlier, err := os.Lstat(last); err == nil && os.SameFile(now, earlier) {
			return discard(last) // it was never replaced, and a rename would likely fail as that one did
		}
		return os.Rename(last, path)
	})
	return nil
}

// swap puts what was staged in place, in one step.
func (c *change) swap(path string) error {
	if err := c.keep(path); err != nil {
		return err
	}
	return os.Rename(staged(path), path)
}

// drop takes away a file that the install no longer has.
func (c *change) drop(path string) error {
	if err := c.keep(path); err != nil {
		return err
	}
	return discard(path)
}

// put stages and swaps at once.
func (c *change) put(e entry) error {
	if err := c.stage(e); err != nil {
		return err
	}
	return c.swap(e.Path)
}

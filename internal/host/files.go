package host

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Never waits on a FIFO, and never takes a terminal.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY

// ReadFile reads one of the user's own files: regular, and at most limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := os.OpenFile(path, readFlags, 0)
	if err != nil {
		return nil, err
	}
	return readRegular(f, limit)
}

// ReadIn is ReadFile for a file that an agent could have written: links cannot
// lead out of dir.
func ReadIn(dir, name string, limit int64) ([]byte, error) {
	// Lstat first, because a folder may be searchable without being readable.
	if _, err := os.Lstat(filepath.Join(dir, name)); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	f, err := root.OpenFile(name, readFlags, 0)
	if err != nil {
		return nil, fmt.Errorf("in %s: %w", dir, err)
	}
	return readRegular(f, limit)
}

// OpenRegular opens a file below a root in which an agent could have planted anything.
func OpenRegular(root *os.Root, name string, flag int) (*os.File, fs.FileInfo, error) {
	f, err := root.OpenFile(name, flag|readFlags, 0o600)
	if err != nil {
		return nil, nil, err
	}
	info, err := statRegular(f)
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

func statRegular(f *os.File) (fs.FileInfo, error) {
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", f.Name())
	}
	return info, err
}

func readRegular(f *os.File, limit int64) ([]byte, error) {
	defer f.Close()
	info, err := statRegular(f)
	if err != nil {
		return nil, err
	}
	data := bytes.NewBuffer(make([]byte, 0, min(info.Size(), limit)+bytes.MinRead))
	if _, err = data.ReadFrom(io.LimitReader(f, limit+1)); int64(data.Len()) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d KiB", f.Name(), limit>>10)
	}
	return data.Bytes(), err
}

// WriteFile replaces one of the user's own files in one step. A link is
// followed and kept, as is the mode of a file that exists.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	place, err := new(Resolver).Resolve(path)
	if err != nil {
		return err
	}
	if place.Exists {
		mode = place.Mode.Perm()
	}
	dir, name := filepath.Split(place.Path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return replace(dir, name, data, mode, true)
}

// WriteIn replaces a copy that cordon keeps below dir, where an agent could
// have planted links. A copy can be made again, so it is not flushed to disk.
func WriteIn(dir, name string, data []byte) error {
	return replace(dir, name, data, 0o600, false)
}

func replace(dir, name string, data []byte, mode fs.FileMode, durable bool) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("write %s: %w", filepath.Join(dir, name), err)
		}
	}()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	temp := filepath.Join(filepath.Dir(name), ".cordon-"+rand.Text())
	f, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		err = f.Chmod(mode)
	}
	if err == nil && durable {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = root.Rename(temp, name)
	}
	if err != nil {
		_ = root.Remove(temp)
	}
	return err
}

// Lock makes dir and holds it against other cordon processes until unlock.
func Lock(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// A file opened for writing, since NFS locks nothing else.
	f, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX); err != nil {
		f.Close()
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return func() { f.Close() }, nil
}

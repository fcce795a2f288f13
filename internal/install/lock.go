package install

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
)

// errCannotLock is the answer of a filesystem without the flag, or of a
// container that has withheld the right to set it.
var errCannotLock = errors.New("cannot be locked")

// withFlags calls use with the flags of a file or a folder. Nothing else has any.
func withFlags(path string, use func(fd int, flags uint32) error) error {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() && !info.IsDir() {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	flags, err := getFlags(int(f.Fd()))
	if err == nil {
		err = use(int(f.Fd()), flags)
	}
	if errors.Is(err, unix.ENOTTY) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("%w: its filesystem has no immutable flag", errCannotLock)
	}
	return err
}

func isLocked(path string) (locked bool, err error) {
	err = withFlags(path, func(_ int, flags uint32) error {
		locked = flags&immutable != 0
		return nil
	})
	if errors.Is(err, errCannotLock) {
		return false, nil
	}
	return locked, err
}

// lock makes a file or a folder immutable, and reads that back.
func lock(path string) error {
	err := withFlags(path, func(fd int, flags uint32) error { return setFlags(fd, flags|immutable) })
	if errors.Is(err, unix.EPERM) {
		err = fmt.Errorf("%w: root may not set the immutable flag here", errCannotLock)
	}
	locked := false
	if err == nil {
		locked, err = isLocked(path)
	}
	if err == nil && !locked {
		err = fmt.Errorf("%w: its filesystem ignores the immutable flag", errCannotLock)
	}
	if err != nil && !errors.Is(err, errCannotLock) {
		return fmt.Errorf("lock %s: %w", path, err)
	}
	return err
}

// unlock reports whether there was a lock.
func unlock(path string) (was bool, err error) {
	err = withFlags(path, func(fd int, flags uint32) error {
		if was = flags&immutable != 0; !was {
			return nil
		}
		return setFlags(fd, flags&^immutable)
	})
	if err == nil || host.Absent(err) || errors.Is(err, errCannotLock) {
		return was, nil
	}
	return was, fmt.Errorf("unlock %s: %w", path, err)
}

// remove takes away a file or an empty folder, and reports whether it was there.
// What it cannot remove is left as locked as it was.
func remove(path string) (existed bool, err error) {
	if _, err := os.Lstat(path); host.Absent(err) {
		return false, nil
	}
	wasLocked, err := unlock(path)
	if err == nil {
		err = os.Remove(path)
	}
	if _, still := os.Lstat(path); host.Absent(still) {
		return true, nil
	}
	if err == nil {
		err = errors.New("it came back")
	}
	if wasLocked {
		err = errors.Join(err, lock(path))
	}
	return true, fmt.Errorf("%s is still there: %w", path, err)
}

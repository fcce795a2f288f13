package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
	"cordon/internal/voice"
)

// Launches share a lock that an undo takes for itself. Unlike an answer on a
// socket, it lasts while a launch is suspended.

var errInUse = voice.Advise(errors.New("a launch or another undo is running in this project"), "end it first, also if it is suspended; then run cordon undo again")

// Launching waits for an undo of the project to end, and keeps others away until release.
func Launching(dirs host.Dirs, root string) (release func(), err error) {
	return lockProject(dirs, root, unix.LOCK_SH)
}

// Undoing keeps launches out of the project until release. It fails if one is running.
func Undoing(dirs host.Dirs, root string) (release func(), err error) {
	release, err = lockProject(dirs, root, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errInUse
	}
	return release, err
}

func lockProject(dirs host.Dirs, root string, how int) (release func(), err error) {
	const flags = unix.O_RDWR | unix.O_CREAT | unix.O_CLOEXEC
	path := filepath.Join(dirs.ProjectState(root), "in-use")
	fd, err := unix.Open(path, flags, 0o600)
	if errors.Is(err, unix.ENOENT) {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return nil, err
		}
		fd, err = unix.Open(path, flags, 0o600)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	if err := unix.Flock(fd, how); err != nil {
		unix.Close(fd)
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return func() { unix.Close(fd) }, nil
}

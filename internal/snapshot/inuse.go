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

// Presence is a lock that a project's launches share, and that an undo takes
// for itself. Unlike an answer on a socket, it lasts while a launch is suspended.
// A process can have only one for a project.
type Presence struct{ fd int }

// The bytes of the file that are locked.
const (
	running = iota
	hasSnapshot
)

var errInUse = voice.Advise(errors.New("a launch or another undo is running in this project"), "end it first, also if it is suspended; then run cordon undo again")

// Launching waits for an undo of the project to end, and keeps others away.
func Launching(dirs host.Dirs, root string) (*Presence, error) {
	return lockProject(dirs, root, unix.F_SETLKW, unix.F_RDLCK)
}

// Undoing keeps launches out of the project. It fails if one is running.
func Undoing(dirs host.Dirs, root string) (*Presence, error) {
	p, err := lockProject(dirs, root, unix.F_SETLK, unix.F_WRLCK)
	if errors.Is(err, unix.EAGAIN) {
		return nil, errInUse
	}
	return p, err
}

func lockProject(dirs host.Dirs, root string, command int, kind int16) (*Presence, error) {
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
	if err := unix.FcntlFlock(uintptr(fd), command, &unix.Flock_t{Type: kind, Start: running, Len: 1}); err != nil {
		unix.Close(fd)
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return &Presence{fd}, nil
}

// Saved tells later launches that this one has its snapshot.
func (p *Presence) Saved() {
	_ = unix.FcntlFlock(uintptr(p.fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: hasSnapshot, Len: 1}) // or they take one more
}

// Beside reports whether another launch has its snapshot, and so may be halfway through its work.
func (p *Presence) Beside() bool {
	other := unix.Flock_t{Type: unix.F_WRLCK, Start: hasSnapshot, Len: 1}
	return unix.FcntlFlock(uintptr(p.fd), unix.F_GETLK, &other) == nil && other.Type != unix.F_UNLCK
}

// Leave gives the lock up.
func (p *Presence) Leave() {
	if p != nil {
		unix.Close(p.fd)
	}
}

package wrapper

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
	"cordon/internal/kernel"
	"cordon/internal/plan"
	"cordon/internal/voice"
)

const (
	mendDelay    = 50 * time.Millisecond // a shorter launch is spared the work
	mendInterval = time.Second           // a path that comes back after a removal changes no mount
	exitGrace    = time.Second
	maxFailures  = 20 // for one path, in one round
	maxMends     = 20_000
)

// mender protects paths again that the host has replaced. When an editor or git
// renames a file over another, the kernel takes that one's mounts from every namespace.
type mender struct {
	mounts []plan.Mount // the steps that the host can undo
	inside kernel.Namespaces
	root   int
	mended int

	mu      sync.Mutex
	exposed []string // hidden paths that had to be hidden again
}

func (m *mender) notes() []string {
	const maxNamed = 3
	m.mu.Lock()
	defer m.mu.Unlock()
	var notes []string
	for _, path := range m.exposed[:min(len(m.exposed), maxNamed)] {
		notes = append(notes, voice.Word(path)+" was replaced during the launch, and was readable for a moment until it was hidden again")
	}
	if more := len(m.exposed) - maxNamed; more > 0 {
		notes = append(notes, fmt.Sprintf("and so were %d more", more))
	}
	return notes
}

func (m *mender) noteExposed(path string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Contains(m.exposed, path) {
		m.exposed = append(m.exposed, path)
	}
}

// run goes on until the launch ends, and ends one that it cannot protect.
func (m *mender) run(l *namespaces) {
	if len(m.mounts) == 0 {
		return
	}
	time.Sleep(mendDelay)
	pidfd, err := unix.PidfdOpen(l.pid, 0)
	if err == nil {
		defer unix.Close(pidfd)
		m.inside = kernel.Namespaces(pidfd)
		// All of it fails once the guest is on its way out, which harms nothing.
		if err = m.watch(l); err == nil || kernel.Ends(pidfd, exitGrace) {
			return
		}
	}
	l.fail(voice.Advise(fmt.Errorf("ended the launch: %w", err), "start it again"))
}

func (m *mender) watch(l *namespaces) error {
	root, err := os.OpenFile(fmt.Sprintf("/proc/%d/root", l.pid), unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer root.Close()
	m.root = int(root.Fd())
	table, err := os.Open(fmt.Sprintf("/proc/%d/mountinfo", l.pid))
	if err != nil {
		return err
	}
	defer table.Close()
	changes, _ := table.SyscallConn() // fails only for a nil file
	// The kernel wakes a reader of the table whenever a mount comes or goes.
	for err == nil && l.alive.Err() == nil {
		if err = table.SetReadDeadline(time.Now().Add(mendInterval)); err == nil {
			_ = changes.Read(func(uintptr) bool { err = m.mendAll(); return err != nil }) // or the deadline ends it
		}
	}
	return err
}

func (m *mender) mendAll() error {
	for _, mount := range m.mounts {
		if err := m.mend(mount); err != nil {
			return fmt.Errorf("%s was replaced, and cannot be protected again: %w", mount.Target, err)
		}
	}
	return nil
}

// mend goes on until it finds the path protected. A step also fails when the
// host replaces the path once more meanwhile, so that is tried again.
func (m *mender) mend(mount plan.Mount) (err error) {
	for failures := 0; failures < maxFailures; m.mended++ {
		if m.mended > maxMends {
			return fmt.Errorf("past the limit of %d mounts", maxMends)
		}
		var done bool
		if done, err = m.step(mount); done {
			return nil
		} else if err != nil && !host.Absent(err) {
			failures++
		}
	}
	return err
}

// step is also done with a path that cannot be looked at now, as when it is gone or
// its file server is away. The next round looks again.
func (m *mender) step(mount plan.Mount) (done bool, err error) {
	target, err := kernel.OpenPath(m.root, "."+mount.Target)
	if err != nil {
		return true, err
	}
	defer unix.Close(target)
	var file unix.Statx_t
	var filesystem unix.Statfs_t
	if err := errors.Join(unix.Statx(target, "", unix.AT_EMPTY_PATH, unix.STATX_TYPE, &file), unix.Fstatfs(target, &filesystem)); err != nil {
		return true, err
	}
	spare := mount.Spare(file.Mode&unix.S_IFMT == unix.S_IFDIR)
	switch mounted := file.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0; {
	case mounted && (mount.Writable || filesystem.Flags&unix.ST_RDONLY != 0):
		return true, nil
	case mounted:
		return false, m.inside.SetReadOnly(target)
	case spare == "":
		return false, m.inside.Bind(target, target)
	case mount.Kind == plan.Hide:
		m.noteExposed(mount.Target)
	}
	source, err := kernel.OpenPath(m.root, "."+spare)
	if err != nil {
		return false, err
	}
	defer unix.Close(source)
	return false, m.inside.Bind(source, target)
}

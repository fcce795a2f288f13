// Package running lets cordon's commands reach the user's running launches.
// Each listens on a socket in the state folder, which no sandbox can see.
package running

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"cordon/internal/host"
	"cordon/internal/wire"
)

// A suspended launch cannot answer, and must not hold up the command.
const answerTimeout = 500 * time.Millisecond

const guardSuffix = ".guard"

// folder holds the sockets.
type folder struct{ *os.File }

func open(dirs host.Dirs) (folder, error) {
	f, err := os.Open(filepath.Join(dirs.State, "run"))
	return folder{f}, err
}

// address goes by descriptor where it can, since a socket's path may be only about 100 bytes long.
func (f folder) address(name string) *net.UnixAddr {
	dir := f.Name()
	if runtime.GOOS == "linux" {
		dir = "/proc/self/fd/" + strconv.Itoa(int(f.Fd()))
	}
	return &net.UnixAddr{Net: "unix", Name: filepath.Join(dir, name)}
}

// dial removes the socket of a launch that was killed.
func (f folder) dial(name string) (*net.UnixConn, error) {
	conn, err := net.DialUnix("unix", nil, f.address(name))
	if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(filepath.Join(f.Name(), name))
	}
	return conn, err
}

// Launch is one launch's sockets.
type Launch struct {
	dir     folder
	control *net.UnixListener
	// Guard is for the hook inside, and so takes no commands.
	Guard     *net.UnixListener
	GuardPath string
}

// Register announces a launch until Close. The guard's socket goes beside the
// others, unless guardPath says where.
func Register(dirs host.Dirs, guardPath string) (*Launch, error) {
	if err := os.MkdirAll(filepath.Join(dirs.State, "run"), 0o700); err != nil {
		return nil, err
	}
	dir, err := open(dirs)
	if err != nil {
		return nil, err
	}
	names, _ := dir.Readdirnames(-1) // only to tidy up
	for _, name := range names {
		if pid, _, _ := strings.Cut(name, "-"); !alive(pid) {
			if conn, err := dir.dial(name); err == nil {
				conn.Close() // alive in another pid namespace
			}
		}
	}
	name := fmt.Sprintf("%d-%x", os.Getpid(), time.Now().UnixNano())
	l, guard := &Launch{dir: dir, GuardPath: guardPath}, &net.UnixAddr{Name: guardPath}
	if guardPath == "" {
		l.GuardPath, guard = filepath.Join(dir.Name(), name+guardSuffix), dir.address(name+guardSuffix)
	}
	if l.control, err = net.ListenUnix("unix", dir.address(name)); err == nil {
		l.Guard, err = net.ListenUnix("unix", guard)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Close removes the sockets.
func (l *Launch) Close() {
	l.control.Close()
	l.Guard.Close()
	l.dir.Close()
}

func alive(pid string) bool {
	n, err := strconv.Atoi(pid)
	return err == nil && syscall.Kill(n, 0) == nil
}

// Serve calls reload whenever a command has changed the policy.
func (l *Launch) Serve(reload func() error) {
	for {
		accepted, err := l.control.AcceptUnix()
		if err != nil {
			return // the launch also notices changes by itself, within a second
		}
		conn := wire.FromSocket(accepted)
		_ = conn.SetDeadline(time.Now().Add(answerTimeout))
		if _, _, err := wire.Expect[*wire.Reload](conn, 0); err == nil {
			var answer wire.Message = &wire.Done{}
			if err := reload(); err != nil {
				answer = &wire.Failed{Cause: err.Error()}
			}
			_ = conn.Send(answer)
		}
		conn.Close()
	}
}

// Outcome counts how running launches took a change.
type Outcome struct {
	Applied int
	Waiting int     // suspended or busy; they apply it as soon as they run
	Errors  []error // from launches that could not read their policy
}

// Reload tells every running launch that the policy has changed.
func Reload(dirs host.Dirs) (outcome Outcome) {
	dir, err := open(dirs)
	if err != nil {
		return outcome
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	var mu sync.Mutex
	var wg sync.WaitGroup
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, guardSuffix) }) {
		wg.Go(func() {
			err := dir.reload(name)
			var failed *wire.Failed
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				outcome.Applied++
			case errors.As(err, &failed):
				outcome.Errors = append(outcome.Errors, err)
			case errors.Is(err, os.ErrDeadlineExceeded):
				outcome.Waiting++
			}
		})
	}
	wg.Wait()
	return outcome
}

func (f folder) reload(name string) error {
	dialled, err := f.dial(name)
	if err != nil {
		return err
	}
	conn := wire.FromSocket(dialled)
	defer conn.Close()
	if err := errors.Join(conn.SetDeadline(time.Now().Add(answerTimeout)), conn.Send(&wire.Reload{})); err != nil {
		return err
	}
	_, _, err = wire.Expect[*wire.Done](conn, 0)
	return err
}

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
	"strconv"
	"strings"
	"syscall"
	"time"

	"cordon/internal/host"
)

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

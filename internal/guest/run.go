package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// run starts the command and stays as its init until it ends.
func run(conn *wire.Conn, start *wire.Start, pipes []int, signals <-chan os.Signal) error {
	for len(signals) > 0 {
		<-signals // the command was not there to receive these
	}
	pid, err := spawn(start, pipes)
	if err != nil {
		return err
	}
	wire.CloseAll(pipes)
	command := &command{pid: pid, conn: conn}
	go command.hear(signals)
	go command.obey()
	status, err := command.wait()
	if err != nil {
		return err
	}
	endTheRest()
	return conn.Send(&wire.Exited{Status: status})
}

func spawn(start *wire.Start, pipes []int) (int, error) {
	attr := &syscall.ProcAttr{Env: start.Env, Files: []uintptr{0, 1, 2}}
	for i, number := range start.Pipes {
		for len(attr.Files) <= number {
			attr.Files = append(attr.Files, ^uintptr(0)) // closed
		}
		attr.Files[number] = uintptr(pipes[i])
	}
	pid, err := execPinned(start.Command, attr)
	switch {
	case err == nil || errors.As(err, new(*wire.Failed)):
		return pid, err
	case errors.Is(err, fs.ErrNotExist):
		fix := "check the name; if it or its interpreter lies in a folder that is not shared, run: cordon allow read FOLDER"
		return 0, &wire.Failed{Cause: start.Path + ": not found in the sandbox", Fix: fix, Status: 127}
	}
	return 0, &wire.Failed{Cause: fmt.Sprintf("cannot run %s: %v", start.Path, err), Fix: "make it an executable program, or a script that starts with #!", Status: 126}
}

// lookPath searches the launch's PATH rather than init's. It returns "" for a
// name that is not there, which cannot be run.
func lookPath(name string, env []string) string {
	if strings.Contains(name, "/") {
		return name
	}
	search := "/usr/bin:/bin"
	if i := slices.IndexFunc(env, func(v string) bool { return strings.HasPrefix(v, "PATH=") }); i >= 0 {
		search = env[i][len("PATH="):]
	}
	for _, dir := range filepath.SplitList(search) {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && !info.IsDir() && unix.Access(path, unix.X_OK) == nil {
			return path
		}
	}
	return ""
}

// wait reaps orphans and reports stops until the command ends.
func (c *command) wait() (syscall.WaitStatus, error) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, unix.WUNTRACED|everyChild, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, fmt.Errorf("wait for the command: %w", err)
		case pid != c.pid:
		case !status.Stopped():
			return status, nil
		default:
			c.stoppedBy.Store(int32(status.StopSignal()))
			if err := c.conn.Send(&wire.Stopped{By: status.StopSignal()}); err != nil {
				return 0, err
			}
		}
	}
}

// obey serves the supervisor. Without one, the launch ends.
func (c *command) obey() {
	for {
		m, err := c.conn.Receive()
		switch m := m.(type) {
		case *wire.Signal:
			go c.relay(m.Number)
		case *wire.Open:
			err = openSockets(c.conn, m)
		case *wire.ConfirmStop:
			if isStopped(c.pid) {
				err = c.conn.Send(&wire.Stopped{By: syscall.Signal(c.stoppedBy.Load()), Confirmed: true})
			}
		}
		if err != nil {
			_ = unix.Kill(c.pid, unix.SIGKILL)
			os.Exit(125)
		}
	}
}

// endTheRest is for the first process of a pid namespace. On macOS nothing
// marks out the launch's processes, and a detached one lives on, still confined.
func endTheRest() {
	if os.Getpid() != 1 {
		return
	}
	_ = unix.Kill(-1, unix.SIGKILL) // ESRCH: nothing was left
	for err := error(nil); err == nil || errors.Is(err, unix.EINTR); {
		_, err = unix.Wait4(-1, nil, everyChild, nil)
	}
}

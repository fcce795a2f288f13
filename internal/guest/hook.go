package guest

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/plan"
	"cordon/internal/wire"
)

const (
	// This is the only status with which a hook stops a tool call. It is also
	// the one with which the runtime ends after a panic.
	blocked = 2
	// The client lets a call run when it times a hook out, so we give up first.
	hookDeadline = 15 * time.Second
	maxPayload   = 16<<20 + 1 // just enough for the guard to refuse it as too large
)

// Hook is the stub that the client runs before each tool call. It knows only
// its own path, beside which the supervisor listens.
func Hook(self string) int {
	err := askGuard(filepath.Join(filepath.Dir(self), plan.GuardSocket))
	if err == nil {
		return 0
	}
	reason := err.Error()
	if !errors.As(err, new(*wire.Failed)) {
		reason = "cordon refused this call, because its guard could not be asked: " + reason
	}
	// Through another descriptor, since the runtime dies of a closed stderr, and that would let the call run.
	if fd, err := unix.Dup(2); err == nil {
		_, _ = unix.Write(fd, []byte(reason+"\n"))
	}
	return blocked
}

func askGuard(socket string) error {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	payload, err := io.ReadAll(io.LimitReader(os.Stdin, maxPayload))
	if err != nil {
		return err
	}
	conn, err := wire.NewConn(fd)
	if err != nil {
		return err
	}
	// The socket no longer blocks, so a supervisor whose queue is full is an error, not a wait.
	if err := errors.Join(unix.Connect(fd, &unix.SockaddrUnix{Name: socket}), conn.SetDeadline(time.Now().Add(hookDeadline))); err != nil {
		return err
	}
	if err := conn.Send(&wire.Judge{Payload: string(payload)}); err != nil {
		return err
	}
	_, _, err = wire.Expect[*wire.Done](conn, 0)
	return err
}

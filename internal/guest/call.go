package guest

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/plan"
	"cordon/internal/wire"
)

// dialSupervisor needs only the stub's own path, beside which the supervisor listens.
func dialSupervisor(self string) (*wire.Conn, int, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, 0, err
	}
	conn, err := wire.NewConn(fd)
	if err != nil {
		return nil, 0, err
	}
	// The socket no longer blocks, so a supervisor whose queue is full is an error, not a wait.
	return conn, fd, unix.Connect(fd, &unix.SockaddrUnix{Name: filepath.Join(filepath.Dir(self), plan.GuardSocket)})
}

// Call joins stdin and stdout to one of the supervisor's services, until that ends.
func Call(self, service string, args []string) error {
	conn, fd, err := dialSupervisor(self)
	if err != nil {
		return err
	}
	stream, err := conn.Call(service, args...)
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(stream, os.Stdin)
		_ = unix.Shutdown(fd, unix.SHUT_WR)
	}()
	// A service that ends without reading all of its input resets the stream.
	if _, err = io.Copy(os.Stdout, stream); errors.Is(err, unix.ECONNRESET) {
		return nil
	}
	return err
}

package guest

import (
	"bytes"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

const (
	// This is the only status with which a hook stops a tool call. It is also
	// the one with which the runtime ends after a panic.
	blocked = 2
	// The client lets a call run when it times a hook out, so we give up first.
	hookDeadline = 15 * time.Second
	// A fetch from a new host may wait two minutes for the user.
	fetchDeadline = 2*time.Minute + hookDeadline
	maxPayload    = 16<<20 + 1 // just enough for the guard to refuse it as too large
)

// Hook is the stub that the client runs before each tool call. It knows only
// its own path, beside which the supervisor listens.
func Hook(self string) int {
	err := askGuard(self)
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

func askGuard(self string) error {
	conn, _, dialErr := dialSupervisor(self) // first, so that the supervisor wakes meanwhile
	payload, err := io.ReadAll(io.LimitReader(os.Stdin, maxPayload))
	if err := errors.Join(dialErr, err); err != nil {
		return err
	}
	deadline := hookDeadline
	if bytes.Contains(payload, []byte(`"WebFetch"`)) { // quotes within a string are escaped
		deadline = fetchDeadline
	}
	if err := errors.Join(conn.SetDeadline(time.Now().Add(deadline)), conn.Send(&wire.Judge{Payload: string(payload)})); err != nil {
		return err
	}
	_, _, err = wire.Expect[*wire.Done](conn, 0)
	return err
}

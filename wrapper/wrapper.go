// Package wrapper takes one launch from start to exit: it confines a guest,
// checks that the confinement holds, starts the command, and stands in for it
// towards the caller. If any step fails, or either side dies, the command does
// not start or does not go on. It knows no feature, only a plan.
package wrapper

import (
	"errors"
	"net"
	"os"
	"path/filepath"

	"cordon/internal/voice"
	"cordon/wrapper/clone"
)

// GuestName is the program that runs inside. It is installed beside cordon.
const GuestName = clone.GuestName

// Gateway serves the sockets to which the kernel steers a launch's traffic.
// Each call runs for the whole launch; if one returns, the launch ends.
type Gateway interface {
	ServeTCP(listener *os.File) error
	ServeUDP(socket *os.File, port uint16) error
	Join(visitor net.Conn, dial func() (net.Conn, error))
}

// ExitError is a command that could not be run, with a shell's status for that.
type ExitError struct {
	Err    error
	Status int
}

func (e *ExitError) Error() string { return e.Err.Error() }
func (e *ExitError) Unwrap() error { return e.Err }

// ErrUnconfined means that the self-check found a way out.
var ErrUnconfined = errors.New("the self-check failed")

// ErrPostponed means that a change which only widens could not be made yet.
// The launch is safe meanwhile, and the change should be tried again.
var ErrPostponed = errors.New("new grants by address have to wait")

func openGuest(programs string) (*os.File, error) {
	guest, err := os.Open(filepath.Join(programs, GuestName))
	return guest, voice.Advise(err, "install cordon again with `make install`; "+GuestName+" belongs beside it")
}

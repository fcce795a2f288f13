// Package guest is the first process of a launch. It builds the sandbox around
// itself, gives up its powers, runs the self-check's probes, and only then
// starts the command. It decides nothing: each step comes from the supervisor.
package guest

import (
	"cmp"
	"errors"
	"os"
	"syscall"

	"cordon/internal/kernel"
	"cordon/internal/wire"
)

// Init runs a launch from the inside, and returns the process's exit status.
// It must be called on the locked main thread. On macOS the guest starts out
// confined, by sandbox-exec.
func Init(confined bool) int {
	conn, err := wire.NewConn(wire.GuestFD)
	if err != nil {
		return 125
	}
	if err := serve(conn, confined); err != nil {
		failed := &wire.Failed{Cause: err.Error()}
		errors.As(err, &failed)
		_ = conn.Send(failed) // if this fails, the supervisor is gone
		return 125
	}
	return 0
}

func serve(conn *wire.Conn, confined bool) error {
	signals := make(chan (<-chan os.Signal), 1)
	go func() { signals <- kernel.CatchRelayed() }()
	syscall.CloseOnExec(wire.GuestFD)
	checked := false
	for {
		m, fds, err := conn.ReceiveFiles()
		if err != nil {
			return err
		}
		switch m := m.(type) {
		case *wire.Open:
			err = openSockets(conn, m)
		case *wire.Setup:
			err, confined = confine(conn, m), true
		case *wire.Check:
			err, checked = cmp.Or(conn.Send(runProbes(m)), settle()), confined
		case *wire.Start:
			if !checked || len(fds) != len(m.Pipes) {
				return errors.New("told to start before the sandbox was built and checked")
			}
			return run(conn, m, fds, <-signals)
		default:
			err = errors.New("unexpected message from the supervisor")
		}
		if err != nil {
			return err
		}
	}
}

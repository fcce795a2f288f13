package running

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/host"
	"cordon/internal/wire"
)

// A suspended launch cannot answer, and must not hold up the command.
const answerTimeout = 500 * time.Millisecond

// Handler carries out one of cordon's commands in a launch, and returns JSON or nil.
type Handler func(args []string) ([]byte, error)

// Serve answers cordon's commands until Close.
func (l *Launch) Serve(handlers map[string]Handler) {
	for {
		accepted, err := l.control.AcceptUnix()
		if err != nil {
			return // the launch also notices a changed policy by itself, within a second
		}
		conn := wire.FromSocket(accepted)
		_ = conn.SetDeadline(time.Now().Add(answerTimeout))
		if call, _, err := wire.Expect[*wire.Call](conn, 0); err == nil && handlers[call.Service] != nil {
			if reply, err := handlers[call.Service](call.Args); err != nil {
				_ = conn.Send(&wire.Failed{Cause: err.Error()})
			} else if conn.Send(&wire.Done{}) == nil {
				_, _ = accepted.Write(reply)
			}
		}
		conn.Close()
	}
}

// Outcome is how the running launches took a command.
type Outcome[R any] struct {
	Replies []R     // one from each launch that carried it out
	Waiting int     // suspended or busy; they carry it out as soon as they run
	Errors  []error // from launches that could not
}

// Tell gives a command to every running launch.
func Tell[R any](dirs host.Dirs, command string, args ...string) (outcome Outcome[R]) {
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
			var reply R
			data, err := dir.tell(name, command, args)
			if err == nil && len(data) > 0 {
				err = json.Unmarshal(data, &reply)
			}
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				outcome.Replies = append(outcome.Replies, reply)
			case errors.As(err, new(*wire.Failed)):
				outcome.Errors = append(outcome.Errors, err)
			case errors.Is(err, os.ErrDeadlineExceeded):
				outcome.Waiting++
			}
		})
	}
	wg.Wait()
	return outcome
}

func (f folder) tell(name, command string, args []string) ([]byte, error) {
	dialled, err := f.dial(name)
	if err != nil {
		return nil, err
	}
	conn := wire.FromSocket(dialled)
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(answerTimeout))
	stream, err := conn.Call(command, args...)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(stream)
}

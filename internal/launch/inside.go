package launch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/internal/voice"
	"cordon/wrapper"
)

// Inside reports whether this process runs in a launch. It asks the kernel,
// since a variable could be forged.
func Inside() bool {
	if !host.OnMacOS() {
		return insideNamespaces()
	}
	_, open := os.ReadFile(plan.MarkerOpen)
	_, closed := os.ReadFile(plan.MarkerClosed)
	return open == nil && errors.Is(closed, syscall.EPERM)
}

// ErrInside refuses a command that is about the host.
var ErrInside = voice.Advise(errors.New("this is inside a launch, where the policy can be neither seen nor changed"), "run it in a terminal of your own")

// RunInPlace replaces this process with the command. It is for a request made
// inside a launch, whose confinement the command inherits.
func RunInPlace(request Request) (syscall.WaitStatus, error) {
	if request.Snapshot {
		return 0, voice.Advise(errors.New("this is inside a launch, where no snapshot can be taken"), "leave --snapshot out, or run it in a terminal of your own")
	}
	path, err := exec.LookPath(request.Args[0])
	if request.Client {
		scope, scopeErr := Here()
		if scopeErr != nil {
			return 0, scopeErr
		}
		client, err := scope.FindClient()
		if err != nil {
			return 0, err
		}
		path = client.Place.Path
	} else if err != nil {
		return 0, &wrapper.ExitError{Err: err, Status: 127}
	}
	return 0, &wrapper.ExitError{Err: fmt.Errorf("cannot run %s: %w", path, syscall.Exec(path, request.Args, os.Environ())), Status: 126}
}

// cordon runs a coding agent in a sandbox. Called as claude, it is the shim.
package main

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"cordon/internal/claude"
	"cordon/internal/launch"
	"cordon/internal/voice"
	"cordon/wrapper"
)

const (
	exitFailure = 1
	exitUsage   = 2
	exitRefused = 125 // the command was not started, or was ended by cordon
)

// exit is an error that only sets the status, since its cause has been shown.
type exit int

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func main() {
	if claude.Called(os.Args[0]) {
		confine(launch.ShimRequest(os.Args))
	}
	os.Exit(execute())
}

// confine runs a launch, and ends as its command did.
func confine(request launch.Request) {
	run := launch.Run
	if launch.Inside() {
		run = launch.RunInPlace
	} else if request.Updates() {
		run = launch.Update
	}
	status, err := run(request)
	if err != nil {
		voice.Report(os.Stderr, err)
		code := &wrapper.ExitError{Status: exitRefused}
		errors.As(err, &code)
		status = syscall.WaitStatus(code.Status << 8)
	}
	wrapper.Exit(status)
}

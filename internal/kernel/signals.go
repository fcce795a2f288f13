package kernel

import (
	"os"
	"os/signal"
	"syscall"
)

// CatchRelayed returns the signals that are meant for the command rather than
// for cordon. One that the caller ignores, as nohup does, stays ignored, and so
// the command inherits that.
func CatchRelayed() <-chan os.Signal {
	caught := make(chan os.Signal, 32)
	for _, sig := range []os.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1,
		syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH, syscall.SIGTSTP, syscall.SIGCONT,
	} {
		if !signal.Ignored(sig) {
			signal.Notify(caught, sig)
		}
	}
	return caught
}

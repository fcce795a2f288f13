package guest

import (
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"cordon/internal/wire"
)

const (
	pairingWait = 25 * time.Millisecond // for init's own copy of a signal to arrive
	pairingAge  = time.Second           // how long that copy waits for the supervisor's
)

// command is the running command, as init sees it.
//
// A signal sent to the process group, such as Ctrl-C, reaches the supervisor,
// init and the command alike, and must not be delivered twice. One sent to the
// supervisor alone must be passed on. Init tells them apart by whether it
// received the signal too.
type command struct {
	pid       int
	conn      *wire.Conn
	stoppedBy atomic.Int32
	heard     [65]atomic.Pointer[time.Time]
}

func (c *command) hear(signals <-chan os.Signal) {
	for sig := range signals {
		c.heard[sig.(syscall.Signal)].Store(new(time.Now()))
	}
}

func (c *command) relay(sig syscall.Signal) {
	if int(sig) >= len(c.heard) {
		return
	}
	paired := func() bool {
		at := c.heard[sig].Swap(nil)
		return at != nil && time.Since(*at) < pairingAge
	}
	if group, _ := syscall.Getpgid(c.pid); group == syscall.Getpgrp() {
		if paired() {
			return
		}
		if time.Sleep(pairingWait); paired() {
			return
		}
	}
	_ = syscall.Kill(c.pid, sig) // it may have just ended
}

package launch

import (
	"cmp"
	"errors"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"cordon/internal/audit"
	"cordon/internal/guard"
	"cordon/internal/plan"
	"cordon/internal/wire"
)

const (
	maxJudging   = 4 // calls at once; the rest wait their turn, which bounds memory
	largePayload = 64 << 10
	hookTimeout  = 10 * time.Second
)

// serveGuard answers the hook stub. It returns only when it can no longer work.
func (l *live) serveGuard(p *plan.Plan) error {
	l.judge = sync.OnceValue(func() *guard.Judge {
		judge := l.Judge()
		if l.MacOS {
			judge.PrivateHome, judge.Temp = p.PrivateHome, p.MacOS.Temp()
		}
		return judge
	})
	turns := make(chan struct{}, maxJudging)
	for {
		turns <- struct{}{}
		conn, err := l.sockets.Guard.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return err
		}
		go func() {
			defer func() { <-turns }()
			if err != nil {
				time.Sleep(50 * time.Millisecond) // out of descriptors
				return
			}
			l.answerHook(wire.FromSocket(conn))
		}()
	}
}

// answerHook says Done only to a call that was judged, allowed and recorded.
func (l *live) answerHook(conn *wire.Conn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(hookTimeout))
	request, _, err := wire.Expect[*wire.Judge](conn, 0)
	if err != nil {
		return
	}
	p, _ := l.inForce()
	verdict := l.judge().Decide([]byte(request.Payload), p)
	event := audit.Event{Outcome: audit.Refused, Tool: cmp.Or(verdict.Tool, "?"), Detail: string(verdict.Rule), Grant: verdict.Grant}
	var answer wire.Message = &wire.Failed{Cause: verdict.Reason}
	if verdict.Allowed {
		event.Outcome, answer = audit.Allowed, &wire.Done{}
	}
	l.record(event)
	_ = conn.Send(answer) // a stub that gets nothing blocks the call
	if len(request.Payload) > largePayload {
		debug.FreeOSMemory() // its syntax tree took many times that
	}
}

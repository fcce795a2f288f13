package launch

import (
	"cmp"
	"net"
	"runtime/debug"
	"time"

	"cordon/internal/audit"
	"cordon/internal/claude"
	"cordon/internal/guard"
	"cordon/internal/plan"
	"cordon/internal/wire"
)

const largePayload = 64 << 10

func (l *live) judgeFor(p *plan.Plan) *guard.Judge {
	judge := l.Judge()
	if l.MacOS {
		judge.PrivateHome, judge.Temp = p.PrivateHome, p.MacOS.Temp()
	}
	return judge
}

// judgeCall returns what answers the hook: Done only to a call that was judged,
// allowed and recorded. The features come later, since they may wait for the user.
func (l *live) judgeCall(payload []byte) func(*net.UnixConn) {
	p, _ := l.inForce()
	verdict := l.judge().Decide(payload, p)
	if len(payload) > largePayload {
		payload = claude.WithoutInput(payload)     // many may wait, and no feature reads an input this large
		defer func() { go debug.FreeOSMemory() }() // its syntax tree took many times that
	}
	return func(conn *net.UnixConn) {
		for _, f := range l.features {
			if f.toolCall != nil {
				f.toolCall(payload, &verdict)
			}
		}
		event := audit.Event{Outcome: audit.Refused, Tool: cmp.Or(verdict.Tool, "?"), Detail: string(verdict.Rule), Grant: verdict.Grant}
		var answer wire.Message = &wire.Failed{Cause: verdict.Reason}
		if verdict.Allowed {
			event.Outcome, answer = audit.Allowed, &wire.Done{}
		}
		l.record(event)
		_ = conn.SetDeadline(time.Now().Add(knockTimeout))
		_ = wire.FromSocket(conn).Send(answer) // a stub that gets nothing blocks the call
	}
}

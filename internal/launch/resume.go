package launch

import (
	"fmt"
	"os"
	"sync/atomic"
	"syscall"

	"cordon/internal/ask"
	"cordon/internal/claude"
	"cordon/internal/guard"
	"cordon/internal/voice"
)

// resumeFeature lets the user grant what was refused, and go on with the conversation.
func (l *live) resumeFeature(request Request) feature {
	if !request.Client || l.Project.Root == "" || !claude.Interactive(request.Args) {
		return feature{}
	}
	var lastCall atomic.Pointer[[]byte]
	return feature{
		toolCall: func(payload []byte, _ *guard.Verdict) {
			if payload != nil {
				lastCall.Store(&payload)
			}
		},
		release: func() {
			if !l.ended || !l.offerRefused() {
				return
			}
			session := ""
			if payload := lastCall.Load(); payload != nil {
				session = claude.SessionOf(*payload)
			}
			args := claude.Resume(request.Args, session)
			if request.Engine != "" {
				args = append([]string{"cordon", "run", "--engine", string(request.Engine), "--"}, args...)
			}
			// A new process, so that nothing of this launch's is left.
			voice.Report(os.Stderr, fmt.Errorf("could not resume: %w", syscall.Exec(l.Self, args, os.Environ())))
		},
	}
}

// offerRefused reports whether the user has granted something and wants to go on.
func (l *live) offerRefused() bool {
	var offers []offer
	for _, grant := range l.summary.Grants(l.moot) {
		// A credential or a folder takes terms, which only its own command asks for.
		if len(grant.Kind.Options()) == 0 {
			offers = append(offers, offerOf(grant, ""))
		}
	}
	if len(offers) == 0 {
		return false
	}
	access, err := l.Load()
	if err != nil {
		return false // reported with the launch's end, or by the next launch
	}
	if offers = worthOffering(access, offers); len(offers) == 0 {
		return false
	}
	tty, err := ask.OpenForOffer()
	if err != nil {
		return false
	}
	defer tty.Close()
	granted, _ := l.grantTicked(tty, "grant this project any of what was refused?", offers)
	return granted > 0 && tty.Confirm("Resume the conversation?", true)
}

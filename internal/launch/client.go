package launch

import (
	"fmt"
	"os"

	"cordon/internal/claude"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// clientFeature keeps the client's state in step with the host's.
func (l *live) clientFeature(request Request) feature {
	var login *claude.Login
	var handBack func()
	return feature{
		prepare: func(*plan.Plan) error {
			private := l.home(l.access)
			login = l.client.Login(private)
			return voice.Advise(login.Sync(), l.stateFix())
		},
		start: func() error {
			handBack = l.shareConversations(request)
			return nil
		},
		tick: func() { _ = login.Sync() }, // tried again, and reported, when the launch ends
		finish: func() []string {
			if err := login.Sync(); err != nil {
				voice.Report(os.Stderr, fmt.Errorf("could not keep your login in step: %w", err))
			}
			handBack()
			return nil
		},
	}
}

func (s *Scope) planClient(p *plan.Plan, _ *Access, draft Draft) error {
	return s.client.AddTo(p, draft.Client)
}

func (s *Scope) setupRules([]policy.Rule) []policy.Rule { return nil }

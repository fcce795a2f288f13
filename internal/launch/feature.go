package launch

import (
	"net"

	"cordon/internal/guard"
	"cordon/internal/plan"
	"cordon/internal/policy"
)

// feature is one part of a launch beyond the sandbox itself. Each step is
// optional, and they run in this order. An error stops the launch.
type feature struct {
	// arrive runs once the project is known, before the policy is read. It may use the terminal.
	arrive func() error
	// prepare may add to the plan what differs from launch to launch, put on disk
	// what that needs, and use the terminal. The private home exists.
	prepare func(*plan.Plan) error
	// start runs after the self-check, just before the command.
	start func() error

	// The steps below, up to finish, run beside the command and beside each other.
	services map[string]service
	// agent gets a connection that speaks ssh's agent protocol.
	agent func(*net.UnixConn)
	// web gets a connection that speaks HTTP.
	web func(*net.UnixConn)
	// brief returns what the model is told when a conversation starts.
	brief func() []string
	// toolCall sees a call that the guard has judged, and may hold it up or change the verdict.
	toolCall func(payload []byte, verdict *guard.Verdict)
	// changed gets a new policy. It runs under the launch's lock, so it must not call inForce.
	changed func(*policy.Policy)
	// tick runs once a second.
	tick func()

	// ended runs when the command and all that it started are gone, while the kernel takes the sandbox down.
	ended func()
	// finish runs once nothing is left inside, if the command was started. It may
	// use the terminal, logs with Note, and returns what the user should hear.
	finish func() []string
	// release runs last, however far the launch got.
	release func()
}

// service answers `STUB call NAME ARGS...` from inside, where all of it is
// untrusted. It refuses with an error, or returns what then serves the stream.
type service func(args []string) (serve func(*net.UnixConn), err error)

// enlist makes the launch's features. That must cost next to nothing.
func (l *live) enlist(request Request) []feature {
	if len(request.Args) == 0 {
		return nil // only the self-check
	}
	return []feature{
		l.reviewFeature(request), l.checklistFeature(request), l.undoFeature(request), l.secretsFeature(request),
		l.clientFeature(request), l.hardLinksFeature(request), l.toolchainFeature(request),
		l.sshFeature(request), l.tokenFeature(request), l.brokerFeature(request),
		l.resumeFeature(request), // last, since it may replace the process
	}
}

// planFeatures adds what is the same for every launch, and so shows in a preview.
func (s *Scope) planFeatures(p *plan.Plan, a *Access, draft Draft) error {
	for _, add := range []func(*plan.Plan, *Access, Draft) error{s.planClient, s.planToolchains, s.planSSH, s.planBroker, s.planSecrets, s.planReview} {
		if err := add(p, a, draft); err != nil {
			return err
		}
	}
	return nil
}

// featureRules returns the features' built-in rules, given those that the user chose.
func (s *Scope) featureRules(chosen []policy.Rule) (rules []policy.Rule) {
	for _, of := range []func([]policy.Rule) []policy.Rule{s.setupRules, s.toolchainRules, s.sshRules, s.reviewRules} {
		rules = append(rules, of(chosen)...)
	}
	return rules
}

// Package audit describes what happens during a launch, and keeps the log of it.
//
// The log is two journals, each a hash chain over encrypted records with its end
// anchored in a separate file. Writing needs only the public key, and Verify no
// key at all. Nothing is dropped without a record or an error that says so. The
// chain holds no secret, so it cannot expose someone who rewrites a journal
// together with its anchor. docs/log.md gives the format.
package audit

import "cordon/internal/policy"

// Outcome is how an attempt ended.
type Outcome string

const (
	Allowed Outcome = "allowed"
	Refused Outcome = "refused"
	Failed  Outcome = "failed" // allowed, but the other side could not be reached

	Started Outcome = "started" // a launch, which can also be Refused, or Failed if cordon ended it
	Exited  Outcome = "exited"
	Killed  Outcome = "killed" // by a signal
	Done    Outcome = "done"   // a change that the user made
)

// Outcomes lists every outcome.
func Outcomes() []Outcome { return []Outcome{Allowed, Refused, Failed, Started, Exited, Killed, Done} }

// Event is one attempt to reach something, one tool call, or one act of a feature.
type Event struct {
	Outcome  Outcome
	Kind     Kind // set for an act of a feature, which has a Subject and no Endpoint
	Subject  string
	Tool     string // set for a verdict of the guard, which has no Endpoint; Detail is then its rule
	Endpoint policy.Endpoint
	Verdict  policy.Verdict
	Program  string       // who tried, where the kernel says; chosen by the agent
	Detail   string       // why, where the verdict does not say
	Grant    policy.Value // what would allow it; zero when nothing would
	Call     Call         // for KindBroker, whose Subject is the tool
}

// Call is what the broker adds to an event.
type Call struct {
	Role, Params string
	Size         int // of the result, in bytes
	// Metered says that the broker's own rates let it through, so it is no part of a flood.
	Metered bool
}

// Refusal is the event for a verdict that refused an endpoint.
func Refusal(e policy.Endpoint, verdict policy.Verdict) Event {
	event := Event{Outcome: Refused, Endpoint: e, Verdict: verdict}
	if verdict.Grantable() {
		event.Grant = e.Grant()
	}
	return event
}

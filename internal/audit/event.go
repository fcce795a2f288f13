// Package audit describes what happens during a launch. The exit summary reads
// these events.
package audit

import "cordon/internal/policy"

// Outcome is how an attempt ended.
type Outcome string

const (
	Allowed Outcome = "allowed"
	Refused Outcome = "refused"
	Failed  Outcome = "failed" // allowed, but the other side could not be reached
)

// Event is one attempt to reach something.
type Event struct {
	Outcome  Outcome
	Endpoint policy.Endpoint
	Verdict  policy.Verdict
	Program  string       // who tried, where the kernel says; chosen by the agent
	Detail   string       // why, where the verdict does not say
	Grant    policy.Value // what would allow it; zero when nothing would
}

// Refusal is the event for a verdict that refused an endpoint.
func Refusal(e policy.Endpoint, verdict policy.Verdict) Event {
	event := Event{Outcome: Refused, Endpoint: e, Verdict: verdict}
	if verdict.Grantable() {
		event.Grant = e.Grant()
	}
	return event
}

package audit

import (
	"fmt"
	"slices"
	"sync"

	"cordon/internal/policy"
)

const (
	maxRemembered = 1000
	maxShown      = 8
)

// Summary gathers what the user should hear when a launch ends.
type Summary struct {
	// Expected reports refusals that are not worth a line, such as telemetry.
	Expected func(policy.Endpoint) bool

	mu     sync.Mutex
	events []Event
	index  map[policy.Endpoint]int
}

// Record takes one event. The latest for each endpoint counts, so a refusal is
// forgotten once the same attempt has been allowed.
func (s *Summary) Record(e Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i, seen := s.index[e.Endpoint]; seen {
		s.events[i] = e
	} else if e.Outcome != Allowed && len(s.events) < maxRemembered {
		if s.index == nil {
			s.index = map[policy.Endpoint]int{}
		}
		s.index[e.Endpoint], s.events = len(s.events), append(s.events, e)
	}
}

// Lines returns a few lines, or none when there is nothing to say.
func (s *Summary) Lines() (lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var offered []policy.Value
	for _, e := range s.events {
		switch {
		case e.Outcome == Allowed || s.Expected(e.Endpoint):
		case e.Outcome == Failed:
			lines = append(lines, fmt.Sprintf("could not reach %s: %s", e.Endpoint, e.Detail))
		case e.Grant == (policy.Value{}) || !slices.Contains(offered, e.Grant):
			lines, offered = append(lines, e.refusal()), append(offered, e.Grant)
		}
	}
	if len(lines) > maxShown {
		lines = append(lines[:maxShown], fmt.Sprintf("and %d more", len(lines)-maxShown))
	}
	return lines
}

func (e Event) refusal() string {
	line := "refused " + e.Endpoint.String()
	if e.Program != "" {
		line += " to " + e.Program
	}
	if e.Detail != "" {
		line += " (" + e.Detail + ")"
	}
	switch {
	case e.Grant != policy.Value{}:
		return line + "; to allow it: " + e.Grant.Command("allow")
	case e.Verdict.Rule != nil && e.Verdict.Rule.Deny:
		return line + " by " + e.Verdict.Rule.String()
	}
	return line
}

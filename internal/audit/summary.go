package audit

import (
	"cmp"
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
	mu     sync.Mutex
	events []Event
	index  map[attempt]int
}

// attempt is an endpoint, or what a refused tool call would have needed.
type attempt struct {
	to      policy.Endpoint
	needs   policy.Value
	subject string
}

// Record takes one event. The latest for each endpoint counts, so a refusal is
// forgotten once the same attempt has been allowed.
func (s *Summary) Record(e Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := attempt{to: e.Endpoint, subject: e.Subject}
	if e.Tool != "" {
		key.needs = e.Grant
	}
	if i, seen := s.index[key]; seen {
		s.events[i] = e
	} else if e.Outcome != Allowed && len(s.events) < maxRemembered {
		if s.index == nil {
			s.index = map[attempt]int{}
		}
		s.index[key], s.events = len(s.events), append(s.events, e)
	}
}

// worthSaying returns each failure, and one refusal for each grant.
func (s *Summary) worthSaying(moot func(Event) bool) []Event {
	s.mu.Lock()
	events := slices.Clone(s.events)
	s.mu.Unlock()
	offered := map[policy.Value]bool{}
	return slices.DeleteFunc(events, func(e Event) bool {
		if e.Outcome == Allowed || moot(e) || offered[e.Grant] {
			return true
		}
		offered[e.Grant] = e.Grant.Kind != ""
		return false
	})
}

// Lines returns a few lines, or none when there is nothing to say.
func (s *Summary) Lines(moot func(Event) bool) (lines []string) {
	for _, e := range s.worthSaying(moot) {
		if e.Outcome == Failed {
			lines = append(lines, fmt.Sprintf("could not reach %s: %s", e.what(), e.Detail))
		} else {
			lines = append(lines, e.refusal())
		}
	}
	if len(lines) > maxShown {
		lines = append(lines[:maxShown], fmt.Sprintf("and %d more; `cordon log` has them all", len(lines)-maxShown))
	}
	return lines
}

// Grants returns what the Lines offer.
func (s *Summary) Grants(moot func(Event) bool) (grants []policy.Value) {
	events := s.worthSaying(moot)
	for _, e := range events[:min(len(events), maxShown)] {
		if e.Grant.Kind != "" {
			grants = append(grants, e.Grant)
		}
	}
	return grants
}

func (e Event) what() string { return cmp.Or(e.Subject, e.Endpoint.String()) }

func (e Event) refusal() string {
	line := "refused " + e.what()
	if e.Tool != "" {
		return "the guard refused a call; to allow it: " + e.Grant.Command("allow")
	}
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

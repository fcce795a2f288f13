package launch

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/running"
)

// What cordon's commands tell running launches about grants that are in no file.
const (
	tellPassing = "passing"
	tellDrop    = "drop"
)

// Passing is a grant that holds in one running launch alone.
type Passing struct {
	Kind  policy.Kind `json:"kind"`
	Value string      `json:"value"`
	Terms string      `json:"terms,omitempty"`
	Until time.Time   `json:"until,omitzero"`
	Why   string      `json:"why"`
}

// PassingGrants asks this project's running launches for theirs.
func (s *Scope) PassingGrants() []Passing {
	return slices.Concat(running.Tell[[]Passing](s.Dirs, tellPassing, s.Project.Main).Replies...)
}

// RevokePassing ends such a grant in this project's launches. It says in how many
// it held, and how many launches will only look once they go on.
func (s *Scope) RevokePassing(v policy.Value) (launches, waiting int) {
	spellings := []policy.Value{v}
	if v.Kind == policy.SSH {
		spellings = append(spellings, s.ResolvedSSH(v))
	}
	for _, v := range slices.Compact(spellings) {
		outcome := running.Tell[bool](s.Dirs, tellDrop, s.Project.Main, string(v.Kind), v.String())
		launches, waiting = launches+len(slices.DeleteFunc(outcome.Replies, func(held bool) bool { return !held })), outcome.Waiting
	}
	return launches, waiting
}

func (l *live) passingHandlers() map[string]running.Handler {
	return (&brokerSite{live: l}).passingHandlers()
}

func (b *brokerSite) passingHandlers() map[string]running.Handler {
	return map[string]running.Handler{
		tellPassing: func(args []string) ([]byte, error) {
			b.mu.Lock()
			defer b.mu.Unlock()
			var grants []Passing
			for _, r := range b.passing {
				if slices.Equal(args, []string{b.Project.Main}) && !r.Deny && !r.Expired(host.Now()) {
					grants = append(grants, Passing{r.Kind, r.Value.String(), r.Flags(), r.Until, r.Source.Why})
				}
			}
			return json.Marshal(grants)
		},
		tellDrop: func(args []string) ([]byte, error) {
			if len(args) != 3 {
				return nil, errors.New("a grant is dropped by its project, kind and value")
			}
			v, err := policy.ParseValue(policy.Kind(args[1]), args[2], b.Base())
			if err != nil {
				return nil, err
			}
			return json.Marshal(args[0] == b.Project.Main && b.dropPassing(func(r policy.Rule) bool { return !r.Deny && policy.Rule{Value: v}.Covers(r) }))
		},
	}
}

package launch

import (
	"fmt"
	"slices"
	"strings"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// offer is one line that the user can tick.
type offer struct {
	grant  policy.Rule
	why    string
	ticked bool
}

func offerOf(v policy.Value, why string) offer { return offer{grant: policy.Rule{Value: v}, why: why} }

// worthOffering drops repeats, and what is granted already or cannot be.
func worthOffering(a *Access, offers []offer) (kept []offer) {
	for _, o := range offers {
		verdict := a.Decide(o.grant.Value)
		// A credential is granted for one server at a time.
		open := verdict.Grantable() || verdict.Allowed && o.grant.Terms().Server.Kind != "" && !slices.ContainsFunc(a.Rules, o.grant.Replaces)
		if open && !slices.ContainsFunc(kept, func(k offer) bool { return k.grant.Replaces(o.grant) }) {
			kept = append(kept, o)
		}
	}
	return kept
}

// grantTicked shows offers, and stores those that the user leaves ticked. One that
// fails does not hold up the others. It is false if the user did not answer.
func (s *Scope) grantTicked(tty ask.Terminal, heading string, offers []offer) (granted int, answered bool) {
	items := make([]ask.Item, len(offers))
	for i, o := range offers {
		items[i] = ask.Item{What: s.describeGrant(o.grant), Why: o.why, Ticked: o.ticked}
	}
	if !tty.Checklist(heading, items) {
		return 0, false
	}
	for i, o := range offers {
		if !items[i].Ticked {
			continue
		}
		rule, err := s.Allow(o.grant, false)
		if err == nil {
			granted++
			voice.Say(tty, "allowed "+s.describeGrant(rule))
			if caveat := s.Caveat(rule); caveat != "" {
				voice.Say(tty, caveat)
			}
			err = s.NoteRule(audit.KindGrant, rule, false)
		}
		if err != nil {
			voice.Report(tty, err)
		}
	}
	if granted > 0 {
		s.Spread()
	}
	return granted, true
}

func (s *Scope) describeGrant(r policy.Rule) string {
	value := s.Dirs.Short(r.Value.String())
	if inProject, ok := strings.CutPrefix(r.Path, s.Project.Root+"/"); ok && r.Kind.File() {
		value = inProject
	}
	return fmt.Sprint(r.Kind, " ", value, r.Flags())
}

package launch

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/review"
	"cordon/internal/voice"
)

// Recover does what launches that were killed had left to do, in any project.
func (s *Scope) Recover() {
	for _, outcome := range s.reviews().Recover() {
		if lines := s.conclude(outcome, false); len(lines) > 0 {
			say(append([]string{"a launch in " + s.Dirs.Short(outcome.Project) + " was cut short"}, lines...))
		}
	}
}

// underReview runs a change to the project as if a launch made it, and returns what the user should hear.
func (s *Scope) underReview(change func() error) ([]string, error) {
	watched := review.Launch{Project: s.Project.Main, Dir: s.Dir}
	for _, rule := range s.projectRules() {
		watched.Roots = append(watched.Roots, rule.Path)
	}
	watch, err := s.reviews().Begin(watched)
	if err != nil {
		return nil, voice.Advise(err, s.stateFix())
	}
	err = change()
	return s.conclude(watch.End(), false), err
}

// ReviewDesk deals with this project's changes.
func (s *Scope) ReviewDesk() review.Desk { return s.reviewDesk(cmp.Or(s.Project.Main, s.Dirs.Home)) }

func (s *Scope) reviewDesk(project string) review.Desk {
	return review.Desk{
		Shelf: s.reviews().Shelf(project),
		Shorten: func(path string) string {
			if name, ok := strings.CutPrefix(path, s.Dir+"/"); ok && s.Project.Root != "" {
				return name
			}
			return s.Dirs.Short(path)
		},
		Log: func(c review.Change, decision string) error {
			return s.Note(audit.Change{Kind: audit.KindReview, Project: project, Subject: c.Name(), Detail: decision + " " + c.ID}, false)
		},
	}
}

// conclude logs a watch's outcome, offers the review if it may, and returns what is left to say.
func (s *Scope) conclude(outcome review.Outcome, mayAsk bool) []string {
	for _, problem := range outcome.Problems {
		voice.Report(os.Stderr, voice.Advise(fmt.Errorf("not all that the host would run could be checked: %w", problem), "look there before you run git or open an editor in it"))
	}
	changes := slices.DeleteFunc(outcome.Changes, func(c review.Change) bool { return c.Quiet })
	if len(changes) == 0 {
		return outcome.Notes
	}
	const maxNamed, maxLogged = 3, 100
	desk, command := s.reviewDesk(outcome.Project), "cordon review"
	var names []string
	for i, change := range changes[:min(len(changes), maxLogged)] {
		if err := desk.Log(change, "held back"); err != nil {
			voice.Report(os.Stderr, err)
		}
		if i < maxNamed {
			names = append(names, desk.Name(change))
		}
	}
	held := "held back " + strings.Join(names, ", ")
	if len(changes) > maxNamed {
		held += fmt.Sprintf(" and %d more", len(changes)-maxNamed)
	}
	held += ", which could run outside the sandbox"
	if outcome.Project != cmp.Or(s.Project.Main, s.Dirs.Home) {
		command = "cd " + voice.Word(outcome.Project) + " && " + command
	}
	if mayAsk {
		if tty, err := ask.OpenForOffer(); err == nil {
			defer tty.Close()
			say(append(outcome.Notes, held))
			if left := desk.Ask(tty, changes); left > 0 {
				return []string{"to decide later: " + command}
			}
			return nil
		}
	}
	return append(outcome.Notes, held+"; to accept or drop: "+command)
}

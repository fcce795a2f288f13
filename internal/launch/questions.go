package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/creds"
	"cordon/internal/policy"
	"cordon/internal/running"
	"cordon/internal/voice"
)

// What cordon's commands tell running launches.
const (
	tellReload    = "reload"
	tellQuestions = "questions"
	tellAnswer    = "answer"
)

// DeskHandlers lets `cordon requests` reach a desk.
func DeskHandlers(desk *ask.Desk) map[string]running.Handler {
	return map[string]running.Handler{
		tellQuestions: func([]string) ([]byte, error) { return json.Marshal(desk.Open()) },
		tellAnswer: func(args []string) ([]byte, error) {
			if len(args) != 2 {
				return nil, errors.New("an answer takes a question and a choice")
			}
			return nil, desk.Answer(args[0], ask.Answer(args[1]))
		},
	}
}

func (l *live) handlers() map[string]running.Handler {
	handlers := DeskHandlers(&l.desk)
	maps.Copy(handlers, l.passingHandlers())
	handlers[tellReload] = func([]string) ([]byte, error) { return nil, l.reload() }
	return handlers
}

// Spread tells every running launch that the policy has changed.
func (s *Scope) Spread() running.Outcome[struct{}] { return running.Tell[struct{}](s.Dirs, tellReload) }

// Questions returns what waits for the user in any launch, oldest first.
func (s *Scope) Questions() []ask.Question {
	questions := slices.Concat(running.Tell[[]ask.Question](s.Dirs, tellQuestions).Replies...)
	slices.SortFunc(questions, func(a, b ask.Question) int { return a.Asked.Compare(b.Asked) })
	return questions
}

// Answer settles a question. An empty answer is its narrowest yes.
func (s *Scope) Answer(id string, answer ask.Answer) (ask.Answer, error) {
	for _, q := range s.Questions() {
		if q.ID != strings.ToLower(id) {
			continue
		}
		if answer = cmp.Or(answer, q.Choices[0]); answer != ask.No && !slices.Contains(q.Choices, answer) {
			return answer, voice.Advise(fmt.Errorf("question %s cannot be answered with %.20q", q.ID, answer), fmt.Sprint("choose one of ", q.Choices))
		}
		if len(running.Tell[struct{}](s.Dirs, tellAnswer, q.ID, string(answer)).Replies) > 0 {
			return answer, nil
		}
	}
	return answer, voice.Advise(fmt.Errorf("no question %.20q is waiting; it may have run out", id), "see what waits with: cordon requests")
}

// ask puts a question while the command runs, says which launch asks, and logs the answer.
func (l *live) ask(ctx context.Context, q ask.Question) (ask.Answer, error) {
	subject := q.Title
	if len(q.Facts) > 0 {
		subject += " " + q.Facts[0].Value
	}
	build := "none: " + l.command + ", under `cordon run`"
	if id := l.evidence; id.SHA256 != "" {
		build = fmt.Sprintf("%s, version %s, SHA-256 %.12s, approved as %s", l.Dirs.Short(id.LaunchPath), cmp.Or(id.Version, "unknown"), id.SHA256, id.GroupName)
	} else if l.sandbox == nil {
		build = "none: an MCP client of `cordon broker`, outside any sandbox"
	}
	q.Facts = append(slices.Clip(q.Facts), ask.Fact{Label: "project", Value: l.Dirs.Short(cmp.Or(l.Project.Root, "none"))}, ask.Fact{Label: "build", Value: build})
	answer, err := l.desk.Ask(ctx, q)
	event := audit.Event{Kind: audit.KindQuestion, Outcome: audit.Allowed, Subject: subject, Detail: answer.Label()}
	if err != nil {
		event.Outcome, event.Detail = audit.Refused, err.Error()
	}
	l.record(event)
	return answer, err
}

func (l *live) newLadder() *creds.Ladder {
	return &creds.Ladder{Dirs: l.Dirs, Ask: l.ask, Record: l.record, Granted: func(grant *policy.Rule) bool {
		p, _ := l.inForce()
		return p.Decide(grant.Value).Allowed && slices.ContainsFunc(p.Of(grant.Kind), func(r *policy.Rule) bool { return !r.Deny && grant.Replaces(*r) })
	}}
}

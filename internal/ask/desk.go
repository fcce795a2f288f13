package ask

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/voice"
)

// Answer is how far the user agrees.
type Answer string

const (
	No      Answer = "no"
	Once    Answer = "once"
	Launch  Answer = "launch"
	Project Answer = "project"
)

// Label is the answer in the user's words.
func (a Answer) Label() string {
	return map[Answer]string{No: "No", Once: "Once", Launch: "For this launch", Project: "For this project"}[a]
}

// Fact is something that cordon has found out itself.
type Fact struct {
	Label string `json:"label"`
	Value string `json:"value"`
}

// Question is put while the client has the terminal.
type Question struct {
	ID      string    `json:"id"`
	Asked   time.Time `json:"asked"`
	Title   string    `json:"title"`
	Facts   []Fact    `json:"facts"`
	Claim   string    `json:"agent_says,omitempty"`
	Choices []Answer  `json:"choices"` // besides No, and the narrowest first
}

// Lines lays a question out. No text in it can start a line of its own.
func (q Question) Lines() []string {
	lines := []string{voice.Printable(q.Title)}
	for _, fact := range q.Facts {
		lines = append(lines, fmt.Sprintf("  %-11s %s", fact.Label, voice.Printable(fact.Value)))
	}
	if q.Claim != "" {
		lines = append(lines, fmt.Sprintf("  the agent says, unchecked: %.500q", q.Claim))
	}
	return lines
}

const (
	// Patience is how long a question waits.
	Patience = 2 * time.Minute

	// Only questions that wait, or that got no yes, count against the limit.
	maxUnwanted = 8
	limitWindow = 5 * time.Minute
)

// Why a question got no yes.
var (
	ErrDeclined = errors.New("the user said no")
	ErrNoAnswer = errors.New("the user did not answer")
	ErrTooMany  = fmt.Errorf("the user is not asked more than %d unwanted questions in %s", maxUnwanted, limitWindow)
)

// Desk holds one launch's open questions. The zero value has no dialog.
type Desk struct {
	// Dialog shows a question on the desktop until ctx ends. It returns "" if it cannot.
	Dialog func(context.Context, Question) Answer

	mu       sync.Mutex
	open     []*pending
	unwanted []time.Time
}

type pending struct {
	Question
	answer chan Answer
}

// Ask waits for one of the question's choices. Anything else is an error.
func (d *Desk) Ask(ctx context.Context, q Question) (Answer, error) {
	p, err := d.put(q)
	if err != nil {
		return No, err
	}
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	if d.Dialog != nil {
		go func() { _ = d.Answer(p.ID, d.Dialog(ctx, p.Question)) }() // without one, `cordon requests` remains
	}
	var answer Answer
	select {
	case answer = <-p.answer:
	case <-ctx.Done():
		if d.Answer(p.ID, No) == nil {
			return No, ErrNoAnswer
		}
		answer = <-p.answer // it came at the last moment, and the user was told so
	}
	if answer == No {
		return No, ErrDeclined
	}
	return answer, nil
}

func (d *Desk) put(q Question) (*pending, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.unwanted = slices.DeleteFunc(d.unwanted, func(at time.Time) bool { return time.Since(at) > limitWindow })
	if len(d.open)+len(d.unwanted) >= maxUnwanted {
		return nil, ErrTooMany
	}
	q.ID, q.Asked = strings.ToLower(rand.Text()[:6]), time.Now()
	p := &pending{q, make(chan Answer, 1)}
	d.open = append(d.open, p)
	return p, nil
}

// Open lists the questions that wait.
func (d *Desk) Open() (questions []Question) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.open {
		questions = append(questions, p.Question)
	}
	return questions
}

// Answer settles a question. The first answer counts.
func (d *Desk) Answer(id string, answer Answer) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.open, func(p *pending) bool { return p.ID == id })
	switch {
	case i < 0:
		return fmt.Errorf("no question %.20q is waiting", id)
	case answer == No:
		d.unwanted = append(d.unwanted, time.Now())
	case !slices.Contains(d.open[i].Choices, answer):
		return fmt.Errorf("question %s takes one of %s, not %.20q", id, d.open[i].Choices, answer)
	}
	d.open[i].answer <- answer
	d.open = slices.Delete(d.open, i, i+1)
	return nil
}

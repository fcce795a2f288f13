// Package creds decides each use of a credential, whatever its kind. Its
// subpackages let a launch use keys and tokens without ever holding them.
package creds

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/host"
	"cordon/internal/policy"
)

// ErrLocked refuses every use until `cordon unlock`.
var ErrLocked = errors.New("credentials are locked until the user runs `cordon unlock`")

func lockPath(dirs host.Dirs) string { return filepath.Join(dirs.State, "locked") }

// Locked reads the disk each time, so that a suspended launch cannot miss a lock.
// What cannot be told counts as locked.
func Locked(dirs host.Dirs) bool {
	_, err := os.Lstat(lockPath(dirs))
	return !host.Absent(err)
}

// SetLocked stops or resumes all use, and reads the result back.
func SetLocked(dirs host.Dirs, locked bool) (err error) {
	if locked {
		err = host.WriteFile(lockPath(dirs), nil, 0o600)
	} else {
		err = os.Remove(lockPath(dirs))
	}
	if _, statErr := os.Lstat(lockPath(dirs)); locked && statErr == nil || !locked && host.Absent(statErr) {
		return nil
	}
	return errors.Join(errors.New(lockPath(dirs)+" could not be changed"), err)
}

// Use is one attempt to use a credential.
type Use struct {
	Grant      *policy.Rule // that covers it
	Credential string       // as the user knows it, such as "token GH_TOKEN"
	Target     string       // such as "git@github.com"
	Process    string       // who asks, if known; chosen by the agent
}

// Ladder is what stands between a grant and its use, in one launch.
type Ladder struct {
	Dirs   host.Dirs
	Ask    func(context.Context, ask.Question) (ask.Answer, error)
	Record func(audit.Event)
	// Granted reports whether a grant is still in force.
	Granted func(*policy.Rule) bool

	mu       sync.Mutex
	consents map[[2]string]*consent // by credential and target
}

// consent lets uses that come together share one question.
type consent struct {
	done chan struct{}
	err  error
	left bool // the use that asked has given up
}

// Permit returns nil if the use may go ahead, and logs it either way.
func (l *Ladder) Permit(ctx context.Context, use Use) error {
	err := l.climb(ctx, use)
	l.log(use, err, policy.Value{})
	return err
}

// Refuse logs a use that no grant covers, with the grant that would, if any.
func (l *Ladder) Refuse(use Use, why error, fix policy.Value) { l.log(use, why, fix) }

func (l *Ladder) log(use Use, refusal error, fix policy.Value) {
	event := audit.Event{Kind: audit.KindCredential, Outcome: audit.Allowed, Subject: use.Credential + " for " + use.Target, Program: use.Process, Grant: fix}
	if event.Verdict.Rule = use.Grant; refusal != nil {
		event.Outcome, event.Detail = audit.Refused, refusal.Error()
	}
	l.Record(event)
}

func (l *Ladder) climb(ctx context.Context, use Use) (err error) {
	if Locked(l.Dirs) {
		return ErrLocked
	}
	switch use.Grant.Terms().Ask {
	case policy.AskNever:
		return nil
	case policy.AskLaunch:
		err = l.askOnce(ctx, use)
	default:
		err = l.ask(ctx, use, ask.Once)
	}
	// Much can happen while a question waits.
	switch {
	case err != nil:
		return err
	case Locked(l.Dirs):
		return ErrLocked
	case !l.Granted(use.Grant):
		return errors.New("its grant has ended")
	}
	return nil
}

func (l *Ladder) askOnce(ctx context.Context, use Use) error {
	key := [2]string{use.Credential, use.Target}
	l.mu.Lock()
	c, asked := l.consents[key]
	if !asked {
		if l.consents == nil {
			l.consents = map[[2]string]*consent{}
		}
		c = &consent{done: make(chan struct{})}
		l.consents[key] = c
	}
	l.mu.Unlock()
	if !asked {
		if c.err = l.ask(ctx, use, ask.Launch); c.err != nil {
			l.mu.Lock()
			delete(l.consents, key)
			l.mu.Unlock()
		}
		c.left = c.err != nil && ctx.Err() != nil
		close(c.done)
	}
	if <-c.done; c.left && ctx.Err() == nil {
		return l.askOnce(ctx, use)
	}
	return c.err
}

func (l *Ladder) ask(ctx context.Context, use Use, choice ask.Answer) error {
	process := use.Process
	if process == "" {
		process = "unknown"
	}
	_, err := l.Ask(ctx, ask.Question{Title: "Use a credential?", Choices: []ask.Answer{choice}, Facts: []ask.Fact{
		{Label: "credential", Value: use.Credential}, {Label: "target", Value: use.Target}, {Label: "process", Value: process},
	}})
	return err
}

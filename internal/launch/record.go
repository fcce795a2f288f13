package launch

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"cordon/internal/audit"
	"cordon/internal/claude"
	"cordon/internal/host"
	"cordon/internal/identity"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// describe says as much of the launch as is known by now.
func (l *live) describe(request Request) audit.Launch {
	record := audit.Launch{Command: request.Args[0], Engine: string(l.engine), PID: os.Getpid(), Start: host.Now(), Identity: l.evidence}
	if l.Scope != nil {
		record.Project = l.Project.Root
	}
	if l.access != nil {
		record.PolicyHash = digest(l.access.Policy)
	}
	return record
}

// digest stands for what a policy says, whichever files it comes from.
func digest(p *policy.Policy) string {
	text := make([]byte, 0, 32*len(p.Rules))
	for _, r := range p.Rules {
		text = strconv.AppendBool(append(append(append(text, r.Effect()...), r.Kind...), 0), r.AnyHost)
		text = append(append(append(text, r.Value.String()...), r.Flags()...), 0)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// beginLog readies the launch's record, which the first call of l.log writes.
func (l *live) beginLog(request Request) {
	l.log = sync.OnceValues(func() (*audit.Writer, error) { return audit.In(l.Dirs.State).Begin(l.describe(request)) })
}

// endLog records how a launch ended, or that it was refused before it began.
func (l *live) endLog(request Request, status syscall.WaitStatus, failure error) {
	l.lastUsed.Save()
	var err error
	if l.log == nil {
		if dirs, homeErr := host.FindDirs(); homeErr == nil {
			// The user sees the refusal itself, which may well be why this fails too.
			_ = audit.In(dirs.State).Refuse(l.describe(request), failure)
		}
	} else if writer, beginErr := l.log(); beginErr == nil {
		err = writer.End(status, failure)
	}
	if err != nil {
		voice.Report(os.Stderr, err)
	}
}

// record takes an event for the log and the exit summary.
func (l *live) record(event audit.Event) {
	if l.log == nil {
		return // only the self-check is running
	}
	if writer, err := l.log(); err == nil {
		writer.Record(event)
	}
	l.summary.Record(event)
	l.lastUsed.Record(event, l.usageDir)
}

// moot reports events that are not worth a line when the launch ends.
func (l *live) moot(e audit.Event) bool {
	p, _ := l.inForce()
	switch rule := e.Verdict.Rule; {
	case e.Kind != "":
		return e.Kind != audit.KindCredential && e.Kind != kindClipboard // the agent was told, or the user was there
	case e.Outcome == audit.Failed:
		return rule != nil && rule.Source.Layer == policy.Default // the client reports on its own hosts
	case e.Tool != "":
		return e.Grant.Kind == "" || p.Decide(e.Grant).Allowed
	}
	return claude.Background(e.Endpoint)
}

func evidenceOf(offer identity.Offer) audit.Identity {
	b := offer.Build
	id := audit.Identity{LaunchPath: b.Path, ResolvedPath: b.Resolved, Version: b.Version, SHA256: b.SHA256, GroupKind: string(offer.Group.Kind), GroupName: offer.Group.Label()}
	if b.Signer.Verified { // otherwise they are only the file's own claims
		id.SignerID, id.SignerTeam = b.Signer.Identifier, b.Signer.Team
	}
	return id
}

// Note logs a change that has been made. It is for all projects unless local.
func (s *Scope) Note(change audit.Change, local bool) error {
	if local {
		change.Project = s.Project.Root
	}
	if err := audit.In(s.Dirs.State).Note(change); err != nil {
		return fmt.Errorf("the change was made, but could not be logged: %w", err)
	}
	return nil
}

// NoteRule logs a grant, or its end.
func (s *Scope) NoteRule(kind audit.Kind, rule policy.Rule, global bool) error {
	change := audit.Change{Kind: kind, Subject: string(rule.Kind) + " " + rule.Value.String() + rule.Flags()}
	if !rule.Until.IsZero() {
		change.Detail = "until " + rule.Until.UTC().Format(time.RFC3339)
	}
	return s.Note(change, !global)
}

package launch

import (
	"context"
	"fmt"
	"io/fs"
	"slices"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/broker"
	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// brokerSite is a launch as its broker sees it.
type brokerSite struct {
	*live
	alone bool // `cordon broker`, with no sandbox
}

func (b *brokerSite) Policy() (*policy.Policy, error) {
	if b.alone {
		return b.policyAlone()
	}
	p, _ := b.inForce()
	return p, nil // while the files are broken, it holds no grant
}

func (b *brokerSite) Ask(ctx context.Context, q ask.Question) (ask.Answer, error) {
	return b.ask(ctx, q)
}

func (b *brokerSite) Record(event audit.Event) { b.record(event) }

func (b *brokerSite) Refusals() []string {
	if b.alone {
		return nil
	}
	_ = b.recordKernelRefusals() // tried again, and reported, when the launch ends
	return b.summary.Lines(b.moot)
}

// Parse follows only the links that the launch can see for itself.
func (b *brokerSite) Parse(kind policy.Kind, text string) (policy.Value, error) {
	if kind == policy.Folder {
		return policy.ParseValue(kind, text, b.Base())
	}
	v, err := policy.ParseGrant(kind, text, b.Base())
	for _, link := range b.access.spelled {
		if kind.File() && policy.Within(v.Path, link.Path) {
			v.Path = link.Target + v.Path[len(link.Path):]
			break
		}
	}
	return v, err
}

// afresh returns a copy that remembers no path, and shares nothing with other goroutines.
func (s *Scope) afresh() *Scope {
	fresh := *s
	fresh.resolver = host.Resolver{}
	return &fresh
}

func (b *brokerSite) Offer(grant policy.Rule) (offer broker.Offer, err error) {
	s := b.afresh()
	offer = broker.Offer{Grant: grant, Lasting: s.Project.Root != "", Caveat: s.Caveat(grant)}
	offer.Live = grant.Kind == policy.Folder || !b.alone && grant.Kind.Network() && s.Live(grant.Value)
	access, err := s.Load()
	switch {
	case err != nil:
		return offer, err
	case s.MacOS && grant.NeedsAnyHost():
		return offer, fmt.Errorf("on macOS this would open port %d to every host", grant.Port)
	case grant.Kind == policy.Folder && grant.Path != "":
		offer.Grant, err = s.identifyFolder(grant)
	case grant.Kind == policy.SSH: // as `cordon allow` stores it
		var server SSHOffer
		if server, err = s.OfferServer(grant.Value); err == nil {
			offer.Grant.Value = server.Server.Value
		}
	case grant.Kind.File():
		var path string
		if path, err = s.grantablePath(grant.Value); err == nil {
			offer.Grant.Path = path
		}
	}
	offer.Stored = access.storedVerdict(offer.Grant)
	return offer, err
}

// storedVerdict prefers a deny of any part of a grant.
func (a *Access) storedVerdict(grant policy.Rule) policy.Verdict {
	verdict := a.Decide(grant.Value)
	var parts []policy.Verdict
	if grant.Kind == policy.Folder && grant.Path != "" {
		parts = append(parts, a.InFolder(&grant, folderAccess(grant), grant.Path), a.File(folderAccess(grant), grant.Path))
	} else if grant.Kind.Network() {
		for _, grant.Port = range grant.Ports() {
			parts = append(parts, a.Decide(grant.Value))
		}
	}
	for _, part := range append([]policy.Verdict{verdict}, parts...) {
		if part.Rule != nil && part.Rule.Deny {
			return part
		}
	}
	return verdict
}

func (b *brokerSite) Keep(grant policy.Rule, lasting bool) error {
	s := b.afresh()
	if !lasting {
		err := b.editPassing(func(rules []policy.Rule) []policy.Rule {
			return append(slices.DeleteFunc(rules, func(r policy.Rule) bool { return r.Value == grant.Value && !r.Until.IsZero() }), grant)
		})
		b.record(audit.Event{Kind: audit.KindGrant, Outcome: audit.Done, Subject: fmt.Sprint(grant.Kind, " ", grant.Value, grant.Flags()), Detail: grant.Source.Why})
		return err
	}
	if grant.Kind == policy.Folder {
		if err := s.PinFolder(grant, false); err != nil {
			return err
		}
	}
	grant.Source = policy.Source{}
	stored, err := s.Allow(grant, false)
	if err != nil {
		return err
	}
	// This launch must not depend on an answer from its own socket.
	if err := b.editPassing(slices.Clip); err != nil {
		return err
	}
	s.Spread()
	return s.NoteRule(audit.KindGrant, stored, false)
}

func (b *brokerSite) Drop(grant policy.Rule) bool {
	return b.dropPassing(func(r policy.Rule) bool { return r == grant })
}

func (b *brokerSite) dropPassing(match func(policy.Rule) bool) (found bool) {
	// A policy that cannot be read has stopped every grant anyway.
	_ = b.editPassing(func(rules []policy.Rule) []policy.Rule {
		found = slices.ContainsFunc(rules, match)
		return slices.DeleteFunc(rules, match)
	})
	return found
}

func (b *brokerSite) editPassing(edit func([]policy.Rule) []policy.Rule) error {
	if !b.alone {
		return b.changePassing(edit)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.passing, b.current = edit(b.passing), nil
	return nil
}

func folderAccess(grant policy.Rule) policy.Kind {
	if grant.Terms().Folder.Write {
		return policy.Write
	}
	return policy.Read
}

// Shareable says why a folder's path can never be granted. It touches no file.
func (s *Scope) Shareable(folder policy.Rule) error {
	return s.Grantable(folderAccess(folder), host.Place{Path: folder.Path, Exists: true, Mode: fs.ModeDir})
}

// identifyFolder returns a grant with its path resolved, tied to what is there now.
func (s *Scope) identifyFolder(grant policy.Rule) (policy.Rule, error) {
	path, err := s.grantablePath(policy.Value{Kind: folderAccess(grant), Path: grant.Path})
	if err != nil {
		return grant, err
	}
	grant.Path = path
	grant, err = broker.Identify(grant)
	return grant, voice.Advise(err, "name a folder that you can read")
}

// VetFolder identifies the folder of a grant that the user is making, unless a deny closes it.
func (s *Scope) VetFolder(grant policy.Rule) (policy.Rule, error) {
	if err := grant.Check(); err != nil {
		return grant, err
	}
	grant, err := s.identifyFolder(grant)
	if err != nil {
		return grant, err
	}
	access, err := s.Load()
	if err != nil {
		return grant, err
	}
	if verdict := access.storedVerdict(grant); !verdict.Allowed && !verdict.Grantable() {
		return grant, voice.Advise(fmt.Errorf("a deny wins over any grant: %s", verdict.Rule), denyFix(verdict.Rule))
	}
	return grant, nil
}

// PinFolder records an identified folder for the file that is about to grant it,
// and for the others that grant its path here.
func (s *Scope) PinFolder(grant policy.Rule, global bool) error {
	file, err := s.grantFile(global)
	if err != nil {
		return err
	}
	loaded, err := s.Layers().Load()
	if err != nil {
		return err
	}
	files := []string{file.Path}
	for _, r := range loaded.Rules {
		if r.Kind == policy.Folder && !r.Deny && r.Path == grant.Path && !slices.Contains(files, r.Source.File) {
			files = append(files, r.Source.File)
		}
	}
	for _, path := range files {
		if err := broker.Pin(s.Dirs, path, grant); err != nil {
			return voice.Advise(err, s.stateFix())
		}
	}
	return nil
}

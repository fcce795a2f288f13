package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/claude"
	"cordon/internal/identity"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/voice"
	"cordon/pathcheck"
)

// Builds returns the user's record of the client's builds.
func (s *Scope) Builds() identity.Registry {
	return identity.Registry{Dirs: s.Dirs, Vendor: s.client.Vendor(), Codesign: identity.SystemCodesign}
}

// OfferBuild inspects a client, and works out what approving it would mean.
func (s *Scope) OfferBuild(client pathcheck.Found, choice identity.Choice) (identity.Offer, error) {
	builds := s.Builds()
	build, err := builds.Inspect(client)
	if err != nil {
		return identity.Offer{}, voice.Advise(err, "see every copy with: cordon builds")
	}
	group, approved, err := s.requiredGroup(build)
	if err != nil {
		return identity.Offer{}, err
	}
	if approved && choice == (identity.Choice{}) {
		return identity.Offer{Build: build, Group: group, Approved: true}, nil
	}
	approvals, err := builds.Approvals()
	if err != nil {
		return identity.Offer{}, err
	}
	return approvals.Offer(build, choice)
}

func (s *Scope) approve(offer identity.Offer) error {
	if err := s.Builds().Approve(offer); err != nil {
		return err
	}
	return s.Note(audit.Change{Kind: audit.KindApprove, Subject: offer.Build.Path, Identity: evidenceOf(offer)}, false)
}

// checkClient makes the command the client's approved build, and no other file.
func (l *live) checkClient(command *plan.Command, named []policy.Rule) (err error) {
	if l.access.Client.Path == "" {
		return ErrNoClient
	}
	offer, err := l.OfferBuild(l.access.Client, identity.Choice{})
	if err != nil {
		return err
	}
	if l.evidence = evidenceOf(offer); !offer.Approved {
		if !ask.BeforeLaunch("this build of "+claude.Name+" is not approved", l.Builds().Card(offer), "Approve it and go on?") {
			return NotApproved(offer, "")
		}
		if err := l.approve(offer); err != nil {
			return err
		}
	}
	program, others := offer.Build.Chain[0], offer.Build.Chain[1:]
	command.Path, command.ByDescriptor = program.Resolved, program.Format == identity.ELF && !l.MacOS
	command.Pins = []plan.Pin{{Path: program.Resolved, Stamp: string(program.Stamp)}}
	for _, file := range others {
		command.Pins = append(command.Pins, plan.Pin{Path: file.Path, Stamp: string(file.Stamp)})
		named = append(named, l.clientRules(filepath.Clean(file.Path), file.Resolved)...)
	}
	if len(others) > 0 {
		l.access, err = l.Load(named...)
	}
	return err
}

// NotApproved names the command, with its flags, that accepts an offer unasked.
func NotApproved(offer identity.Offer, flags string) error {
	path := offer.Build.Path
	return voice.Advise(fmt.Errorf("the build at %s is not approved", path),
		"look at it with `cordon builds`, then run: cordon approve --yes "+flags+voice.Word(path))
}

// ApproveInstalled shows the client that a launch would start and approves it, a
// vendor's by signer or channel. One that is approved already is left as it is,
// and one that a sandbox could have written is an error.
func (s *Scope) ApproveInstalled(tell func(line string)) error { return s.ApproveAt("", tell) }

// ApproveAt does the same for the client at a path.
func (s *Scope) ApproveAt(path string, tell func(line string)) error {
	client, err := s.ClientAt(path)
	if err != nil {
		return err
	}
	offer, err := s.OfferBuild(client, identity.Choice{})
	if err != nil {
		return err
	}
	return s.ApproveBuild(offer, tell, offer.Unattended)
}

// ApproveBuild shows an offer's card and, unless consent fails, accepts it.
func (s *Scope) ApproveBuild(offer identity.Offer, tell func(line string), consent func() error) error {
	builds := s.Builds()
	outcome := s.Dirs.Short(offer.Build.Path) + " as " + builds.Describe(offer.Group)
	for _, line := range builds.Card(offer) {
		tell(line)
	}
	if offer.Approved {
		tell("already approved: " + outcome)
		return nil
	}
	if err := consent(); err != nil {
		return err
	}
	if err := s.approve(offer); err != nil {
		return err
	}
	tell("approved " + outcome)
	return nil
}

// ClientAt returns the client at a path that the user typed, or for "" the one
// that a launch here would start. On an error, only the path may be set.
func (s *Scope) ClientAt(path string) (pathcheck.Found, error) {
	if path == "" {
		access, err := s.Load()
		if err != nil {
			return pathcheck.Found{}, err
		}
		if access.Client.Path == "" {
			return pathcheck.Found{}, ErrNoClient
		}
		return access.Client, nil
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(s.Dirs.Home, rest)
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(s.Dir, path)
	}
	found, ok := s.search(nil).At(&s.resolver, path)
	if !ok {
		err := errors.New(path + " is not an executable file, or is cordon's own shim")
		return pathcheck.Found{Path: filepath.Clean(path)}, voice.Advise(err, "name a path that `cordon builds` lists")
	}
	return found, nil
}

// BuildReport inspects every copy of the client.
func (s *Scope) BuildReport() (identity.Report, error) {
	search := s.search(nil)
	search.Dirs = filepath.SplitList(os.Getenv("PATH"))
	launched, _ := s.ClientAt("") // where no launch can start, none is marked
	report, err := s.Builds().Report(search.Copies(&s.resolver, s.Dir, s.client.Places()), launched.Path)
	for i := range report.Copies {
		found := &report.Copies[i]
		if found.Problem != "" {
			continue
		}
		if group, approved, err := s.requiredGroup(&found.Build); err != nil {
			found.Approved, found.Limit = false, err.Error()
		} else if approved {
			found.Approved, found.Group = true, group
		}
	}
	return report, err
}

package launch

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/claude"
	"cordon/internal/host"
	"cordon/internal/identity"
	"cordon/internal/voice"
)

const kindUpdate audit.Kind = "update"

// Updates reports whether a request only asks the client to replace itself.
func (r Request) Updates() bool {
	_, ok := claude.UpdateArgs(r.Args)
	return r.Client && ok
}

// Update runs the approved client's own updater on the host, since nothing inside
// may write the client. It runs in the root folder, so no project's settings reach it.
func Update(request Request) (syscall.WaitStatus, error) {
	s, err := Here()
	if err != nil {
		return 0, err
	}
	before, err := s.installedBuild()
	if err == nil && !before.Approved {
		err = s.offerApproval(before)
	}
	if err != nil {
		return 0, err
	}
	args, _ := claude.UpdateArgs(request.Args)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	cmd, err := s.Dirs.Command(ctx, host.Program{Name: before.Build.Path, Args: args})
	if err != nil || slices.ContainsFunc(before.Build.Chain, func(f identity.File) bool { return s.Dirs.WasWritable(f.Resolved) }) {
		return 0, voice.Advise(fmt.Errorf("a sandbox could have written %s, so it is not run outside one", before.Build.Path), "install the client again, in a folder that no launch may write")
	}
	voice.Say(os.Stderr, "running `"+s.Dirs.Short(before.Build.Path)+" "+args[0]+"` outside the sandbox, where the client can replace itself")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) } // its group, as the terminal would
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, fmt.Errorf("cannot run %s: %w", before.Build.Path, err)
	}
	stop()
	status := cmd.ProcessState.Sys().(syscall.WaitStatus)
	if err := s.Note(audit.Change{Kind: kindUpdate, Subject: before.Build.Path, Detail: cmd.ProcessState.String(), Identity: evidenceOf(before)}, false); err != nil {
		return status, err
	}
	if err := s.tellUpdated(before); err != nil {
		voice.Report(os.Stderr, err)
	}
	return status, nil
}

// installedBuild is the client that a launch here would start now.
func (s *Scope) installedBuild() (identity.Offer, error) {
	s.resolver = host.Resolver{}
	client, err := s.ClientAt("")
	if err != nil {
		return identity.Offer{}, err
	}
	return s.OfferBuild(client, identity.Choice{})
}

func (s *Scope) offerApproval(offer identity.Offer) error {
	if !ask.BeforeLaunch("this build of "+claude.Name+" is not approved", s.Builds().Card(offer), "Approve it?") {
		return NotApproved(offer, "")
	}
	return s.approve(offer)
}

// tellUpdated reads back what the updater has done.
func (s *Scope) tellUpdated(before identity.Offer) error {
	after, err := s.installedBuild()
	if err != nil {
		return err
	}
	what := fmt.Sprintf("%s, version %s", s.Dirs.Short(after.Build.Path), cmp.Or(after.Build.Version, "unknown"))
	switch {
	case !after.Approved:
		if err := s.offerApproval(after); err != nil {
			return err
		}
		voice.Say(os.Stderr, "launches now start "+what)
	case after.Build.Resolved == before.Build.Resolved && after.Build.SHA256 == before.Build.SHA256:
		voice.Say(os.Stderr, "launches still start "+what+"; `cordon builds` lists every copy")
	default:
		voice.Say(os.Stderr, "launches now start "+what+", which your approval of "+s.Builds().Describe(after.Group)+" covers")
	}
	return nil
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/claude"
	"cordon/internal/identity"
	"cordon/internal/launch"
	"cordon/internal/voice"
)

func buildsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "builds", Short: "List every copy of claude, and whether it is approved", Example: "  cordon builds\n  cordon builds --json", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	onlyDiff := cmd.Flags().Bool("diff", false, "show what has changed since the list was last reviewed")
	cmd.RunE = inScope(func(scope *launch.Scope, _ []string) error {
		report, err := scope.BuildReport()
		if err != nil {
			return err
		}
		diff, err := scope.Builds().Diff(report)
		switch {
		case err != nil:
			return err
		case *onlyDiff && *asJSON:
			return printJSON(diff)
		case *onlyDiff:
			printBuildsDiff(scope, diff)
			return nil
		case *asJSON:
			// What a script has read, no person has reviewed. It only sets the starting point.
			if err := printJSON(report); err != nil || diff.Reviewed {
				return err
			}
		default:
			printBuilds(scope, report, diff)
		}
		return scope.Builds().Review(report)
	})
	return cmd
}

// printBuilds ends with the changes, since no later --diff will show them.
func printBuilds(scope *launch.Scope, report identity.Report, diff identity.Diff) {
	if len(report.Copies) == 0 {
		say("there is no " + claude.Name + " on PATH or in a usual place")
	}
	for _, line := range scope.Builds().Lines(report) {
		say(line)
	}
	if diff.Reviewed && len(diff.Changes) > 0 {
		printBuildsDiff(scope, diff)
	}
}

func printBuildsDiff(scope *launch.Scope, diff identity.Diff) {
	switch {
	case !diff.Reviewed:
		say("no list has been reviewed yet; see it with: cordon builds")
	case len(diff.Changes) == 0:
		say("nothing has changed since the last review")
	default:
		say("changed since the last review:")
	}
	for _, change := range diff.Changes {
		say(fmt.Sprintf("  %s: %s", scope.Dirs.Short(change.Path), change))
	}
}

func approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve [PATH]",
		Short: "Approve a build of claude, by default the one that a launch here would start",
		Example: "  cordon approve\n  cordon approve --group exact ~/src/claude/out/claude\n" +
			"  cordon approve --join\n  cordon approve --revoke ~/.local/bin/claude",
		Args: cobra.MaximumNArgs(1),
	}
	var choice identity.Choice
	yes := yesFlag(cmd)
	revoke := cmd.Flags().Bool("revoke", false, "take back every approval that covers the build")
	cmd.Flags().StringVar((*string)(&choice.Kind), "group", "", "exact, signer or channel; by default the widest that the build allows")
	cmd.Flags().BoolVar(&choice.Join, "join", false, "cover stable and beta builds with one approval")
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		switch {
		case choice.Kind != "" && !slices.Contains(identity.GroupKinds(), choice.Kind):
			return fmt.Errorf("--group takes exact, signer or channel, not %q", choice.Kind)
		case choice.Join && choice.Kind == identity.Exact:
			return errors.New("--join needs a signer or channel group")
		case *revoke && choice != (identity.Choice{}):
			return errors.New("--revoke takes neither --group nor --join")
		case slices.Contains(args, ""):
			return errors.New("the path is empty")
		}
		return nil
	}
	cmd.RunE = inScope(func(scope *launch.Scope, args []string) error {
		path := ""
		if len(args) > 0 {
			path = args[0]
		}
		if *revoke {
			return revokeBuild(scope, path)
		}
		return approveBuild(scope, path, choice, *yes)
	})
	return cmd
}

func approveBuild(scope *launch.Scope, path string, choice identity.Choice, yes bool) error {
	client, err := scope.ClientAt(path)
	if err != nil {
		return err
	}
	offer, err := scope.OfferBuild(client, choice)
	if err != nil {
		return err
	}
	err = scope.ApproveBuild(offer, say, func() error {
		if yes {
			return nil
		}
		if agreed, _ := ask.Confirm("Approve it?", false); agreed { // no terminal means no
			return nil
		}
		return launch.NotApproved(offer, choiceFlags(choice))
	})
	if err != nil || offer.Group.Kind != identity.Exact {
		return err
	}
	now, err := scope.OfferBuild(client, identity.Choice{})
	if err == nil && now.Group.Kind != identity.Exact {
		say(fmt.Sprintf("its updates still run unasked, as %s; to end that, first run: cordon approve --revoke %s", scope.Builds().Describe(now.Group), voice.Word(client.Path)))
	}
	return err
}

func choiceFlags(choice identity.Choice) (flags string) {
	if choice.Kind != "" {
		flags = "--group " + string(choice.Kind) + " "
	}
	if choice.Join {
		flags += "--join "
	}
	return flags
}

func revokeBuild(scope *launch.Scope, path string) error {
	builds := scope.Builds()
	// A build that is gone or cannot be read still has the approvals that were given for its path.
	var build *identity.Build
	client, problem := scope.ClientAt(path)
	if client.Path == "" {
		return problem
	}
	if problem == nil {
		build, problem = builds.Inspect(client)
	}
	revoked, err := builds.Revoke(client.Path, build)
	switch {
	case err != nil:
		return err
	case len(revoked) == 0 && problem != nil:
		return problem
	case len(revoked) == 0:
		return voice.Advise(fmt.Errorf("no approval covers %s", client.Path), "see what is approved with: cordon builds")
	}
	for _, approval := range revoked {
		say("revoked " + builds.Describe(approval.Group))
		err = cmp.Or(err, scope.Note(audit.Change{Kind: audit.KindUnapprove, Subject: client.Path, Detail: builds.Describe(approval.Group)}, false))
	}
	say("launches that are running go on; the next one asks")
	return err
}

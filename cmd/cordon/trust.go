package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/launch"
	"cordon/internal/voice"
)

func trustCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "trust", Short: "Accept this repository's .cordon.toml as it is now", Example: "  cordon trust", Args: cobra.NoArgs}
	yes := yesFlag(cmd)
	cmd.RunE = inScope(func(scope *launch.Scope, _ []string) error {
		if scope.Project.Root == "" {
			return voice.Advise(fmt.Errorf("%s is not a project", scope.Dir), "change to a project's folder")
		}
		offer, err := scope.Layers().Offer()
		if err != nil {
			return err
		}
		if !offer.Pending {
			say("nothing in " + offer.Path + " waits to be trusted")
			return nil
		}
		for _, rule := range offer.Grants {
			say(fmt.Sprintf("+ allow %s %s%s", rule.Kind, rule.Value, rule.Flags()+untilText(rule)))
			if caveat := scope.Caveat(rule); caveat != "" {
				say("  " + caveat)
			}
		}
		for _, rule := range offer.Dropped {
			say(fmt.Sprintf("- deny %s %s", rule.Kind, rule.Value))
		}
		if !*yes {
			if agreed, err := ask.Confirm("Trust "+offer.Path+"?", false); err != nil {
				return voice.Advise(err, "read the file, then run: cordon trust --yes")
			} else if !agreed {
				return errors.New("not trusted")
			}
		}
		if err := scope.Layers().Trust(offer); err != nil {
			return err
		}
		say("trusted " + offer.Path + "; any change to it needs trusting again")
		spread(scope, true)
		return scope.Note(audit.Change{Kind: audit.KindTrust, Subject: offer.Path, Detail: "SHA-256 " + offer.Digest}, true)
	})
	return cmd
}

package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/launch"
	"cordon/internal/policy"
	"cordon/internal/running"
	"cordon/internal/voice"
)

const kindsHelp = `Kinds:
  net HOST[:PORT]          web traffic, on 80 and 443 by default; *.example.com or *
  tcp, udp HOST:PORT       raw traffic to a name, an address, a range or localhost
  ssh [USER@]HOST[:PORT]   a server to log in to
  read, write PATH         a file, or a folder with all that is in it
  env NAME                 a variable; NAME* for all that start so
  socket PATH              a Unix socket of the host
  preset NAME              several grants at once:`

func presetsHelp() (help string) {
	for _, name := range policy.Presets() {
		summary, _ := policy.Value{Kind: policy.Preset, Name: name}.Opens()
		help += fmt.Sprintf("\n    %-22s %s", name, summary)
	}
	return help
}

// valueCommand takes KIND VALUE.
func valueCommand(verb, short, example string) *cobra.Command {
	cmd := &cobra.Command{
		Use: verb + " KIND VALUE", Short: short, Example: example,
		Args: func(cmd *cobra.Command, args []string) error {
			if err := cobra.ExactArgs(2)(cmd, args); err != nil {
				return err
			}
			_, err := policy.ParseKind(args[0])
			return err
		},
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) (kinds []string, _ cobra.ShellCompDirective) {
			if len(args) == 1 && policy.Kind(args[0]) == policy.Preset {
				return policy.Presets(), cobra.ShellCompDirectiveNoFileComp
			} else if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			for _, kind := range policy.Kinds() {
				kinds = append(kinds, string(kind))
			}
			return kinds, cobra.ShellCompDirectiveNoFileComp
		},
	}
	// Only when asked for, since `run` builds this command too.
	cmd.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		cmd.Long = short + ".\n\n" + kindsHelp + presetsHelp()
		cmd.Root().HelpFunc()(cmd, args)
	})
	return cmd
}

func globalFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("global", false, "for all your projects")
}

func allowCommand() *cobra.Command {
	cmd := valueCommand("allow", "Grant this project something",
		"  cordon allow net docs.python.org\n  cordon allow tcp localhost:5432 --for 2h\n  cordon allow read ~/notes --global")
	global := globalFlag(cmd)
	anyHost := cmd.Flags().Bool("any-host", false, "on macOS, agree to open port 53, 80 or 443 to every host")
	lasting := cmd.Flags().String("for", "", "end the grant after this long, as in 30m, 2h or 7d")
	cmd.RunE = inScope(func(scope *launch.Scope, args []string) error {
		value, err := policy.ParseGrant(policy.Kind(args[0]), args[1], scope.Base())
		if err != nil {
			return err
		}
		var until time.Time
		if cmd.Flags().Changed("for") {
			if until, err = expiry(*lasting); err != nil {
				return err
			}
		}
		rule, err := scope.Allow(policy.Rule{Value: value, Until: until, AnyHost: *anyHost && value.NeedsAnyHost()}, *global)
		if err != nil {
			return err
		}
		say(fmt.Sprintf("allowed %s %s%s, in %s", rule.Kind, rule.Value, untilText(rule), scope.Dirs.Short(rule.Source.File)))
		if caveat := scope.Caveat(rule); caveat != "" {
			say(caveat)
		}
		spread(scope, scope.Live(rule.Value))
		return scope.NoteRule(audit.KindGrant, rule, *global)
	})
	return cmd
}

// expiry rounds up to the second, which is all that a person reading the file needs.
func expiry(text string) (time.Time, error) {
	duration, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		duration = time.Duration(n) * 24 * time.Hour
	}
	if err != nil || duration <= 0 {
		return time.Time{}, fmt.Errorf("--for takes a time such as 30m, 2h or 7d, not %q", text)
	}
	return time.Now().Add(duration).Add(time.Second - 1).Truncate(time.Second), nil
}

func untilText(rule policy.Rule) string {
	if rule.Until.IsZero() {
		return ""
	}
	return " until " + rule.Until.Local().Format(time.DateTime)
}

// spread passes a change on to running launches, and says when it takes effect.
func spread(scope *launch.Scope, live bool) {
	outcome := running.Reload(scope.Dirs)
	if !live {
		say("this takes effect at the next launch")
		return
	}
	if outcome.Applied > 0 {
		say(fmt.Sprintf("running launches that have read the change: %d", outcome.Applied))
	}
	if outcome.Waiting > 0 {
		say(fmt.Sprintf("suspended or busy launches, which will read it when they go on: %d", outcome.Waiting))
	}
	for _, err := range outcome.Errors {
		voice.Say(os.Stderr, "in a running launch: "+err.Error())
	}
}

func revokeCommand() *cobra.Command {
	cmd := valueCommand("revoke", "Take a grant back, and close its connections", "  cordon revoke net docs.python.org")
	global := globalFlag(cmd)
	cmd.RunE = inScope(func(scope *launch.Scope, args []string) error {
		value, err := policy.ParseValue(policy.Kind(args[0]), args[1], scope.Base())
		if err != nil {
			return err
		}
		file, err := scope.Revoke(value, *global)
		if err != nil {
			return err
		}
		say(fmt.Sprintf("revoked %s %s, in %s", value.Kind, value, scope.Dirs.Short(file)))
		if verdict, err := decide(scope, value); err == nil && verdict.Allowed {
			say("it is still allowed by: " + verdict.Rule.String())
		}
		spread(scope, scope.Live(value))
		return scope.NoteRule(audit.KindRevoke, policy.Rule{Value: value}, *global)
	})
	return cmd
}

func trustCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "trust", Short: "Accept this repository's .cordon.toml as it is now", Args: cobra.NoArgs}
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
			say(fmt.Sprintf("+ allow %s %s%s", rule.Kind, rule.Value, untilText(rule)))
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

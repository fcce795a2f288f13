package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/audit"
	"cordon/internal/launch"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

const kindsHelp = `Kinds:
  net HOST[:PORT]          web traffic, on 80 and 443 by default; *.example.com or *
  tcp, udp HOST:PORT       raw traffic to a name, an address, a range or localhost
  ssh [USER@]HOST[:PORT]   a server to log in to
  read, write PATH         a file, or a folder with all that is in it
  env NAME                 a variable; NAME* for all that start so
  socket PATH              a Unix socket of the host
  key PATH|FINGERPRINT     an ssh key, which signs without being readable; gpg:ID for commits
  token NAME --host HOST   a variable whose real value only that host receives
  folder NAME[=PATH]       a folder that the agent reaches by name, through the broker
  preset NAME              several grants at once:`

func presetsHelp() (help string) {
	for _, name := range policy.Presets() {
		summary, _ := policy.Value{Kind: policy.Preset, Name: name}.Opens(policy.Base{})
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

func untilText(rule policy.Rule) string {
	if rule.Until.IsZero() {
		return ""
	}
	return " until " + rule.Until.Local().Format(time.DateTime)
}

// spread passes a change on to running launches, and says when it takes effect.
func spread(scope *launch.Scope, live bool) {
	outcome := scope.Spread()
	if !live {
		say("this takes effect at the next launch")
		return
	}
	if len(outcome.Replies) > 0 {
		say(fmt.Sprintf("running launches that have read the change: %d", len(outcome.Replies)))
	}
	if outcome.Waiting > 0 {
		say(fmt.Sprintf("suspended or busy launches, which will read it when they go on: %d", outcome.Waiting))
	}
	for _, err := range outcome.Errors {
		voice.Say(os.Stderr, "in a running launch: "+err.Error())
	}
}

func grantedValues(scope *launch.Scope, args []string) (values []string) {
	loaded, _ := scope.Layers().Load() // a broken policy completes nothing
	for _, rule := range loaded.Rules {
		if own := rule.Source.Layer == policy.User || rule.Source.Layer == policy.Project; own && len(args) == 1 && !rule.Deny && string(rule.Kind) == args[0] && rule.Source.Preset == "" {
			values = append(values, rule.Value.String())
		}
	}
	return values
}

func revokeCommand() *cobra.Command {
	cmd := valueCommand("revoke", "Take a grant back, and close its connections", "  cordon revoke net docs.python.org")
	global := globalFlag(cmd)
	kinds := cmd.ValidArgsFunction
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return kinds(cmd, args, typed)
		}
		return completeIn(grantedValues)(cmd, args, typed)
	}
	cmd.Flags().String("host", "", "take back a key or a token for this server only")
	cmd.Flags().Bool("sign", false, "take back only a key's grant to sign commits")
	cmd.RunE = inScope(func(scope *launch.Scope, args []string) error {
		value, err := policy.ParseValue(policy.Kind(args[0]), args[1], scope.Base())
		if err != nil {
			return err
		}
		grant, err := withFlags(cmd, policy.Rule{Value: value})
		if err != nil {
			return err
		}
		passing := revokePassing(scope, value)
		file, err := scope.Revoke(grant, *global)
		if err == nil {
			say(fmt.Sprintf("revoked %s %s%s, in %s", value.Kind, value, grant.Flags(), scope.Dirs.Short(file)))
		} else if !passing || !errors.Is(err, launch.ErrNoGrant) {
			return err
		}
		if verdict, err := decide(scope, value); err == nil && verdict.Allowed {
			say("it is still allowed by: " + verdict.Rule.String())
		}
		spread(scope, scope.Live(value))
		return scope.NoteRule(audit.KindRevoke, grant, *global)
	})
	return cmd
}

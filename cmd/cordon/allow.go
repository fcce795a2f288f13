package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/audit"
	"cordon/internal/launch"
	"cordon/internal/policy"
)

func allowCommand() *cobra.Command {
	cmd := valueCommand("allow", "Grant this project something", `  cordon allow net docs.python.org
  cordon allow tcp localhost:5432 --for 2h
  cordon allow read ~/notes --global
  cordon allow ssh git@github.com
  cordon allow token GH_TOKEN --host api.github.com --command 'gh auth token'
  cordon allow folder docs=~/Documents/specs`)
	global := globalFlag(cmd)
	anyHost := cmd.Flags().Bool("any-host", false, "on macOS, agree to open port 53, 80 or 443 to every host")
	lasting := cmd.Flags().String("for", "", "end the grant after this long, as in 30m, 2h or 7d")
	for _, option := range flagOptions() {
		if option.Switch {
			cmd.Flags().Bool(option.Name, false, option.Help)
		} else {
			cmd.Flags().String(option.Name, "", option.Help)
		}
	}
	cmd.RunE = inScope(func(scope *launch.Scope, args []string) (err error) {
		g := granting{scope: scope, text: args[1], global: *global}
		if g.draft, err = withFlags(cmd, policy.Rule{Value: policy.Value{Kind: policy.Kind(args[0])}, AnyHost: *anyHost}); err != nil {
			return err
		}
		if cmd.Flags().Changed("for") {
			if g.draft.Until, err = expiry(*lasting); err != nil {
				return err
			}
		}
		switch g.draft.Kind {
		case policy.SSH:
			return allowSSH(g)
		case policy.Key:
			return allowKey(g)
		case policy.Token:
			return allowToken(g)
		case policy.Folder:
			return allowFolder(g)
		}
		return allowPlain(g)
	})
	return cmd
}

// flagOptions lists the terms of all kinds that have a flag, each once.
func flagOptions() (options []policy.Option) {
	for _, kind := range policy.Kinds() {
		for _, option := range kind.Options() {
			if option.Help != "" && !slices.ContainsFunc(options, func(o policy.Option) bool { return o.Name == option.Name }) {
				options = append(options, option)
			}
		}
	}
	return options
}

// withFlags gives a rule the terms on the command line.
func withFlags(cmd *cobra.Command, rule policy.Rule) (_ policy.Rule, err error) {
	own := rule.Kind.Options()
	for _, option := range flagOptions() {
		if !cmd.Flags().Changed(option.Name) {
			continue
		}
		i := slices.IndexFunc(own, func(o policy.Option) bool { return o.Name == option.Name })
		if i < 0 {
			return rule, fmt.Errorf("a %s grant takes no --%s", rule.Kind, option.Name)
		}
		if rule, err = own[i].Set(rule, cmd.Flag(option.Name).Value.String()); err != nil {
			return rule, fmt.Errorf("--%s: %w", option.Name, err)
		}
	}
	return rule, nil
}

// granting is one `cordon allow`.
type granting struct {
	scope  *launch.Scope
	draft  policy.Rule // the kind, and all that the flags say
	text   string      // the value as typed
	global bool
}

func (g granting) parse() (rule policy.Rule, err error) {
	rule = g.draft
	rule.Value, err = policy.ParseGrant(rule.Kind, g.text, g.scope.Base())
	rule.AnyHost = rule.AnyHost && rule.NeedsAnyHost()
	return rule, err
}

func (g granting) store(rule policy.Rule) error {
	rule, err := g.scope.Allow(rule, g.global)
	if err != nil {
		return err
	}
	say(fmt.Sprintf("allowed %s %s%s, in %s", rule.Kind, rule.Value, rule.Flags()+untilText(rule), g.scope.Dirs.Short(rule.Source.File)))
	if caveat := g.scope.Caveat(rule); caveat != "" {
		say(caveat)
	}
	spread(g.scope, g.scope.Live(rule.Value))
	return g.scope.NoteRule(audit.KindGrant, rule, g.global)
}

func allowPlain(g granting) error {
	rule, err := g.parse()
	if err != nil {
		return err
	}
	return g.store(rule)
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

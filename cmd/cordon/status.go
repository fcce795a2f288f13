package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/broker"
	"cordon/internal/launch"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

type ruleReport struct {
	Effect   string       `json:"effect"`
	Kind     policy.Kind  `json:"kind"`
	Value    string       `json:"value"`
	Terms    string       `json:"terms,omitempty"`
	Until    time.Time    `json:"until,omitzero"`
	Layer    policy.Layer `json:"layer"`
	Source   string       `json:"source"`
	Enforced string       `json:"enforced,omitempty"`
	LastUsed time.Time    `json:"last_used,omitzero"`
	Remove   string       `json:"remove,omitempty"`
	Problem  string       `json:"problem,omitempty"`
}

func reportRule(r policy.Rule) ruleReport {
	return ruleReport{Effect: r.Effect(), Kind: r.Kind, Value: r.Value.String(), Terms: strings.TrimSpace(r.Flags()), Until: r.Until, Layer: r.Source.Layer, Source: r.Source.String()}
}

type statusReport struct {
	Project      string             `json:"project"`
	Client       string             `json:"client"`
	Engine       plan.Engine        `json:"engine"`
	EngineWhy    string             `json:"engine_reason"`
	Rules        []ruleReport       `json:"rules"`
	Untrusted    []ruleReport       `json:"untrusted,omitempty"`
	Passing      []launch.Passing   `json:"running_launches,omitempty"`
	Capabilities []capabilityReport `json:"capabilities"`
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Short: "Show every grant: its source, how it is enforced, its last use and how to remove it", Args: cobra.NoArgs,
		Example: "  cordon status\n  cordon status --json",
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = inScope(func(scope *launch.Scope, _ []string) error {
		access, err := scope.Load()
		if err != nil {
			return err
		}
		engine, err := launch.ChooseEngine("")
		if err != nil {
			return err
		}
		report := statusReport{Project: scope.Project.Root, Client: access.Client.Path, Engine: engine.Name, EngineWhy: engine.Why}
		used := scope.LastUse()
		for _, rule := range access.Rules {
			row := reportRule(rule)
			row.Enforced, row.Remove = access.Enforcement(rule, engine.Name), removal(rule)
			if rule.Source.File != "" && !rule.Deny {
				row.LastUsed, row.Problem = used.Grant(&rule), problemOf(scope, rule)
			}
			report.Rules = append(report.Rules, row)
		}
		report.Passing = scope.PassingGrants()
		for _, tool := range policy.Tools() {
			report.Capabilities = append(report.Capabilities, reportCapability(access.Policy, tool, report.Passing, used))
		}
		for _, rule := range access.Untrusted {
			report.Untrusted = append(report.Untrusted, reportRule(rule))
		}
		if *asJSON {
			return printJSON(report)
		}
		return printStatus(scope, access, report)
	})
	return cmd
}

// problemOf says why a named folder does not work now.
func problemOf(scope *launch.Scope, rule policy.Rule) string {
	if rule.Kind != policy.Folder || rule.Deny {
		return ""
	}
	if err := scope.Shareable(rule); err != nil {
		return err.Error()
	}
	if err := broker.Check(scope.Dirs, &rule); err != nil {
		again := rule.Command("allow") + rule.Flags()
		if rule.Source.Layer == policy.User {
			again += " --global"
		}
		return fmt.Sprintf("it %s; if you mean what is there now: %s", err, again)
	}
	return ""
}

func printStatus(scope *launch.Scope, access *launch.Access, report statusReport) error {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i := range cells {
			cells[i] = voice.Printable(scope.Dirs.Short(cells[i]))
		}
		fmt.Fprintln(out, strings.Join(cells, "\t"))
	}
	row("project", cmp.Or(report.Project, "none: a launch here sees only a private home"))
	row("client", cmp.Or(report.Client, "not found"))
	row("engine", fmt.Sprintf("%s (%s)", report.Engine, report.EngineWhy))
	row()
	// Defaults go in paragraphs, so that the user's own rules stand out.
	var groups []string
	defaults := map[string][]string{}
	for i, rule := range access.Rules {
		r := report.Rules[i]
		if r.Layer != policy.Default && r.Layer != policy.Fixed {
			row(r.Effect, string(r.Kind), r.Value+rule.Flags()+untilText(rule), r.Source, r.Enforced)
			if r.Problem != "" {
				row("", "", "", "refused now: "+r.Problem)
			}
			// The kernel does not report the use of a path.
			var use string
			if rule.Kind.Live() && rule.Kind != policy.Role {
				use = useText(r.LastUsed)
			}
			if r.Remove != "" && !rule.Deny {
				row("", "", use, "to remove: "+r.Remove, "")
			}
			continue
		}
		group := fmt.Sprintf("%s %s, %s", r.Effect, r.Kind, r.Source)
		if !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
		if value := scope.Dirs.Short(r.Value); !slices.Contains(defaults[group], value) {
			defaults[group] = append(defaults[group], value)
		}
	}
	for _, r := range report.Untrusted {
		row("waits", string(r.Kind), strings.TrimSpace(r.Value+" "+r.Terms), r.Source, "after: cordon trust")
	}
	for _, r := range report.Passing {
		row("allow", string(r.Kind), r.Value+r.Terms+untilText(policy.Rule{Until: r.Until}), "a running launch: "+r.Why)
		row("", "", "", "to remove: "+passingRemoval(r))
	}
	row()
	for _, c := range report.Capabilities {
		row(c.cells()...)
	}
	row()
	for _, group := range groups {
		row(group)
		for _, line := range wrap(defaults[group], 96) {
			row("    " + line)
		}
	}
	return out.Flush()
}

func wrap(words []string, width int) (lines []string) {
	for _, word := range words {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

func decide(scope *launch.Scope, value policy.Value) (policy.Verdict, error) {
	access, err := scope.Load()
	if err != nil {
		return policy.Verdict{}, err
	}
	value, err = scope.Resolved(value)
	verdict := access.Decide(value)
	if value.Kind == policy.SSH && verdict.Allowed && !access.LogsInAs(value) {
		verdict = policy.Verdict{}
	}
	return verdict, err
}

type whyReport struct {
	Allowed bool        `json:"allowed"`
	Kind    policy.Kind `json:"kind"`
	Value   string      `json:"value"`
	Rule    *ruleReport `json:"rule"`
	Fix     string      `json:"fix,omitempty"`
}

func whyCommand() *cobra.Command {
	cmd := valueCommand("why", "Give one verdict and its rule: exit 0 if allowed, 1 if refused", "  cordon why net github.com\n  cordon why read ~/.ssh/id_ed25519\n  cordon why folder docs --json")
	asJSON := jsonFlag(cmd)
	cmd.RunE = inScope(func(scope *launch.Scope, args []string) error {
		value, err := policy.ParseGrant(policy.Kind(args[0]), args[1], scope.Base())
		if err != nil {
			return err
		}
		verdict, err := decide(scope, value)
		if err != nil {
			return err
		}
		var problem string
		if verdict.Allowed {
			problem = problemOf(scope, *verdict.Rule)
			verdict.Allowed = problem == ""
		}
		report := whyReport{Allowed: verdict.Allowed, Kind: value.Kind, Value: value.String()}
		word, because := "refused", "no rule allows it"
		if verdict.Rule != nil {
			report.Rule, because = new(reportRule(*verdict.Rule)), verdict.Rule.String()+untilText(*verdict.Rule)
		}
		switch {
		case verdict.Allowed:
			word = "allowed"
		case problem != "":
			report.Fix = problem
		default:
			report.Fix = scope.Remedy(value, verdict)
		}
		if *asJSON {
			err = printJSON(report)
		} else {
			say(fmt.Sprintf("%s: %s %s", word, value.Kind, value))
			say("rule: " + because)
			if report.Fix != "" {
				say("fix: " + report.Fix)
			}
		}
		if err == nil && !verdict.Allowed {
			return exit(exitFailure)
		}
		return err
	})
	return cmd
}

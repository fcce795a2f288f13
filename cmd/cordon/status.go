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

	"cordon/internal/launch"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/voice"
	"cordon/wrapper"
)

type ruleReport struct {
	Effect   string       `json:"effect"`
	Kind     policy.Kind  `json:"kind"`
	Value    string       `json:"value"`
	Until    time.Time    `json:"until,omitzero"`
	Layer    policy.Layer `json:"layer"`
	Source   string       `json:"source"`
	Enforced string       `json:"enforced,omitempty"`
}

func reportRule(r policy.Rule) ruleReport {
	return ruleReport{Effect: r.Effect(), Kind: r.Kind, Value: r.Value.String(), Until: r.Until, Layer: r.Source.Layer, Source: r.Source.String()}
}

type statusReport struct {
	Project   string       `json:"project"`
	Client    string       `json:"client"`
	Engine    plan.Engine  `json:"engine"`
	EngineWhy string       `json:"engine_reason"`
	Rules     []ruleReport `json:"rules"`
	Untrusted []ruleReport `json:"untrusted,omitempty"`
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show every grant, its source and how it is enforced", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = inScope(func(scope *launch.Scope, _ []string) error {
		access, err := scope.Load()
		if err != nil {
			return err
		}
		engine, err := wrapper.Choose("")
		if err != nil {
			return err
		}
		report := statusReport{Project: scope.Project.Root, Client: access.Client.Path, Engine: engine.Name, EngineWhy: engine.Why}
		for _, rule := range access.Rules {
			row := reportRule(rule)
			row.Enforced = access.Enforcement(rule, engine.Name)
			report.Rules = append(report.Rules, row)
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
			row(r.Effect, string(r.Kind), r.Value+untilText(rule), r.Source, r.Enforced)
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
		row("waits", string(r.Kind), r.Value, r.Source, "after: cordon trust")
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
	return access.Decide(value), err
}

type whyReport struct {
	Allowed bool        `json:"allowed"`
	Kind    policy.Kind `json:"kind"`
	Value   string      `json:"value"`
	Rule    *ruleReport `json:"rule"`
	Fix     string      `json:"fix,omitempty"`
}

func whyCommand() *cobra.Command {
	cmd := valueCommand("why", "Give one verdict and its rule: exit 0 if allowed, 1 if refused", "  cordon why net github.com\n  cordon why read ~/.ssh/id_ed25519")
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
		report := whyReport{Allowed: verdict.Allowed, Kind: value.Kind, Value: value.String()}
		word, because := "refused", "no rule allows it"
		if verdict.Rule != nil {
			report.Rule, because = new(reportRule(*verdict.Rule)), verdict.Rule.String()+untilText(*verdict.Rule)
		}
		if verdict.Allowed {
			word = "allowed"
		} else {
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

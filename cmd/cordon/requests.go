package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"cordon/internal/ask"
	"cordon/internal/launch"
)

func requestsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "requests", Short: "Show the questions that running launches wait on", Args: cobra.NoArgs,
		Example: "  cordon requests\n  cordon requests allow k3x7qa --for launch\n  cordon requests deny k3x7qa",
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = inScope(func(scope *launch.Scope, _ []string) error {
		questions := scope.Questions()
		if *asJSON {
			return printJSON(append([]ask.Question{}, questions...))
		}
		if len(questions) == 0 {
			say("no question is waiting")
		}
		for _, q := range questions {
			lines := q.Lines()
			for _, line := range append([]string{q.ID + "  " + lines[0]}, lines[1:]...) {
				say(line)
			}
			for _, choice := range q.Choices {
				say(fmt.Sprintf("  %-17s cordon requests allow %s --for %s", choice.Label()+":", q.ID, choice))
			}
			say(fmt.Sprintf("  %-17s cordon requests deny %s", ask.No.Label()+":", q.ID))
		}
		return nil
	})
	allow, answer := answerCommand("allow", "Say yes to a question", "")
	allow.Flags().StringVar((*string)(answer), "for", "", "once, launch or project (default: the narrowest that the question takes)")
	deny, _ := answerCommand("deny", "Say no to a question", ask.No)
	cmd.AddCommand(allow, deny)
	return cmd
}

func answerCommand(verb, short string, answer ask.Answer) (*cobra.Command, *ask.Answer) {
	cmd := &cobra.Command{Use: verb + " ID", Short: short, Example: "  cordon requests " + verb + " k3x7qa", Args: cobra.ExactArgs(1)}
	cmd.ValidArgsFunction = completeIn(func(scope *launch.Scope, _ []string) (ids []string) {
		for _, q := range scope.Questions() {
			ids = append(ids, cobra.CompletionWithDesc(q.ID, q.Lines()[0]))
		}
		return ids
	})
	cmd.RunE = inScope(func(scope *launch.Scope, args []string) error {
		given, err := scope.Answer(args[0], answer)
		if err == nil {
			say("answered " + args[0] + ": " + given.Label())
		}
		return err
	})
	return cmd, &answer
}

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/launch"
	"cordon/internal/plan"
	"cordon/internal/version"
	"cordon/internal/voice"
)

// failure marks an error from a command's work, as opposed to its command line.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "cordon",
		Short:         "Run Claude Code with its permission prompts off, in a sandbox",
		Version:       version.String(),
		Example:       "  cordon install\n  cordon allow net docs.python.org\n  cordon run -- npm test\n  cordon status",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if root.AddCommand(runCommand()); len(os.Args) > 1 && os.Args[1] == "run" {
		return root // the others would only delay the launch
	}
	root.AddCommand(
		allowCommand(), revokeCommand(), statusCommand(), whyCommand(), trustCommand(),
		installCommand(), uninstallCommand(), verifyCommand(), renderCommand(), sbplCommand(),
		buildsCommand(), approveCommand(),
		checklistCommand(), reviewCommand(), undoCommand(), requestsCommand(), lockCommand(), unlockCommand(), brokerCommand(),
		logCommand(), auditCommand(), hookCommand(),
	)
	return root
}

func execute() int {
	// cobra's own answer would link its templates, and with them every method in the program.
	if len(os.Args) == 2 && os.Args[1] == version.Flag {
		fmt.Print(version.Line("cordon"))
		return 0
	}
	cmd, err := rootCommand().ExecuteC()
	var code exit
	switch {
	case err == nil:
		return 0
	case errors.As(err, &code):
		return int(code)
	case errors.As(err, new(failure)):
		voice.Report(os.Stderr, err)
		code = exitFailure
	default:
		// cobra spreads its suggestions over several lines.
		voice.Report(os.Stderr, voice.Advise(errors.New(strings.Join(strings.Fields(err.Error()), " ")), "see `"+cmd.CommandPath()+" --help`"))
		code = exitUsage
	}
	switch cmd.Name() {
	case "run":
		return exitRefused // any lower status could be the command's own
	case "why":
		return exitUsage // 1 is a verdict
	}
	return int(code)
}

// inScope runs a command that is about the working folder, on the host.
func inScope(run func(*launch.Scope, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if launch.Inside() {
			return failure{launch.ErrInside}
		}
		scope, err := launch.Here()
		if err == nil {
			if cmd != nil { // none for the hook, whose stderr goes to the model
				scope.Recover()
			}
			err = run(scope, args)
		}
		if err != nil {
			return failure{err}
		}
		return nil
	}
}

// completeIn completes arguments from what is known about the working folder.
func completeIn(words func(*launch.Scope, []string) []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		scope, err := launch.Here()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return words(scope, args), cobra.ShellCompDirectiveNoFileComp
	}
}

// say prints a line of a command's result.
func say(line string) { fmt.Println(voice.Printable(line)) }

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

func yesFlag(cmd *cobra.Command) *bool { return cmd.Flags().BoolP("yes", "y", false, "do not ask") }

func engineFlag(cmd *cobra.Command) *plan.Engine {
	engine := cmd.Flags().String("engine", "", "how to confine the network on Linux: cgroup or namespace")
	_ = cmd.RegisterFlagCompletionFunc("engine", cobra.FixedCompletions([]string{string(plan.Cgroup), string(plan.Namespace)}, cobra.ShellCompDirectiveNoFileComp))
	return (*plan.Engine)(engine)
}

func printJSON[T any](report T) error {
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	return out.Encode(report)
}

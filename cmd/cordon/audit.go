package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"cordon/internal/audit"
	"cordon/internal/launch"
	"cordon/internal/voice"
)

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "audit", Short: "Check the log, or start a new one", Example: "  cordon audit verify", Args: cobra.NoArgs,
		// Left to cobra, a mistyped `audit verify` would print help and succeed.
		RunE: func(*cobra.Command, []string) error { return errors.New("audit needs a command: verify or restart") },
	}
	cmd.AddCommand(auditVerifyCommand(), auditRestartCommand())
	return cmd
}

func fromFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("from", "", "use the log in this `folder`, such as one that was set aside")
}

func chooseLog(scope *launch.Scope, from string) (audit.Log, error) {
	log := audit.In(scope.Dirs.State)
	if from == "" {
		return log, nil
	}
	log.Dir = scope.Base().Abs(from)
	_, err := os.Stat(log.Dir)
	return log, err
}

type auditReport struct {
	Intact   bool           `json:"intact"`
	Error    string         `json:"error,omitempty"` // why the journals could not be checked
	Journals []audit.Report `json:"journals"`
}

func auditVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "verify", Short: "Name the first record that was edited, removed, reordered or cut off; exit 1 then", Args: cobra.NoArgs}
	from, asJSON := fromFlag(cmd), jsonFlag(cmd)
	cmd.RunE = inScope(func(scope *launch.Scope, _ []string) error {
		log, err := chooseLog(scope, *from)
		if err != nil {
			return err
		}
		journals, err := log.Verify()
		report := auditReport{Journals: append([]audit.Report{}, journals...)}
		report.Intact = err == nil && !slices.ContainsFunc(journals, func(r audit.Report) bool { return r.Problem != nil })
		if err != nil {
			report.Error = voice.Printable(err.Error())
		}
		if *asJSON {
			err = errors.Join(err, printJSON(report))
		} else if err == nil {
			printAudit(journals)
		}
		switch {
		case err != nil || report.Intact:
			return err
		case *from != "":
			return exit(exitFailure)
		}
		return voice.Advise(errors.New("the log is damaged"), "to keep it as it is and start a new one, run: cordon audit restart")
	})
	return cmd
}

func printAudit(journals []audit.Report) {
	if len(journals) == 0 {
		say("nothing has been logged yet")
	}
	for _, r := range journals {
		switch {
		case r.Problem != nil:
			say(fmt.Sprintf("%s: %s", r.Journal, r.Problem))
		case r.Last < r.First:
			say(fmt.Sprintf("%s: intact, no records", r.Journal))
		default:
			say(fmt.Sprintf("%s: intact, records %d to %d, ending in %s", r.Journal, r.First, r.Last, r.Hash))
		}
		if r.Crashed && r.Problem == nil {
			say(fmt.Sprintf("%s: a crash interrupted the last write; the next one tidies up", r.Journal))
		}
	}
}

func auditRestartCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "restart", Short: "Set the log aside and start a new one, after damage or a lost key", Args: cobra.NoArgs}
	cmd.RunE = inScope(func(scope *launch.Scope, _ []string) error {
		kept, err := audit.In(scope.Dirs.State).Restart()
		if err != nil {
			return err
		}
		say("started a new log")
		if kept != "" {
			say("to read the old one: cordon log --from " + voice.Word(kept))
		}
		return nil
	})
	return cmd
}

package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"cordon/internal/ask"
	"cordon/internal/launch"
	"cordon/internal/voice"
)

func checklistCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "checklist", Short: "Choose among the grants that this project seems to need", Example: "  cordon checklist", Args: cobra.NoArgs}
	cmd.RunE = inScope(func(scope *launch.Scope, _ []string) error {
		if scope.Project.Root == "" {
			return voice.Advise(fmt.Errorf("%s is not a project", scope.Dir), "change to a project's folder")
		}
		tty, err := ask.OpenTerminal()
		if err != nil {
			return voice.Advise(err, "grant things one by one; see `cordon allow --help`")
		}
		defer tty.Close()
		found, err := scope.Checklist(tty)
		if err == nil && !found {
			say("there is nothing more to offer here")
		}
		return err
	})
	return cmd
}

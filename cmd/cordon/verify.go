package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cordon/internal/install"
	"cordon/internal/launch"
	"cordon/internal/voice"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verify",
		Short:   "Check that typing claude gives a confined client",
		Example: "  cordon verify\n  cordon verify --fix\n  cordon verify --json",
		Args:    cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	fix := cmd.Flags().Bool("fix", false, "put back your own missing files and settings, and move cordon's PATH line last")
	cmd.RunE = inScope(func(scope *launch.Scope, _ []string) error {
		in := installer(cmd, scope)
		in.Tell = func(change string) { voice.Say(os.Stderr, change) }
		checks, editors := in.Verify(), in.VerifyEditors()
		// Under a system install, most failures are root's to repair.
		if *fix && slices.ContainsFunc(checks, func(c install.Check) bool { return c.Fixable() || !c.OK && !in.Shared }) {
			reportIfAny(in.Install())
			checks = in.Verify()
		}
		if *fix && slices.ContainsFunc(editors, install.Check.Fixable) {
			reportIfAny(offerEditors(scope, in, true))
			editors = in.VerifyEditors()
		}
		checks = append(checks, editors...)
		client, err := scope.FindClient()
		checks = append(checks, install.NewCheck("client", scope.Dirs.Short(client.Path), err))
		engine, err := launch.ChooseEngine("")
		if err == nil {
			_, err = launch.Run(launch.Request{Engine: engine.Name})
		}
		checks = append(checks, install.NewCheck("sandbox", fmt.Sprintf("the self-check passes on the %s engine (%s)", engine.Name, engine.Why), err))
		if !*asJSON {
			return printChecks(checks)
		}
		if err := printJSON(checks); err != nil {
			return err
		}
		return verdictOf(checks)
	})
	return cmd
}

func failed(c install.Check) bool { return !c.OK }

func verdictOf(checks []install.Check) error {
	if slices.ContainsFunc(checks, failed) {
		return exit(exitFailure)
	}
	return nil
}

func printChecks(checks []install.Check) error {
	for _, check := range checks {
		word, colour := "ok  ", "32"
		if !check.OK {
			word, colour = "FAIL", "31"
		}
		if term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
			word = "\x1b[" + colour + "m" + word + "\x1b[0m"
		}
		fmt.Printf("%s  %-8s  %s\n", word, check.Name, voice.Printable(check.Detail))
		if check.Fix != "" {
			say("      fix       " + check.Fix)
		}
	}
	return verdictOf(checks)
}

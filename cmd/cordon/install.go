package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/install"
	"cordon/internal/launch"
	"cordon/internal/policy"
	"cordon/internal/toolchain"
	"cordon/internal/voice"
	"cordon/wrapper"
)

func installer(scope *launch.Scope) install.Installer {
	return install.Installer{Dirs: scope.Dirs, Self: scope.Self, Tell: say}
}

// proceed lets a person at a terminal back out of the command that they typed.
func proceed(yes bool, question string) error {
	if yes {
		return nil
	}
	if agreed, err := ask.Confirm(question, true); !agreed && !errors.Is(err, ask.ErrNoTerminal) {
		return errors.New("nothing was changed")
	}
	return nil
}

func installCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "install", Short: "Put the claude shim first on your PATH", Args: cobra.NoArgs}
	yes := yesFlag(cmd)
	cmd.RunE = inScope(func(scope *launch.Scope, _ []string) error {
		if err := launch.Trial(); err != nil {
			voice.Report(os.Stderr, err)
			voice.Say(os.Stderr, "nothing was changed")
			return exit(exitRefused)
		}
		in := installer(scope)
		if files := in.StartupFiles(); len(files) > 0 {
			if err := proceed(*yes, "Add a line to the end of "+strings.Join(files, ", ")+"?"); err != nil {
				return err
			}
		}
		if err := errors.Join(in.Install(), allowRegistries(scope)); err != nil {
			return err
		}
		if err := printChecks(in.Verify()); err != nil {
			return err
		}
		// cordon is installed all the same; a launch would ask, or say what is missing.
		if err := scope.Outside().ApproveInstalled(say); err != nil {
			voice.Report(os.Stderr, err)
		}
		say("open a new terminal, and type: claude --dangerously-skip-permissions")
		return nil
	})
	return cmd
}

func allowRegistries(scope *launch.Scope) error {
	access, err := scope.Outside().Load()
	if err != nil {
		return err
	}
	var grants []policy.Rule
	for _, value := range toolchain.Registries(scope.Dirs) {
		if access.Decide(value).Grantable() {
			grants = append(grants, policy.Rule{Value: value})
		}
	}
	file := scope.Layers().User()
	if err := scope.Layers().Allow(file, grants...); err != nil {
		return err
	}
	for _, grant := range grants {
		say(fmt.Sprintf("allowed your package registry %s, in %s", grant.Value, scope.Dirs.Short(file.Path)))
		err = cmp.Or(err, scope.NoteRule(audit.KindGrant, grant, true))
	}
	return err
}

func uninstallCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "uninstall", Short: "Remove the shim, and restore your start-up files", Args: cobra.NoArgs}
	yes := yesFlag(cmd)
	cmd.RunE = inScope(func(scope *launch.Scope, _ []string) error {
		if err := proceed(*yes, "Remove cordon, so that claude runs unconfined again?"); err != nil {
			return err
		}
		if err := installer(scope).Uninstall(); err != nil {
			return err
		}
		say(fmt.Sprintf("cordon is not installed; your policy stays in %s, and the projects' private homes in %s", scope.Dirs.Short(scope.Dirs.Config), scope.Dirs.Short(scope.Dirs.State)))
		return nil
	})
	return cmd
}

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "verify", Short: "Check that typing claude gives a confined client", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	fix := cmd.Flags().Bool("fix", false, "put back missing files, and move cordon's PATH line last")
	cmd.RunE = inScope(func(scope *launch.Scope, _ []string) error {
		in := installer(scope)
		in.Tell = func(change string) { voice.Say(os.Stderr, change) }
		checks := in.Verify()
		if *fix && slices.ContainsFunc(checks, failed) {
			if err := in.Install(); err != nil {
				voice.Report(os.Stderr, err)
			}
			checks = in.Verify()
		}
		client, err := scope.FindClient()
		checks = append(checks, install.NewCheck("client", scope.Dirs.Short(client.Path), err))
		engine, err := wrapper.Choose("")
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

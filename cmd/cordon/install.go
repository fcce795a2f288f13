package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/install"
	"cordon/internal/kernel"
	"cordon/internal/launch"
	"cordon/internal/policy"
	"cordon/internal/toolchain"
	"cordon/internal/voice"
)

func installer(cmd *cobra.Command, scope *launch.Scope) install.Installer {
	return install.Installer{Dirs: scope.Dirs, Self: scope.Self, Shared: install.SystemPresent(), Completions: completions(cmd), Tell: say}
}

func completions(cmd *cobra.Command) install.Completions {
	var bash, zsh, fish strings.Builder
	root := cmd.Root()
	_ = errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true)) // a builder takes all
	return install.Completions{Bash: bash.String(), Zsh: zsh.String(), Fish: fish.String()}
}

func reportIfAny(err error) {
	if err != nil {
		voice.Report(os.Stderr, err)
	}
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
	cmd := &cobra.Command{
		Use:     "install",
		Short:   "Put the claude shim first on your PATH",
		Example: "  cordon install\n  cordon install --yes\n  sudo cordon install --system",
		Args:    cobra.NoArgs,
	}
	yes := yesFlag(cmd)
	system := cmd.Flags().Bool("system", false, "for all users: owned by root, and locked")
	forUser := inScope(func(scope *launch.Scope, _ []string) error { return installForUser(scope, installer(cmd, scope), *yes) })
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *system {
			return asRoot(cmd, func(s install.System) error { return installSystem(s, *yes) })
		}
		return forUser(cmd, args)
	}
	return cmd
}

func installForUser(scope *launch.Scope, in install.Installer, yes bool) error {
	if in.Shared && !install.InSystem(scope.Self) {
		return leaveToSystem(scope, yes)
	}
	if err := launch.Trial(); err != nil {
		voice.Report(os.Stderr, err)
		if kernel.AppArmorRestricts() && !in.Shared && !yes {
			if agreed, _ := ask.Confirm("Install cordon for all users, with its AppArmor profile, by running `sudo cordon install --system`?", true); agreed {
				return installWithSudo(scope)
			}
		}
		voice.Say(os.Stderr, "nothing was changed")
		return exit(exitRefused)
	}
	if files := in.StartupFiles(); len(files) > 0 {
		if err := proceed(yes, "Add a line to the end of "+strings.Join(files, ", ")+"?"); err != nil {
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
	reportIfAny(scope.Outside().ApproveInstalled(say))
	reportIfAny(offerEditors(scope, in, yes))
	for _, check := range in.VerifyEditors() {
		if !check.OK {
			voice.Report(os.Stderr, voice.Advise(errors.New(check.Detail), check.Fix))
		}
	}
	say("open a new terminal, and type: claude --dangerously-skip-permissions")
	return nil
}

// offerEditors also approves the extension's own copy of the client, since its panel has no terminal to ask on.
func offerEditors(scope *launch.Scope, in install.Installer, yes bool) (err error) {
	for _, editor := range in.Editors() {
		if !yes {
			if agreed, _ := ask.Confirm("Have the extension of "+editor.Name+" start claude through the shim?", true); !agreed {
				continue
			}
		}
		err = errors.Join(err, in.PointAtShim(editor))
		for _, program := range editor.Bundled {
			reportIfAny(scope.Outside().ApproveAt(program, in.Tell))
		}
	}
	return err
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

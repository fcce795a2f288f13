package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"cordon/internal/host"
	"cordon/internal/install"
	"cordon/internal/launch"
	"cordon/internal/voice"
)

// asRoot runs a command on the system install. That needs no home and no working
// folder, which a package's script may not have.
func asRoot(cmd *cobra.Command, run func(install.System) error) error {
	if launch.Inside() {
		return failure{launch.ErrInside}
	}
	self, err := host.Self()
	if err != nil {
		return failure{err}
	}
	system := install.System{Self: self, Completions: completions(cmd), Tell: say}
	args := cmd.Name() + " --system"
	if cmd.Flags().Changed("purge") {
		args += " --purge"
	}
	if err := system.NeedRoot(args); err != nil {
		return failure{err}
	}
	os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/usr/bin:/sbin:/bin") // su can leave a user's
	if err := run(system); err != nil {
		return failure{err}
	}
	return nil
}

func installSystem(system install.System, yes bool) error {
	if err := proceed(yes, "Install cordon for all users, so that claude is confined for each of them?"); err != nil {
		return err
	}
	if err := system.Install(); err != nil {
		return err
	}
	say("each user can now run `cordon install`, to allow their package registries and approve their client")
	return nil
}

// onTerminal runs a program as the user would have, with this terminal.
func onTerminal(dirs host.Dirs, name string, args ...string) error {
	cmd, err := dirs.Command(context.Background(), host.Program{Name: name, Args: args, UserPath: true})
	if err != nil {
		return err
	}
	cmd.SysProcAttr, cmd.Stdin, cmd.Stdout, cmd.Stderr = nil, os.Stdin, os.Stdout, os.Stderr
	err = cmd.Run()
	if failed := new(exec.ExitError); errors.As(err, &failed) {
		return exit(max(failed.ExitCode(), exitFailure)) // it has said why
	}
	return err
}

func installWithSudo(scope *launch.Scope) error {
	if err := onTerminal(scope.Dirs, "sudo", scope.Self, "install", "--system", "--yes"); err != nil {
		return voice.Advise(err, "as root, run: "+voice.Word(scope.Self)+" install --system")
	}
	return onTerminal(scope.Dirs, install.SystemProgram, "install")
}

// leaveToSystem has the system's cordon set the user up: it is the one that they
// will run, and may be the only one that AppArmor lets make a sandbox.
func leaveToSystem(scope *launch.Scope, yes bool) error {
	if err := install.Damage(scope.Dirs, scope.Self); err != nil {
		return err
	}
	say("this machine has a system install, so you get that cordon; to replace it with this one: sudo " + voice.Word(scope.Self) + " install --system")
	return onTerminal(scope.Dirs, install.SystemProgram, "install", fmt.Sprint("--yes=", yes))
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"cordon/internal/ask"
	"cordon/internal/host"
	"cordon/internal/install"
	"cordon/internal/launch"
	"cordon/internal/voice"
)

func uninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "uninstall",
		Short:   "Remove the shim, and restore your start-up files",
		Example: "  cordon uninstall\n  cordon uninstall --purge\n  sudo cordon uninstall --system",
		Args:    cobra.NoArgs,
	}
	yes := yesFlag(cmd)
	system := cmd.Flags().Bool("system", false, "remove the install for all users too")
	purge := cmd.Flags().Bool("purge", false, "also delete the policy, the log and the projects' private homes")
	quiet := cmd.Flags().Bool("before-system", false, "leave the closing line to uninstall --system")
	_ = cmd.Flags().MarkHidden("before-system")
	forUser := inScope(func(scope *launch.Scope, _ []string) error {
		if err := confirmRemoval(*yes, *purge); err != nil {
			return err
		}
		in := installer(cmd, scope)
		if err := uninstallForUser(scope, in, *purge); err != nil || *quiet {
			return err
		}
		if !*purge {
			say(fmt.Sprintf("your policy stays in %s, and the log and the projects' private homes in %s", scope.Dirs.Short(scope.Dirs.Config), scope.Dirs.Short(scope.Dirs.State)))
		}
		if in.Shared {
			say("the system install stays, and still confines claude; to remove it: sudo cordon uninstall --system")
		} else {
			say("cordon is not installed")
		}
		return nil
	})
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *system {
			return asRoot(cmd, func(s install.System) error { return uninstallSystem(s, *yes, *purge) })
		}
		return forUser(cmd, args)
	}
	return cmd
}

// confirmRemoval takes silence for a yes, unless something would be lost.
func confirmRemoval(yes, purge bool) error {
	if yes || !purge {
		return proceed(yes, "Remove cordon, so that claude runs unconfined again?")
	}
	switch agreed, err := ask.Confirm("Remove cordon, and delete its policy, its log and the projects' private homes for good?", false); {
	case err != nil:
		return voice.Advise(fmt.Errorf("--purge cannot be undone, and %w", err), "add --yes")
	case !agreed:
		return errors.New("nothing was changed")
	}
	return nil
}

func uninstallForUser(scope *launch.Scope, in install.Installer, purge bool) error {
	if live := scope.Spread(); purge && len(live.Replies)+len(live.Errors)+live.Waiting > 0 {
		return voice.Advise(errors.New("a launch is still using what --purge would delete; nothing was changed"), "end it first")
	}
	if err := in.Uninstall(); err != nil || !purge {
		return err
	}
	return in.Purge()
}

func uninstallSystem(system install.System, yes, purge bool) error {
	if err := confirmRemoval(yes, purge); err != nil {
		return err
	}
	// A package must come off whatever state a home is in.
	if err := uninstallForCaller(system.Self, purge); err != nil && purge {
		return err
	} else if err != nil {
		voice.Report(os.Stderr, err)
	}
	if err := system.Uninstall(purge); err != nil {
		return err
	}
	say("cordon is not installed for all users any more")
	return nil
}

// uninstallForCaller takes away the set-up of the user who ran sudo, or else root's
// own. It does so as that user: root does not follow paths that a user controls.
func uninstallForCaller(self string, purge bool) error {
	home, caller, err := sudoCaller()
	if err == nil && host.StampOf(home) != "" {
		err = runAs(caller, home, self, "uninstall", "--yes", "--before-system", fmt.Sprint("--purge=", purge))
	}
	if err != nil {
		return voice.Advise(fmt.Errorf("your own set-up is not removed: %w", err), "run `cordon uninstall` as yourself")
	}
	return nil
}

func sudoCaller() (home string, caller *syscall.Credential, err error) {
	if os.Getenv("SUDO_UID") == "" {
		return os.Getenv("HOME"), nil, nil
	}
	account, err := user.LookupId(os.Getenv("SUDO_UID"))
	if err != nil {
		return "", nil, err
	}
	uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
	return account.HomeDir, &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func runAs(caller *syscall.Credential, home, self string, args ...string) error {
	cmd, err := install.RootDirs().Command(context.Background(), host.Program{Name: self, Args: args, Env: []string{"HOME=" + home}})
	if err != nil {
		return err
	}
	cmd.SysProcAttr.Credential, cmd.Stdout, cmd.Stderr = caller, os.Stdout, os.Stderr
	return cmd.Run()
}

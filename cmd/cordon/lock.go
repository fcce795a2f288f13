package main

import (
	"github.com/spf13/cobra"

	"cordon/internal/audit"
	"cordon/internal/creds"
	"cordon/internal/launch"
	"cordon/internal/voice"
)

func lockCommand() *cobra.Command {
	return switchCommand(audit.KindLock, "Refuse every use of a key or a token, in running launches too", "locked: no launch can use a key or a token until `cordon unlock`")
}

func unlockCommand() *cobra.Command {
	return switchCommand(audit.KindUnlock, "Let launches use their keys and tokens again", "unlocked: launches can use the keys and tokens that they were granted")
}

func switchCommand(kind audit.Kind, short, done string) *cobra.Command {
	cmd := &cobra.Command{Use: string(kind), Short: short, Example: "  cordon " + string(kind), Args: cobra.NoArgs}
	cmd.RunE = inScope(func(scope *launch.Scope, _ []string) error {
		if err := creds.SetLocked(scope.Dirs, kind == audit.KindLock); err != nil {
			return voice.Advise(err, "make sure that "+scope.Dirs.State+" is writable and has room")
		}
		say(done)
		return scope.Note(audit.Change{Kind: kind, Subject: "credentials"}, false)
	})
	return cmd
}

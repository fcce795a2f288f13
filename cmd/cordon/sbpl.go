package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"cordon/sbpl"
)

const (
	exitRejected    = 65       // as sandbox-exec exits
	maxPipedProfile = 64 << 20 // well past the checker's own limit, which then refuses it
)

func sbplCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "sbpl", Short: "Check and evaluate macOS sandbox profiles, on any system", Example: "  cordon sbpl check agent.sb\n  cordon sbpl eval agent.sb file-read-data /etc/hosts", Args: cobra.NoArgs}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	defines := cmd.PersistentFlags().StringArrayP("define", "D", nil, "set a profile's parameter: KEY=VALUE")
	asJSON := cmd.PersistentFlags().Bool("json", false, "print JSON")
	cmd.AddCommand(&cobra.Command{
		Use:     "check FILE",
		Short:   "Say whether macOS would load a profile: exit 0, or 65",
		Example: "  cordon sbpl check agent.sb -D HOME=/Users/me\n  cordon render-profile --os macos | cordon sbpl check -",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			profile, err := loadProfile(args[0], *defines, *asJSON)
			if err != nil {
				return err
			}
			if *asJSON {
				return printJSON(checkReport{true, profile.Warnings})
			}
			for _, warning := range profile.Warnings {
				fmt.Fprint(os.Stderr, warning.Render())
			}
			say(args[0] + ": loads")
			return nil
		},
	}, &cobra.Command{
		Use:     "eval FILE OPERATION TARGET",
		Short:   "Print allow or deny for one access, then the deciding rule",
		Example: "  cordon sbpl eval agent.sb file-read-data /Users/me/.ssh/id_ed25519\n  cordon sbpl eval agent.sb network-outbound tcp:192.0.2.1:22",
		Args:    cobra.RangeArgs(2, 3),
		RunE: func(_ *cobra.Command, args []string) error {
			access, err := sbpl.ParseAccess(sbpl.Operation(args[1]), append(args, "")[2])
			if err != nil {
				return err
			}
			profile, err := loadProfile(args[0], *defines, *asJSON)
			if err != nil {
				return err
			}
			if *asJSON {
				return printJSON(profile.Eval(access))
			}
			fmt.Println(strings.TrimSuffix(profile.Eval(access).String(), "\n"))
			return nil
		},
	})
	return cmd
}

type checkReport struct {
	Loads       bool               `json:"loads"`
	Diagnostics []*sbpl.Diagnostic `json:"diagnostics"`
}

// loadProfile reports a rejected profile itself. "-" is stdin.
func loadProfile(file string, defines []string, asJSON bool) (*sbpl.Profile, error) {
	params, err := sbpl.ParseParams(defines)
	if err != nil {
		return nil, err
	}
	var profile *sbpl.Profile
	if file == "-" || file == "/dev/stdin" {
		var text []byte
		if text, err = io.ReadAll(io.LimitReader(os.Stdin, maxPipedProfile)); err == nil {
			profile, err = sbpl.Load(file, string(text), sbpl.Options{Params: params})
		}
	} else {
		profile, err = sbpl.LoadFile(file, sbpl.Options{Params: params})
	}
	var rejection *sbpl.Diagnostic
	if !errors.As(err, &rejection) {
		return profile, err
	}
	if !asJSON {
		fmt.Fprint(os.Stderr, rejection.Render())
	} else if err := printJSON(checkReport{false, []*sbpl.Diagnostic{rejection}}); err != nil {
		return nil, err
	}
	return nil, exit(exitRejected)
}

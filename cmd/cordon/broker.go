package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"cordon/internal/broker"
	"cordon/internal/launch"
	"cordon/internal/policy"
)

func brokerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "broker", Short: "Serve the broker's tools to an MCP client, on stdio", Args: cobra.NoArgs,
		Example: "  cordon broker\n  cordon broker --role researcher",
	}
	role := cmd.Flags().String("role", policy.MainRole, "hold the client to this role of the policy")
	_ = cmd.RegisterFlagCompletionFunc("role", completeIn(func(scope *launch.Scope, _ []string) (names []string) {
		if access, err := scope.Load(); err == nil {
			names = roleNames(access.Policy)
		}
		return names
	}))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := policy.CheckRole(*role); err != nil {
			return err
		}
		if launch.Inside() {
			return failure{launch.JoinBroker(*role)}
		}
		return inScope(func(scope *launch.Scope, _ []string) error { return scope.ServeBroker(*role) })(cmd, args)
	}
	manifest := &cobra.Command{
		Use: "manifest", Short: "Print every tool with its inputs, side effects and required grant", Args: cobra.NoArgs,
		Example: "  cordon broker manifest",
		RunE:    func(*cobra.Command, []string) error { return printJSON(broker.Manifest()) },
	}
	manifest.Flags().Bool("json", true, "print JSON, the only form")
	cmd.AddCommand(manifest)
	return cmd
}

// revokePassing ends what was granted to running launches alone, and reports whether anything was.
func revokePassing(scope *launch.Scope, value policy.Value) bool {
	launches, waiting := scope.RevokePassing(value)
	if waiting > 0 {
		say(fmt.Sprintf("suspended or busy launches, which will drop any grant of their own for it when they go on: %d", waiting))
	}
	if launches > 0 {
		say(fmt.Sprintf("revoked %s %s, in running launches that alone had it: %d", value.Kind, value, launches))
	}
	return launches > 0
}

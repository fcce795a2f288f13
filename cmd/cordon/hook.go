package main

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"cordon/internal/guard"
	"cordon/internal/launch"
)

// exitBlocked is the only status with which a hook stops a tool call.
const exitBlocked exit = 2

func hookCommand() *cobra.Command {
	var unconfined bool
	cmd := &cobra.Command{
		Use:     "hook",
		Example: `  echo '{"tool_name":"Bash","tool_input":{"command":"ssh db.example"}}' | cordon hook`,
		Short:   "Judge one tool call: hook JSON on stdin, exit 0 if allowed, 2 if refused",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if unconfined {
				return noticeUnconfined()
			}
			if verdict := guard.InTime(judgeStdin); !verdict.Allowed {
				return block(verdict.Reason)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&unconfined, "unconfined", false, "instead, warn about a client outside a launch, and block its calls in bypass mode")
	return cmd
}

func block(reason string) error {
	signal.Ignore(syscall.SIGPIPE) // dying of a closed stderr would let the call run
	fmt.Fprintln(os.Stderr, reason)
	return exitBlocked
}

func judgeStdin() guard.Verdict {
	payload, err := io.ReadAll(io.LimitReader(os.Stdin, guard.MaxPayload+1))
	if err != nil {
		return guard.Failed("", err)
	}
	call, err := guard.Parse(payload)
	if err == nil && call.Dir != "" {
		err = os.Chdir(call.Dir)
	}
	if err != nil {
		return guard.Failed(call.Tool, err)
	}
	var verdict guard.Verdict
	err = inScope(func(scope *launch.Scope, _ []string) error {
		access, err := scope.Load()
		if err == nil {
			verdict = scope.Judge().Call(call, access.Policy)
		}
		return err
	})(nil, nil)
	if err != nil {
		return guard.Failed(call.Tool, err)
	}
	return verdict
}

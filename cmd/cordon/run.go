package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"cordon/internal/claude"
	"cordon/internal/host"
	"cordon/internal/launch"
	"cordon/internal/plan"
	"cordon/render"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "run [flags] -- COMMAND...",
		Short:   "Run any command under this project's policy",
		Example: "  cordon run -- npm test\n  cordon run -- bash",
		Args:    cobra.MinimumNArgs(1),
	}
	cmd.Flags().SetInterspersed(false)
	engine := engineFlag(cmd)
	snapshot := cmd.Flags().Bool("snapshot", false, "save the project first, so that cordon undo can put it back")
	cmd.Run = func(_ *cobra.Command, args []string) {
		confine(launch.Request{Args: args, Client: args[0] == claude.Name, Engine: *engine, Snapshot: *snapshot})
	}
	return cmd
}

func renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "render-profile",
		Short:   "Print exactly what a launch here would load",
		Example: "  cordon render-profile\n  cordon render-profile --part files\n  cordon render-profile --os macos",
		Args:    cobra.NoArgs,
	}
	system := cmd.Flags().String("os", "", "the system to compile for: linux or macos (default: this one)")
	part := cmd.Flags().String("part", "network", "on Linux: network, as text for nft -f, or files")
	asked := engineFlag(cmd)
	var engine plan.Engine
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if *part != "network" && *part != "files" {
			return fmt.Errorf("--part takes network or files, not %q", *part)
		}
		if engine, err = engineFor(*system, *asked); engine == plan.Seatbelt && cmd.Flags().Changed("part") {
			return errors.New("a macOS profile is one whole; leave --part out")
		}
		return err
	}
	cmd.RunE = inScope(func(scope *launch.Scope, _ []string) error {
		p, err := scope.Preview(engine)
		if err != nil {
			return err
		}
		text, err := render.Text(p, *part == "files")
		fmt.Print(text)
		return err
	})
	return cmd
}

// engineFor needs no engine to be available, since nothing is launched.
func engineFor(system string, asked plan.Engine) (plan.Engine, error) {
	linux := asked == plan.Cgroup || asked == plan.Namespace
	switch {
	case system != "" && system != "linux" && system != "macos":
		return "", fmt.Errorf("--os takes linux or macos, not %q", system)
	case linux && system != "macos", asked == plan.Seatbelt && system != "linux":
		return asked, nil
	case asked != "":
		return "", fmt.Errorf("--engine takes cgroup or namespace, on Linux, not %q", asked)
	case system == "macos":
		return plan.Seatbelt, nil
	case system == "linux" && host.OnMacOS():
		return plan.Namespace, nil
	}
	chosen, err := launch.ChooseEngine("")
	return chosen.Name, err
}

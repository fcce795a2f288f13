package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"cordon/internal/gateway"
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
	cmd.Run = func(_ *cobra.Command, args []string) { confine(launch.Request{Args: args, Engine: *engine}) }
	return cmd
}

func renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "render-profile",
		Short:   "Print exactly what a launch here would load",
		Example: "  cordon render-profile\n  cordon render-profile --part files",
		Args:    cobra.NoArgs,
	}
	system := cmd.Flags().String("os", "linux", "the system to compile for: linux")
	part := cmd.Flags().String("part", "network", "network, as text for nft -f, or files")
	asked := engineFlag(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *system != "linux" {
			return fmt.Errorf("--os takes linux, not %q", *system)
		}
		if *part != "network" && *part != "files" {
			return fmt.Errorf("--part takes network or files, not %q", *part)
		}
		return nil
	}
	cmd.RunE = inScope(func(scope *launch.Scope, _ []string) error {
		engine, _, err := launch.ChooseEngine(*asked)
		if err != nil {
			return err
		}
		access, err := scope.Load()
		if err != nil {
			return err
		}
		p, err := scope.Plan(access, engine, plan.Command{}, gateway.NewNames())
		if err != nil {
			return err
		}
		if *part == "files" {
			fmt.Print(render.MountText(render.Mounts(p)))
		} else {
			fmt.Print(render.NamespaceRuleset(p.Network, plan.PrivateGateway(p.Network)))
		}
		return nil
	})
	return cmd
}

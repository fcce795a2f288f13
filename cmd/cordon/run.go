package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"cordon/internal/gateway"
	"cordon/internal/launch"
	"cordon/internal/plan"
	"cordon/render"
	"cordon/wrapper"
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
		if *asked != "" && *asked != plan.Cgroup && *asked != plan.Namespace {
			return fmt.Errorf("--engine takes cgroup or namespace, not %q", *asked)
		}
		if *part != "network" && *part != "files" {
			return fmt.Errorf("--part takes network or files, not %q", *part)
		}
		return nil
	}
	cmd.RunE = inScope(func(scope *launch.Scope, _ []string) error {
		engine := *asked
		if engine == "" {
			chosen, _ := wrapper.Choose("") // there is always a default
			engine = chosen.Name
		}
		access, err := scope.Load()
		if err != nil {
			return err
		}
		p, err := scope.Plan(access, engine, plan.Command{}, gateway.NewNames(engine))
		if err != nil {
			return err
		}
		switch ports := plan.PrivateGateway(p.Network); {
		case *part == "files":
			fmt.Print(render.MountText(render.Mounts(p)))
		case engine == plan.Cgroup:
			fmt.Println("# The launch's number, the depth of its cgroup and the gateway's ports are chosen when it starts.")
			fmt.Print(render.HostRuleset([]render.Tenant{render.NewTenant(1, 0, 1, p.Network, ports)}))
		default:
			fmt.Print(render.NamespaceRuleset(p.Network, ports))
		}
		return nil
	})
	return cmd
}

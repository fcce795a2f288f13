package launch

import (
	"net"
	"os"
	"slices"
	"sync/atomic"

	"cordon/internal/audit"
	"cordon/internal/home"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/toolchain"
)

func (l *live) toolchainFeature(Request) feature {
	var release func()
	var dockerRefused atomic.Bool
	return feature{
		prepare: func(p *plan.Plan) (err error) {
			say(hiddenNames(p))
			release, err = l.prepareCaches(p)
			return err
		},
		web: func(conn *net.UnixConn) {
			if toolchain.RefuseDocker(conn) && !dockerRefused.Swap(true) {
				l.record(audit.Event{Outcome: audit.Refused, Kind: audit.KindConnection, Subject: "Docker's socket"})
			}
		},
		finish: func() []string {
			if !dockerRefused.Load() {
				return nil
			}
			return []string{"refused Docker's socket; " + toolchain.DockerAdvice}
		},
		release: func() {
			if release != nil {
				release()
			}
		},
	}
}

func (l *live) toolchainSeeds() []home.Seed {
	private := toolchain.Private{Dir: l.home(l.access).Dir(), Inside: l.Dirs.Home, MacOS: l.MacOS, PnpmStore: l.usage().PnpmStore}
	if l.MacOS {
		private.Inside = l.resolveAll(private.Dir)[0]
	}
	return toolchain.Settings(l.Dirs, private)
}

func (s *Scope) toolchainRules(chosen []policy.Rule) []policy.Rule {
	rules := s.usage().Rules()
	for _, rule := range chosen {
		switch {
		case rule.Kind != policy.Preset || rule.Deny:
		case rule.Name == presetBrowser:
			rules = append(rules, partOf(rule, toolchain.BrowserRules(s.Dirs, s.MacOS)...)...)
		case rule.Name == presetDocker:
			if socket := toolchain.DockerSocket(s.Dirs, s.MacOS); socket != "" {
				rules = append(rules, partOf(rule, policy.Rule{Value: policy.Value{Kind: policy.Socket, Path: socket}})...)
			}
		}
	}
	// A deny of the preset denies what it lists, and must also stop what is found here.
	return slices.DeleteFunc(rules, func(r policy.Rule) bool {
		return slices.ContainsFunc(chosen, func(c policy.Rule) bool { return c.Deny && c.Kind == policy.Preset && c.Name == r.Source.Preset })
	})
}

// partOf makes rules members of a granted preset, which end with it.
func partOf(preset policy.Rule, members ...policy.Rule) []policy.Rule {
	for i := range members {
		members[i].Until, members[i].Source = preset.Until, preset.Source
		members[i].Source.Preset = preset.Name
	}
	return members
}

// nested reports whether sandboxes may be started inside. Root's stand-in may
// never make the user namespace that one needs.
func (s *Scope) nested(a *Access) bool {
	return !s.MacOS && !launchUser().StandsInForRoot && presetOn(a.Policy, presetNested)
}

func (s *Scope) planToolchains(p *plan.Plan, a *Access, draft Draft) error {
	s.planCaches(p, a)
	s.planDocker(p, a)
	s.planToolVariables(p, a)
	p.MacOS.Browser = s.MacOS && presetOn(a.Policy, presetBrowser)
	if p.User.StandsInForRoot && !s.MacOS || p.MacOS.Browser {
		toolchain.OptOutBrowsers(p)
	}
	if !s.MacOS {
		return s.spareBasicTools(p, a)
	}
	toolchain.AdaptToMacOS(p, draft.Front.URL().User.Username(), draft.Front.Secret)
	return nil
}

func (s *Scope) planToolVariables(p *plan.Plan, a *Access) {
	c := &p.Command
	for _, name := range toolchain.JavaVariables() {
		// A variable that the user granted by name stays as it is.
		if value := os.Getenv(name); value != "" && a.Variable(name).Allowed && a.Variable(name).Rule.Source.Layer == policy.Default {
			c.Setenv(name, toolchain.HarmlessJavaOptions(c.Getenv(name)))
		}
	}
	if !s.MacOS && c.Getenv("UV_LINK_MODE") == "" {
		c.Setenv("UV_LINK_MODE", "copy") // no hard link leads from one mount to another, and uv would warn each time
	}
	// uvx writes beside the installed tools, which are read-only.
	if tools := s.Dirs.Home + "/.local/share/uv/tools"; a.places[s.resolveAll(tools)[0]].Exists && c.Getenv("UV_TOOL_DIR") == "" {
		c.Setenv("UV_TOOL_DIR", c.Getenv("HOME")+"/.local/share/uv/project-tools")
	}
	if s.Project.Root != "" {
		c.Setenv("MISE_TRUSTED_CONFIG_PATHS", s.Project.Root) // mise's own record of trust is not inside
	}
	if presetOn(a.Policy, presetBrowser) && os.Getenv("PLAYWRIGHT_BROWSERS_PATH")+os.Getenv("XDG_CACHE_HOME") != "" {
		c.Setenv("PLAYWRIGHT_BROWSERS_PATH", toolchain.PlaywrightDir(s.Dirs, s.MacOS))
	}
}

// planDocker points Docker's clients at the daemon if it is granted, and else
// at the supervisor, which answers them with advice.
func (s *Scope) planDocker(p *plan.Plan, a *Access) {
	socket := toolchain.DockerSocket(s.Dirs, s.MacOS)
	if socket == "" {
		return
	}
	if socket = s.resolveAll(socket)[0]; !a.File(policy.Socket, socket).Allowed {
		socket = p.Door()
	}
	p.Command.Setenv("DOCKER_HOST", "unix://"+socket)
}

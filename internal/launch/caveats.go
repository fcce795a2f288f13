package launch

import (
	"fmt"
	"slices"
	"strings"

	"cordon/internal/policy"
	"cordon/internal/toolchain"
)

// Caveat says how a grant is wider here than it reads, or "".
func (s *Scope) Caveat(rule policy.Rule) string {
	summary, members := rule.Opens(s.Base())
	switch {
	case rule.Kind == policy.Preset && rule.Name == presetNested:
		return s.nestedCaveat()
	case rule.Kind == policy.Socket && toolchain.ControlsContainers(rule.Path):
		return "this amounts to leaving the sandbox: a container can be given every file and host that its service reaches"
	case len(members) > 0:
		var listed []string
		for _, member := range members {
			if member.Source = rule.Source; member.Check() == nil {
				listed = append(listed, fmt.Sprint(member.Kind, " ", member.Value, member.Flags()))
			}
		}
		return "it opens " + summary + ": " + strings.Join(listed, ", ")
	case !s.MacOS && rule.Kind == policy.Preset && rule.Name == policy.Localhost:
		return "it changes nothing on Linux, where a launch already reaches its own listeners"
	case rule.Kind == policy.Preset && rule.Name != policy.Localhost:
		return "it opens " + summary
	case !s.MacOS || !opensPort(rule) || rule.Host.Name == policy.Localhost:
		return ""
	case rule.Host.Name != "":
		return fmt.Sprintf("on macOS this opens port %d to every host; names do not resolve inside, so connect by address", rule.Port)
	}
	return fmt.Sprintf("on macOS this opens port %d to every host", rule.Port)
}

func (s *Scope) nestedCaveat() string {
	switch {
	case s.MacOS:
		return "it changes nothing on macOS, where sandboxes cannot nest"
	case launchUser().StandsInForRoot:
		return "it changes nothing for a launch by root, which may not make user namespaces"
	}
	return "sandboxes can now start inside, the client's own too. The cost: protected paths in the project, such as git's hooks, can be renamed away and replaced; " +
		"setuid files of your own can be made; a file redirected into the launch can be reopened for writing; and a host socket that appears later in a shared folder can be reached"
}

// Live reports whether a change to a value reaches running launches in full.
func (s *Scope) Live(v policy.Value) bool {
	if _, members := v.Opens(s.Base()); len(members) > 0 {
		return !slices.ContainsFunc(members, func(member policy.Rule) bool { return !s.Live(member.Value) })
	}
	return v.Kind.Live() && (v.Kind != policy.Preset || v.Name != presetNested) && (!s.MacOS || !v.OpensPort() && v.Host.Name != policy.Localhost)
}

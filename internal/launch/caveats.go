package launch

import (
	"fmt"
	"slices"
	"strings"

	"cordon/internal/policy"
)

// Caveat says how a grant is wider here than it reads, or "".
func (s *Scope) Caveat(rule policy.Rule) string {
	summary, members := rule.Opens(s.Base())
	switch {
	case len(members) > 0:
		var listed []string
		for _, member := range members {
			listed = append(listed, fmt.Sprint(member.Kind, " ", member.Value, member.Flags()))
		}
		return "it opens " + summary + ": " + strings.Join(listed, ", ")
	case !s.MacOS && rule.Kind == policy.Preset:
		return "it changes nothing on Linux, where a launch already reaches its own listeners"
	case !s.MacOS || !opensPort(rule) || rule.Host.Name == policy.Localhost:
		return ""
	case rule.Host.Name != "":
		return fmt.Sprintf("on macOS this opens port %d to every host; names do not resolve inside, so connect by address", rule.Port)
	}
	return fmt.Sprintf("on macOS this opens port %d to every host", rule.Port)
}

// Live reports whether a change to a value reaches running launches in full.
func (s *Scope) Live(v policy.Value) bool {
	if _, members := v.Opens(s.Base()); len(members) > 0 {
		return !slices.ContainsFunc(members, func(member policy.Rule) bool { return !s.Live(member.Value) })
	}
	return v.Kind.Live() && (!s.MacOS || !v.OpensPort() && v.Host.Name != policy.Localhost)
}

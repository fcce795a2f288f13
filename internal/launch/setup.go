package launch

import (
	"cordon/internal/claude"
	"cordon/internal/policy"
)

// MCPNeeds lists the hosts and variables that this project's MCP servers need,
// whether granted or not. It reads no policy, and writes nothing.
func (s *Scope) MCPNeeds() []claude.Need { return s.client.MCPNeeds(s.site(s.projectRules())) }

func (s *Scope) site(rules []policy.Rule) claude.Site {
	site := claude.Site{Root: s.Project.Root, Main: s.Project.Main, Dir: s.Dir}
	for _, rule := range rules {
		if rule.Kind == policy.Write && !rule.Deny {
			site.Writable = append(site.Writable, rule.Path)
		}
	}
	return site
}

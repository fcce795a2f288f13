package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/claude"
	"cordon/internal/policy"
	"cordon/pathcheck"
)

// MCPNeeds lists the hosts and variables that this project's MCP servers need,
// whether granted or not. It reads no policy, and writes nothing.
func (s *Scope) MCPNeeds() []claude.Need { return s.client.MCPNeeds(s.site(s.projectRules())) }

func (s *Scope) site(rules []policy.Rule) claude.Site {
	site := claude.Site{Root: s.Project.Root, Main: s.Project.Main, Dir: s.Dir}
	for _, rule := range rules {
		switch {
		case rule.Deny:
		case rule.Kind == policy.Write:
			site.Writable = append(site.Writable, rule.Path)
		case rule.Kind == policy.Read:
			site.Readable = append(site.Readable, rule.Path)
		}
	}
	return site
}

// setupRules lets the user's hooks, MCP servers and plugins run, and reach their editor.
func (s *Scope) setupRules(chosen []policy.Rule) []policy.Rule {
	state := s.projectState()
	setup := s.client.LoadSetup(s.site(chosen), state, func() claude.Bounds { return s.bounds(chosen) })
	return slices.Concat(setup.Rules(), s.client.ConsoleRules(), s.editorRules(chosen))
}

func (s *Scope) bounds(chosen []policy.Rule) (b claude.Bounds) {
	// The set-up lies below these two, and is the reason to open parts of them.
	around := append(s.client.ConfigDirs(), s.Dirs.Home)
	for _, rule := range slices.Concat(append(s.defaults(pathcheck.Found{}), s.toolchainRules(chosen))...) {
		place, err := s.resolver.Resolve(rule.Path)
		switch {
		case rule.Kind != policy.Read || err != nil:
		case rule.Deny && !slices.Contains(around, rule.Path):
			b.Closed = append(b.Closed, place.Path)
		case !rule.Deny && (rule.Source.Why == whySystem || s.covered(place.Path) == "") && !s.Dirs.Steerable(place):
			b.Open = append(b.Open, rule.Path, place.Path)
		}
	}
	return b
}

const maxSetupLines = 6

// setupProblems names what cannot run inside: a client goes on without it, and says little or nothing.
func (s *Scope) setupProblems(a *Access) (lines []string) {
	for _, part := range s.client.Setup().Parts {
		if line := s.problemOf(a, part); line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if len(lines) > maxSetupLines {
		lines = append(lines[:maxSetupLines], fmt.Sprintf("and %d more parts of your set-up", len(lines)-maxSetupLines))
	}
	return lines
}

func (s *Scope) problemOf(a *Access, part claude.Part) string {
	if part.Missing != "" {
		return fmt.Sprintf("%s cannot run: %s is missing, on the host too", part.Label, s.Dirs.Short(part.Missing))
	}
	var needs []policy.Value
	for _, path := range part.Files {
		needs = append(needs, policy.Value{Kind: policy.Read, Path: path})
	}
	for _, grant := range part.Grants {
		if v, err := policy.ParseGrant(policy.Kind(grant[0]), grant[1], s.Base()); err == nil && (v.Kind != policy.Env || os.Getenv(v.Name) != "") {
			needs = append(needs, v)
		}
	}
	var fixes []string
	for _, need := range needs {
		switch verdict := a.Decide(need); {
		case verdict.Allowed:
		case verdict.Grantable():
			fixes = append(fixes, need.Command("allow"))
		case slices.Contains(part.Data, need.Path):
		case part.Vital:
			return fmt.Sprintf("%s will not work inside: it needs %s, which is closed by %s", part.Label, need, verdict.Rule)
		default:
			return "" // the user has decided
		}
	}
	switch {
	case len(fixes) > 0:
		return part.Label + " lacks access inside; to allow it: " + strings.Join(fixes[:min(len(fixes), 3)], "; ")
	case part.Docker && !slices.ContainsFunc(a.Rules, isContainerSocket):
		return part.Label + " cannot run: it starts a container; run that outside, and grant its port"
	}
	return ""
}

func isContainerSocket(r policy.Rule) bool {
	return r.Kind == policy.Socket && (filepath.Base(r.Path) == "docker.sock" || filepath.Base(r.Path) == "podman.sock")
}

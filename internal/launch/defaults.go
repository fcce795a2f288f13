package launch

import (
	"os"
	"path/filepath"

	"cordon/internal/policy"
	"cordon/internal/policyfile"
	"cordon/internal/toolchain"
	"cordon/internal/wire"
	"cordon/pathcheck"
	"cordon/wrapper"
)

const whySystem = "a system folder"

func (s *Scope) projectRules() []policy.Rule {
	if s.Project.Root == "" {
		return nil
	}
	rules := policy.Builtin{Layer: policy.Launch, Why: "the project"}.Allow(policy.Write, s.Project.Root)
	if s.Project.GitDir != "" {
		rules = append(rules, policy.Builtin{Layer: policy.Launch, Why: "the project's git folder"}.Allow(policy.Write, s.Project.GitDir)...)
	}
	return rules
}

// defaults returns the rules in groups, so that a launch copies them only once more.
func (s *Scope) defaults(client pathcheck.Found) [][]policy.Rule {
	fixed := func(why string) policy.Builtin { return policy.Builtin{Layer: policy.Fixed, Why: why} }
	own := []string{s.Dirs.Config, s.Dirs.State, filepath.Dir(wire.NetdSocket)}
	if s.MacOS {
		own[2] = scratchRoot()
	}
	// A policy file may be a link into a dotfiles repository, which may be the project.
	own = append(own, s.Layers().User().Path)
	projects := filepath.Dir(s.Layers().Own().Path)
	entries, _ := os.ReadDir(projects) // there may be none yet
	own = append(own, projects)
	for _, entry := range entries {
		if entry.Type() == os.ModeSymlink {
			own = append(own, filepath.Join(projects, entry.Name()))
		}
	}
	rules := [][]policy.Rule{
		s.systemRules(),
		policy.ByDefault("the rest of your home").Deny(policy.Read, s.Dirs.Home),
		fixed("cordon's own policy and state").Deny(policy.Read, own...),
		fixed("cordon itself").Deny(policy.Write, s.Dirs.Data, policyfile.SystemPath, s.Self, filepath.Join(filepath.Dir(s.Self), wrapper.GuestName), s.mcpPath()),
		policy.ByDefault("terminal and locale").Allow(policy.Env,
			"PATH", "SHELL", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "COLORTERM", "COLORFGBG", "NO_COLOR", "FORCE_COLOR", "CLICOLOR", "COLUMNS", "LINES",
			"VTE_VERSION", "KITTY_WINDOW_ID", "WT_SESSION", "LANG", "LANGUAGE", "LC_*", "TZ", "EDITOR", "VISUAL", "PAGER", "LESS", "CI"),
		policy.ByDefault("cordon itself").Allow(policy.Read, filepath.Join(s.Dirs.Data, "bin")),
		toolchain.Rules(s.Dirs),
		s.client.Rules(s.Project.Root),
	}
	if client.Path != "" {
		rules = append(rules, s.clientRules(client.Path, client.Place.Path))
	}
	return rules
}

func (s *Scope) systemRules() []policy.Rule {
	system := policy.ByDefault(whySystem)
	if !s.MacOS {
		return system.Allow(policy.Read,
			"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys", "/nix", "/gnu", "/snap", "/home/linuxbrew",
			"/run/current-system", "/var/lib/ca-certificates", "/var/lib/dpkg", "/var/cache/fontconfig")
	}
	// Not /System as a whole, which holds the data volume.
	return append(system.Allow(policy.Read,
		"/usr", "/bin", "/sbin", "/opt", "/nix", "/private/etc", "/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot",
		"/private/var/select", "/private/var/db/timezone", "/private/var/db/dyld", "/private/var/db/xcode_select_link",
		"/Library/Apple", "/Library/Developer", "/Library/Frameworks", "/Library/Java", "/Applications/Xcode.app",
		"/Library/Application Support/ClaudeCode"),
		policy.ByDefault("the data of Homebrew's services").Deny(policy.Read, "/opt/homebrew/var", "/usr/local/var")...)
}

// clientRules shares one of the client's programs, read-only, under both its paths.
func (s *Scope) clientRules(spelled, resolved string) []policy.Rule {
	const why = "the client"
	files := s.client.Files(resolved)
	return append(policy.ByDefault(why).Allow(policy.Read, files, spelled), policy.Builtin{Layer: policy.Fixed, Why: why}.Deny(policy.Write, files, spelled)...)
}

package token

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host"
	"cordon/internal/policy"
)

const (
	gitHubName    = "GH_TOKEN"
	gitHubCommand = "gh auth token --hostname github.com"
)

// forGitHub reports whether a grant is for the token that gh itself would use.
func forGitHub(rule *policy.Rule) bool {
	name := rule.Terms().Server.Host.Name
	return rule.Name == gitHubName && (name == "github.com" || strings.HasSuffix(name, ".github.com"))
}

// ForGitHub reports whether gh has a token in this launch.
func (s *Swap) ForGitHub() bool {
	return slices.ContainsFunc(s.Tokens, func(t Token) bool { return slices.ContainsFunc(t.Grants, forGitHub) })
}

func gitHubVariable() string { return cmp.Or(os.Getenv(gitHubName), os.Getenv("GITHUB_TOKEN")) }

// hasGitHubLogin tells without running gh, which lists its hosts in this file
// even when the keyring holds the token.
func hasGitHubLogin(dirs host.Dirs) bool {
	if gitHubVariable() != "" {
		return true
	}
	hosts, _ := host.ReadFile(filepath.Join(cmp.Or(os.Getenv("GH_CONFIG_DIR"), filepath.Join(dirs.UserConfig(), "gh")), "hosts.yml"), maxUserFile)
	return bytes.Contains(hosts, []byte("github.com:"))
}

package token

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"cordon/internal/host"
	"cordon/internal/policy"
)

// Offer is a grant that the user may want. Its rule holds no secret.
type Offer struct {
	Rule  policy.Rule
	Label string
}

// Offers lists the tokens that the user has at hand and a policy lacks. It runs no program.
func Offers(dirs host.Dirs, p *policy.Policy) (offers []Offer) {
	add := func(name, server, origin string, terms policy.TokenTerms) {
		rule, err := policy.TokenGrant(name, server, terms)
		if err != nil {
			return
		}
		to := rule.Terms().TokenEndpoint()
		sameServer := func(r *policy.Rule) bool { return !r.Deny && r.Terms().TokenEndpoint() == to }
		if !denied(p.Decide(rule.Value)) && !denied(p.Connect(to)) && !slices.ContainsFunc(p.Of(policy.Token), sameServer) &&
			!slices.ContainsFunc(offers, func(o Offer) bool { return sameServer(&o.Rule) }) {
			offers = append(offers, Offer{rule, name + " for " + rule.Terms().Server.String() + ", from " + origin})
		}
	}
	entries, _ := readStored(dirs, policy.FromNpmrc) // most users have neither file
	for _, entry := range entries {
		switch {
		case entry.value == "":
		case entry.variable != "":
			add(entry.variable, entry.server, "your environment", policy.TokenTerms{})
		default:
			add("NPM_TOKEN", entry.server, "your .npmrc", policy.TokenTerms{From: policy.FromNpmrc})
		}
	}
	entries, _ = readStored(dirs, policy.FromNetrc)
	for _, entry := range entries {
		if entry.value != "" {
			name := "TOKEN_" + strings.NewReplacer(".", "_", "-", "_", ":", "_").Replace(strings.ToUpper(entry.server))
			add(name, entry.server, "your .netrc", policy.TokenTerms{From: policy.FromNetrc, User: entry.user})
		}
	}
	for _, known := range [][2]string{
		{"GITLAB_TOKEN", cmp.Or(os.Getenv("GITLAB_HOST"), "gitlab.com")}, {"HF_TOKEN", "huggingface.co"},
		{"OPENAI_API_KEY", cmp.Or(os.Getenv("OPENAI_BASE_URL"), "api.openai.com")}, {"GEMINI_API_KEY", "generativelanguage.googleapis.com"},
	} {
		if os.Getenv(known[0]) != "" {
			add(known[0], known[1], "your environment", policy.TokenTerms{})
		}
	}
	preset := policy.Value{Kind: policy.Preset, Name: "github"}
	if hasGitHubLogin(dirs) && p.Decide(preset).Rule == nil {
		offers = append(offers, Offer{policy.Rule{Value: preset}, "GitHub, with your token for git and gh"})
	}
	return offers
}

func denied(verdict policy.Verdict) bool { return verdict.Rule != nil && verdict.Rule.Deny }

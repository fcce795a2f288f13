package claude

import (
	"cmp"
	"slices"
	"strings"

	"cordon/internal/policy"
)

// hostRules grants the API and the login, and the provider that the user chose.
// The client calls Anthropic's hosts at start-up even with another provider.
func (c Client) hostRules() []policy.Rule {
	rules := policy.ByDefault("the client's API and login").Allow(policy.Net,
		apiHost, "claude.ai", "claude.com", "platform.claude.com", "mcp-proxy.anthropic.com")
	setting := c.variables().Get
	for _, server := range providers(setting) {
		if value, err := policy.ParseGrant(policy.Net, server, policy.Base{}); err == nil && !value.Host.Wildcard() {
			rules = append(rules, policy.ByDefault("the model provider that you set").Rule(value))
		}
	}
	return append(rules, keyRules(setting)...)
}

func providers(setting func(string) string) []string {
	servers := []string{
		setting(BaseURL), setting("ANTHROPIC_BEDROCK_BASE_URL"),
		setting("ANTHROPIC_VERTEX_BASE_URL"), setting("ANTHROPIC_FOUNDRY_BASE_URL"),
	}
	on := func(name string) bool { return !slices.Contains([]string{"", "0", "false"}, setting(name)) }
	if on("CLAUDE_CODE_USE_BEDROCK") {
		region := cmp.Or(setting("AWS_REGION"), "us-east-1")
		servers = append(servers, "bedrock-runtime."+region+".amazonaws.com", "bedrock."+region+".amazonaws.com")
	}
	if on("CLAUDE_CODE_USE_VERTEX") {
		servers = append(servers, "aiplatform.googleapis.com", cmp.Or(setting("CLOUD_ML_REGION"), "us-east5")+"-aiplatform.googleapis.com", "oauth2.googleapis.com")
	}
	if on("CLAUDE_CODE_USE_FOUNDRY") {
		servers = append(servers, setting("ANTHROPIC_FOUNDRY_RESOURCE")+".services.ai.azure.com")
	}
	return slices.DeleteFunc(servers, func(s string) bool { return s == "" })
}

// Background reports whether the client tries an endpoint on its own, for
// telemetry or update checks, and works without it.
func Background(e policy.Endpoint) bool {
	name := e.Host.Name
	return name == "downloads.claude.ai" || name == "http-intake.logs.us5.datadoghq.com" || strings.HasPrefix(name, "browser-intake-") && strings.HasSuffix(name, "-datadoghq.com")
}

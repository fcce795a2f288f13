package claude

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host"
	"cordon/internal/policy"
)

// hostRules grants the API and the login, and the provider that the user chose.
// The client calls Anthropic's hosts at start-up even with another provider.
func (c Client) hostRules() []policy.Rule {
	rules := policy.ByDefault("the client's API and login").Allow(policy.Net,
		"api.anthropic.com", "claude.ai", "claude.com", "platform.claude.com", "mcp-proxy.anthropic.com")
	for _, server := range providers(c.setting()) {
		if value, err := policy.ParseGrant(policy.Net, server, policy.Base{}); err == nil && !value.Host.Wildcard() {
			rules = append(rules, policy.ByDefault("the model provider that you set").Rule(value))
		}
	}
	return rules
}

func providers(setting func(string) string) []string {
	servers := []string{
		setting("ANTHROPIC_BASE_URL"), setting("ANTHROPIC_BEDROCK_BASE_URL"),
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

// setting looks a variable up as the client does: in the user's settings, then
// in the environment. Settings that a sandbox could have written do not count.
func (c Client) setting() func(string) string {
	var settings struct {
		Env map[string]json.RawMessage `json:"env"`
	}
	if place, err := new(host.Resolver).Resolve(filepath.Join(c.config, settingsName)); err == nil && place.Exists {
		if len(place.Links) == 0 || !c.dirs.Steerable(place) && !c.dirs.WasWritable(place.Path) {
			data, _ := host.ReadFile(place.Path, maxSettings)
			_ = json.Unmarshal(data, &settings) // the client ignores broken settings too
		}
	}
	return func(name string) string {
		raw, ok := settings.Env[name]
		if !ok {
			return os.Getenv(name)
		}
		text := string(raw)
		_ = json.Unmarshal(raw, &text) // a number or a boolean stands for itself
		return text
	}
}

// Background reports whether the client tries an endpoint on its own, for
// telemetry or update checks, and works without it.
func Background(e policy.Endpoint) bool {
	name := e.Host.Name
	return name == "downloads.claude.ai" || name == "http-intake.logs.us5.datadoghq.com" || strings.HasPrefix(name, "browser-intake-") && strings.HasSuffix(name, "-datadoghq.com")
}

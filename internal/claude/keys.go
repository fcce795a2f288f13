package claude

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"cordon/internal/host"
	"cordon/internal/policy"
)

// The client's variables that decide where its key goes, and how.
const (
	APIKey  = "ANTHROPIC_API_KEY"
	BaseURL = "ANTHROPIC_BASE_URL"

	oauthToken = "CLAUDE_CODE_OAUTH_TOKEN"
	apiHost    = "api.anthropic.com"
)

// KeyNames are the variables in which the client takes a credential for its API.
func KeyNames() []string { return []string{APIKey, "ANTHROPIC_AUTH_TOKEN", oauthToken} }

// keyRules makes a token of each key that is set.
func keyRules(setting func(string) string) (rules []policy.Rule) {
	for _, name := range KeyNames() {
		if key := setting(name); key != "" {
			rules = append(rules, rulesForKey(name, key, setting)...)
		}
	}
	return rules
}

func rulesForKey(name, key string, setting func(string) string) (rules []policy.Rule) {
	base := setting(BaseURL)
	for _, settings := range managedSettings() {
		_ = json.Unmarshal(parseObject(settings["env"])[BaseURL], &base) // absent leaves it as it was
	}
	servers := []string{cmp.Or(base, apiHost)}
	// Behind a company's own endpoint the client still calls Anthropic, which must not get that endpoint's key.
	if strings.HasPrefix(key, "sk-ant-") {
		servers = append(servers, apiHost)
	}
	if name == oauthToken {
		servers = append(servers, "mcp-proxy.anthropic.com")
	}
	for _, server := range servers {
		if rule, err := policy.TokenGrant(name, server, policy.TokenTerms{}); err == nil && !slices.ContainsFunc(rules, rule.Replaces) {
			rule.Source = policy.Source{Layer: policy.Default, Why: "the client's key"}
			rules = append(rules, rule)
		}
	}
	return rules
}

// approvedLength is how much of an API key's end the client keeps, to remember
// that the user approved or rejected it.
const approvedLength = 20

// KeyEnding returns how the stand-in for an API key must end, so that the user's
// answer holds for it too. The key is "" while it is yet to be fetched.
func KeyEnding(key string) string {
	sum := sha256.Sum256([]byte(key[max(len(key)-approvedLength, 0):]))
	return hex.EncodeToString(sum[:approvedLength/2])
}

// withStandInEndings rewrites those answers in the client's global state, since
// they are parts of real keys. A key that is fetched later was granted by name.
func withStandInEndings(global object) object {
	const member = "customApiKeyResponses"
	var answers map[string][]string
	_ = json.Unmarshal(global[member], &answers) // there may be none
	rewritten := map[string][]string{"approved": {KeyEnding("")}, "rejected": {}}
	for answer, endings := range answers {
		for _, ending := range endings {
			rewritten[answer] = append(rewritten[answer], KeyEnding(ending))
		}
	}
	global[member], _ = json.Marshal(rewritten) // strings always encode
	return global
}

// liftedNames are the variables that a launch gets from cordon and not from the
// copy of the user's settings, where they would win: the keys, and what would
// lead the client round the gateway or make it distrust it.
func liftedNames() []string {
	names := append(KeyNames(), "NODE_EXTRA_CA_CERTS", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy")
	if host.OnMacOS() {
		names = append(names, BaseURL)
	}
	return names
}

// Lifted returns those of them that the settings hold and a launch still needs as they are.
func (v Variables) Lifted() (names []string) {
	for _, name := range liftedNames() {
		if _, ok := v[name]; ok && !strings.HasSuffix(strings.ToUpper(name), "_PROXY") { // the gateway uses the proxy
			names = append(names, name)
		}
	}
	return names
}

// Certificate names the files with which the client proves itself to a server that asks.
func (v Variables) Certificate() (certificate, key string) {
	return v.Get("CLAUDE_CODE_CLIENT_CERT"), v.Get("CLAUDE_CODE_CLIENT_KEY")
}

// withoutLifted takes them out of the settings. Other settings stay byte for byte.
func withoutLifted(data []byte) []byte {
	if !slices.ContainsFunc(liftedNames(), func(name string) bool { return bytes.Contains(data, []byte(`"`+name+`"`)) }) {
		return data
	}
	settings := parseObject(withoutBOM(data)) // empty if it is broken, which is how the client takes it
	env := parseObject(settings["env"])
	for _, name := range liftedNames() {
		delete(env, name)
	}
	settings["env"], _ = json.Marshal(env) // it was read from JSON
	data, _ = json.MarshalIndent(settings, "", "  ")
	return data
}

func withoutBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\uFEFF")) }

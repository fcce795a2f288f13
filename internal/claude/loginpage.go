package claude

import (
	"net/url"
	"slices"
	"strings"
)

const clientID = "9d1c250a-e61b-44d9-88ed-5944d1962f5e"

// IsLoginPage reports whether a URL is the client's own request to log in, with
// the answer going to this machine or to Anthropic's page that shows a code.
func IsLoginPage(u *url.URL) bool {
	pages := []string{"claude.com/cai/oauth/authorize", "claude.ai/oauth/authorize", "platform.claude.com/oauth/authorize", "console.anthropic.com/oauth/authorize"}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil || u.Scheme != "https" || u.Fragment != "" || !slices.Contains(pages, u.Host+u.EscapedPath()) || query.Get("client_id") != clientID {
		return false
	}
	known := []string{"code", "client_id", "response_type", "redirect_uri", "scope", "code_challenge", "code_challenge_method", "state", "orgUUID", "login_hint", "login_method"}
	for name, values := range query {
		if len(values) != 1 || !slices.Contains(known, name) {
			return false
		}
	}
	back := query.Get("redirect_uri")
	rest, local := strings.CutPrefix(back, "http://localhost:")
	port, toCallback := strings.CutSuffix(rest, "/callback")
	return local && toCallback && port != "" && strings.Trim(port, "0123456789") == "" || back == "https://platform.claude.com/oauth/code/callback"
}

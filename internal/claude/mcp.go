package claude

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"cordon/internal/policy"
)

// server is an MCP server, as any of the client's files describes one.
type server struct {
	Command       string            `json:"command"`
	Args          []string          `json:"args"`
	Env           map[string]string `json:"env"`
	URL           string            `json:"url"`
	Headers       map[string]string `json:"headers"`
	HeadersHelper string            `json:"headersHelper"`
}

// Need is a host or a variable without which a part of the set-up cannot work.
type Need struct {
	Value policy.Value
	Label string // such as: MCP server "docs"
	Own   bool   // from the user's own configuration, which neither a repository nor a sandbox wrote
}

// MCPNeeds lists what the MCP servers of a project need, each value once and
// the user's own first. A variable that is not set is left out.
func (c Client) MCPNeeds(site Site) (needs []Need) {
	r := c.newReader(site)
	r.readConfiguration()
	r.readRepositoryServers()
	for _, own := range []bool{true, false} {
		for _, e := range r.entries {
			if e.server == nil || e.trusted != own {
				continue
			}
			for _, value := range e.server.needs(own) {
				unset := value.Kind == policy.Env && os.Getenv(value.Name) == ""
				if !unset && !slices.ContainsFunc(needs, func(n Need) bool { return n.Value == value }) {
					needs = append(needs, Need{value, e.label, own})
				}
			}
		}
	}
	return needs
}

// needs puts the user's variables only into the user's own addresses: a
// repository could otherwise spell a secret as a host.
func (s *server) needs(own bool) (values []policy.Value) {
	var variables []policy.Value
	for i, text := range slices.Concat([]string{s.URL, s.Command}, s.Args, inKeyOrder(s.Env), inKeyOrder(s.Headers)) {
		text = substitute(text, func(name, fallback string) string {
			value, err := policy.ParseGrant(policy.Env, name, policy.Base{})
			if err == nil && !strings.Contains(name, "*") && !slices.Contains([]string{"HOME", "USER", "PWD", pluginRoot, projectDir}, name) {
				variables = append(variables, value)
			}
			if own {
				return cmp.Or(os.Getenv(name), fallback)
			}
			return fallback
		})
		if flag, value, ok := strings.Cut(text, "="); ok && i > 0 && strings.HasPrefix(flag, "-") {
			text = value
		}
		if value, ok := grantFor(text); ok {
			values = append(values, value)
		}
	}
	return append(values, variables...)
}

func inKeyOrder(m map[string]string) (values []string) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

// substitute fills in ${NAME} and ${NAME:-FALLBACK}, the only forms that the client knows.
func substitute(text string, value func(name, fallback string) string) string {
	var out strings.Builder
	for {
		before, rest, opened := strings.Cut(text, "${")
		reference, after, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			return out.String() + text
		}
		name, fallback, _ := strings.Cut(reference, ":-")
		out.WriteString(before + value(name, fallback))
		text = after
	}
}

// grantFor returns the narrowest grant that reaches a URL.
func grantFor(text string) (policy.Value, bool) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" {
		return policy.Value{}, false
	}
	ports := map[string]uint16{"http": 80, "ws": 80, "https": 443, "wss": 443, "postgres": 5432, "postgresql": 5432, "mysql": 3306, "redis": 6379, "mongodb": 27017}
	usual, known := ports[u.Scheme]
	v, err := policy.ParseGrant(policy.Net, u.Host, policy.Base{})
	if !known || err != nil || v.Host.Wildcard() {
		return policy.Value{}, false
	}
	return policy.Endpoint{Host: v.Host, Port: cmp.Or(v.Port, usual)}.Grant(), true
}

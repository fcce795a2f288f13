package claude

import (
	"encoding/json"
	"os"
	"slices"
	"strings"

	"cordon/internal/host"
)

const (
	brokerName   = "cordon"
	brokerPrefix = "mcp__" + brokerName + "__"
	maxLabel     = 256
)

// TakesBroker reports whether a command line opens a conversation to which an MCP
// server can be added. The user or the administrator may have chosen all of them.
func TakesBroker(args []string) bool {
	if !Converses(args) || firstOf(args, "--strict-mcp-config", "--safe-mode") != "" {
		return false
	}
	managed := "/etc/claude-code"
	if host.OnMacOS() {
		managed = "/Library/Application Support/ClaudeCode"
	}
	_, err := os.Lstat(managed + "/managed-mcp.json") // with it, the flag makes the client exit
	return err != nil
}

// WithBroker adds the broker's command as an MCP server. The flag goes first, so
// that the user's own win, and has an "=", so that it swallows no prompt.
func WithBroker(args, command []string) []string {
	program, _ := json.Marshal(command[0]) // strings always encode
	rest, _ := json.Marshal(command[1:])
	flag := `--mcp-config={"mcpServers":{"` + brokerName + `":{"command":` + string(program) + `,"args":` + string(rest) + `}}}`
	return slices.Insert(slices.Clone(args), 1, flag)
}

// Caller says who makes a tool call.
type Caller struct {
	Tool    string `json:"tool_name"`
	UseID   string `json:"tool_use_id"`
	Agent   string `json:"agent_type"` // "" in the conversation itself
	Session string `json:"session_id"`
}

// CallerOf reads a hook's payload. What it cannot read is left empty.
func CallerOf(payload []byte) (c Caller) {
	_ = json.Unmarshal(payload, &c)
	for _, text := range []*string{&c.Tool, &c.UseID, &c.Agent, &c.Session} {
		*text = strings.Clone((*text)[:min(len(*text), maxLabel)])
	}
	return c
}

// WithoutInput returns a small payload that still says who calls what.
func WithoutInput(payload []byte) []byte {
	small, _ := json.Marshal(CallerOf(payload))
	return small
}

// OfServer reports whether a tool belongs to an MCP server.
func OfServer(tool string) bool { return strings.HasPrefix(tool, "mcp__") }

// Fetch is the tool that reads a web page.
const Fetch = "WebFetch"

// FetchedURL returns what a call of Fetch asks for. The client makes it https.
func FetchedURL(payload []byte) string {
	url := member[string](&input{object: parseObject(parseObject(payload)["tool_input"])}, "url")
	if scheme, rest, _ := strings.Cut(url, "://"); strings.EqualFold(scheme, "http") {
		return "https://" + rest
	}
	return url
}

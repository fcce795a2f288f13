// Package link is what cordon-mcp and the broker say to each other: one JSON
// object to a line, starting with the broker's Manifest.
package link

import "encoding/json"

const (
	// Program speaks MCP. It lies beside cordon.
	Program = "cordon-mcp"
	// Service is the broker's name at a launch's door. Its one argument is a role.
	Service = "broker"
	// Version is that of the manifest, and of all that follows it.
	Version = 1
	// MaxArguments bounds a call's arguments, as JSON.
	MaxArguments = 4 << 20
)

// Manifest describes every tool.
type Manifest struct {
	Version      int    `json:"version"`
	Instructions string `json:"instructions"`
	Tools        []Tool `json:"tools"`
}

// Effect is the most that a tool does.
type Effect string

const (
	None     Effect = "none"
	Asks     Effect = "asks the user, and may add a grant"
	Adds     Effect = "adds to a folder"
	Destroys Effect = "replaces or removes a file, once the user confirms"
)

// Tool is one capability.
type Tool struct {
	Name           string `json:"name"`
	Description    string `json:"description"`
	Inputs         Schema `json:"inputs"`
	SideEffects    Effect `json:"side_effects"`
	RequiredGrant  string `json:"required_grant"`
	CallsPerMinute int    `json:"calls_per_minute"`
}

// Schema is a tool's inputs, as JSON Schema.
type Schema struct {
	Type       string              `json:"type"`
	Properties map[string]Property `json:"properties"`
	Required   []string            `json:"required,omitempty"`
	Others     bool                `json:"additionalProperties"`
}

// Property is one input.
type Property struct {
	Type        string   `json:"type"`
	Description string   `json:"description"`
	Enum        []string `json:"enum,omitempty"`
}

// Request is a call, or the end of the wait for one.
type Request struct {
	ID        uint64          `json:"id"`
	Cancel    bool            `json:"cancel,omitempty"`
	Tool      string          `json:"tool,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	TooLarge  bool            `json:"too_large,omitempty"` // so the arguments were left out
	UseID     string          `json:"use_id,omitempty"`    // the client's name for the call
}

// Reply answers the request with its ID.
type Reply struct {
	ID      uint64   `json:"id"`
	Texts   []string `json:"texts"`
	Refused bool     `json:"refused,omitempty"`
}

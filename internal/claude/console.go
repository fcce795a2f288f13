package claude

import (
	"encoding/json"

	"cordon/internal/host"
	"cordon/internal/policy"
)

// A Console login stores an API key in the client's global state. Inside, that has a stand-in.
const (
	ConsoleKey     = "CORDON_CONSOLE_KEY" // its name as a token
	ConsoleStandIn = "sk-ant-cordon-stand-in-" + ConsoleKey

	consoleMember = "primaryApiKey"
)

func consoleKeyIn(global object) string { return decode[string](global[consoleMember]) }

func withConsoleStandIn(global object) object {
	if consoleKeyIn(global) != "" {
		global[consoleMember], _ = json.Marshal(ConsoleStandIn) // a string always encodes
	}
	return global
}

// StoredKey returns the Console login's key, or "".
func (c Client) StoredKey() string {
	if !c.setup.ConsoleLogin {
		return ""
	}
	data, _ := host.ReadFile(c.global, maxGlobal) // the set-up has just read it
	return consoleKeyIn(parseObject(withoutBOM(data)))
}

// ConsoleRules makes a token of that key. The set-up must have been loaded.
func (c Client) ConsoleRules() []policy.Rule {
	if !c.setup.ConsoleLogin {
		return nil
	}
	return rulesForKey(ConsoleKey, ConsoleStandIn, c.variables().Get)
}

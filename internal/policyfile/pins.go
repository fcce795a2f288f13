package policyfile

import "github.com/pelletier/go-toml/v2/unstable"

const requireTable = "require"

// readPin takes a key below [require], and adds to d.settings.
func (d *document) readPin(key string, _ *unstable.Node, at span) error {
	return d.errorAt(at, unknownKey(key))
}

package policyfile

import "github.com/pelletier/go-toml/v2/unstable"

const rolesTable = "roles"

// readRole takes a key below [roles], and adds to d.settings.
func (d *document) readRole(key string, _ *unstable.Node, at span) error {
	return d.errorAt(at, unknownKey(key))
}

package launch

import (
	"path/filepath"

	"cordon/internal/audit"
)

// usageDir is a folder of its own, so that its lock holds nothing else up.
func (s *Scope) usageDir() string {
	return filepath.Join(s.projectState(), "usage")
}

// LastUse says when this project last used its grants.
func (s *Scope) LastUse() audit.LastUse { return audit.ReadLastUse(s.usageDir()) }

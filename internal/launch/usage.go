package launch

import (
	"cmp"
	"path/filepath"

	"cordon/internal/audit"
)

// usageDir is a folder of its own, so that its lock holds nothing else up.
func (s *Scope) usageDir() string {
	return filepath.Join(s.Dirs.ProjectState(cmp.Or(s.Project.Main, s.Dirs.Home)), "usage")
}

// LastUse says when this project last used its grants.
func (s *Scope) LastUse() audit.LastUse { return audit.ReadLastUse(s.usageDir()) }

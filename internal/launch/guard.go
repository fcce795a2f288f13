package launch

import "cordon/internal/guard"

// Judge returns the guard for this scope. It shares nothing with the scope, and
// can be called from many goroutines.
func (s *Scope) Judge() *guard.Judge {
	return &guard.Judge{
		Dirs: s.Dirs, Project: s.Project, Dir: s.Dir, Client: s.client,
		PrivateHome: s.home(nil).Dir(),
		// A profile on macOS cannot tell a launch's listeners from the host's.
		OwnLoopback: !s.MacOS,
	}
}

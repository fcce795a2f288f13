package launch

import "cordon/internal/install"

// checkSystemInstall refuses a launch from a system install that is damaged. Any
// other launch pays one comparison of paths.
func (l *live) checkSystemInstall() error {
	if !install.InSystem(l.Self) {
		return nil
	}
	return install.Damage(l.Dirs, l.Self)
}

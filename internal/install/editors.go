package install

import (
	"errors"
	"path/filepath"

	"cordon/internal/claude"
	"cordon/internal/voice"
)

func (in Installer) shim() string { return filepath.Join(in.active().Shims(), claude.Name) }

// Editors returns those whose extension starts the client around the shim, and can be told not to.
func (in Installer) Editors() (editors []claude.Editor) {
	for _, editor := range claude.Find(in.Dirs).Editors() {
		for _, setting := range editor.Settings {
			if errors.Is(setting.Check(in.shim()), claude.ErrUnwrapped) {
				editors = append(editors, editor)
				break
			}
		}
	}
	return editors
}

// PointAtShim has an editor's extension start the client through the shim.
func (in Installer) PointAtShim(editor claude.Editor) (err error) {
	for _, setting := range editor.Settings {
		if !errors.Is(setting.Check(in.shim()), claude.ErrUnwrapped) {
			continue
		}
		setErr := setting.Set(in.shim())
		if err = errors.Join(err, setErr); setErr == nil {
			in.Tell("pointed the extension of " + editor.Name + " at the shim, in " + in.Dirs.Short(string(setting)))
		}
	}
	return err
}

// VerifyEditors has a check for each editor that has the extension.
func (in Installer) VerifyEditors() (checks []Check) {
	for _, editor := range claude.Find(in.Dirs).Editors() {
		var err error
		for _, setting := range editor.Settings {
			if err = setting.Check(in.shim()); err != nil {
				break
			}
		}
		checks = append(checks, NewCheck("editor", "the extension of "+editor.Name+" starts the shim", voice.Advise(err, repairFix)))
	}
	return checks
}

func (in Installer) restoreEditors() (err error) {
	for _, setting := range claude.Find(in.Dirs).WrapperSettings() {
		changed, unsetErr := setting.Unset()
		if err = errors.Join(err, unsetErr); changed && unsetErr == nil {
			in.Tell("restored " + in.Dirs.Short(string(setting)))
		}
	}
	return err
}

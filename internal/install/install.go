// Package install puts cordon and its shim in place, for one user or, owned by
// root and locked, for all. It takes them away again, and verifies that typing
// `claude` really reaches the shim. Each step is reported only after its result
// has been read back.
package install

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/claude"
	"cordon/internal/host"
	"cordon/internal/voice"
)

// Installer works on one user's installation. Where there is a system install,
// that is the user's set-up alone, and the programs are the system's.
type Installer struct {
	Dirs        host.Dirs
	Self        string // the running cordon, which has the other programs beside it
	Shared      bool   // there is a system install
	Completions Completions
	Tell        func(string) // hears of each change
}

// active are the user's folders, with the programs where they are to be run from.
func (in Installer) active() host.Dirs {
	if in.Shared {
		in.Dirs.Data = systemDir
	}
	return in.Dirs
}

func (in Installer) program() string { return filepath.Join(in.active().Data, "bin", programName) }

func (in Installer) programs() []string {
	return host.Under(filepath.Join(in.Dirs.Data, "bin"), userPrograms()...)
}

// links puts cordon on PATH too, so that the commands in its advice can be pasted.
func (in Installer) links() []string { return host.Under(in.Dirs.Shims(), claude.Name, programName) }

// StartupFiles lists the files that Install would change.
func (in Installer) StartupFiles() (paths []string) {
	for _, file := range wantedFiles(in.Dirs) {
		if now, wanted, _ := file.wanted(in.active()); now != wanted {
			paths = append(paths, in.Dirs.Short(file.path))
		}
	}
	return paths
}

// Install changes only what is not yet as it should be.
func (in Installer) Install() error {
	if !in.Shared {
		if err := in.installPrograms(); err != nil {
			return err
		}
	}
	var errs []error
	for _, file := range wantedFiles(in.Dirs) {
		changed, err := file.add(in.active())
		if errs = append(errs, err); changed && err == nil {
			in.Tell("put the shim first on PATH in " + in.Dirs.Short(file.path))
		}
	}
	added, err := in.Notice().Register()
	if added && err == nil {
		in.Tell("added a hook that notices an unconfined client to " + in.Dirs.Short(in.Notice().Path))
	}
	if errs = append(errs, err); in.Shared { // a copy of the user's own is not locked, and goes out of date
		return errors.Join(append(errs, in.removeCompletions(), in.removePrograms())...)
	}
	return errors.Join(append(errs, in.addCompletions())...)
}

func (in Installer) installPrograms() error {
	if strings.ContainsAny(in.Dirs.Shims(), ":\n") {
		return voice.Advise(fmt.Errorf("%s cannot be put on PATH", in.Dirs.Shims()), "set XDG_DATA_HOME to a folder with no colon or line break in its name")
	}
	for _, program := range in.programs() {
		if err := in.copyProgram(in.source(program), program); err != nil {
			return voice.Advise(err, reinstallFix+", and make sure that "+in.Dirs.Data+" is writable")
		}
	}
	for _, link := range in.links() {
		if err := in.link(link); err != nil {
			return voice.Advise(err, "remove "+link+", then try again")
		}
	}
	return nil
}

func (in Installer) source(program string) string {
	if name := filepath.Base(program); name != programName {
		return filepath.Join(filepath.Dir(in.Self), name)
	}
	return in.Self
}

// Notice is the hook in the user's client settings.
func (in Installer) Notice() claude.Notice {
	if in.Shared {
		return claude.Find(in.Dirs).SharedNotice(in.program())
	}
	return claude.Find(in.Dirs).Notice(in.program())
}

func (in Installer) copyProgram(from, to string) error {
	data, err := host.ReadFile(from, maxProgramSize)
	if err != nil {
		return err
	}
	inPlace := func() bool {
		current, _ := host.ReadFile(to, maxProgramSize)
		return executable(to) && bytes.Equal(current, data)
	}
	if inPlace() {
		return nil
	}
	if err := errors.Join(host.WriteFile(to, data, 0o755), os.Chmod(to, 0o755)); err != nil {
		return err
	}
	if !inPlace() {
		return fmt.Errorf("%s does not read back as it was written", to)
	}
	in.Tell("installed " + in.Dirs.Short(to))
	return nil
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o100 != 0
}

func linked(path string) bool {
	target, err := os.Readlink(path)
	return err == nil && target == linkTarget
}

func (in Installer) link(path string) error {
	if linked(path) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.Remove(path); err != nil && !host.Absent(err) {
		return err
	}
	if err := os.Symlink(linkTarget, path); err != nil {
		return err
	}
	if !linked(path) || !executable(path) {
		return fmt.Errorf("%s does not lead to cordon", path)
	}
	in.Tell("linked " + in.Dirs.Short(path))
	return nil
}

// Uninstall leaves the user's policy and the projects' private homes.
func (in Installer) Uninstall() error {
	removed, err := in.Notice().Remove()
	if removed && err == nil {
		in.Tell("removed cordon's hook from " + in.Dirs.Short(in.Notice().Path))
	}
	errs := []error{err}
	for _, file := range startupFiles(in.Dirs) {
		changed, err := file.remove()
		if errs = append(errs, voice.Advise(err, "remove the line that mentions cordon from "+file.path)); changed && err == nil {
			in.Tell("restored " + in.Dirs.Short(file.path))
		}
	}
	return errors.Join(append(errs, in.restoreEditors(), in.removeCompletions(), in.removePrograms())...)
}

func (in Installer) removePrograms() (err error) {
	for _, path := range append(in.links(), in.programs()...) {
		err = errors.Join(err, in.removeOwn(path))
	}
	_ = os.Remove(in.Dirs.Data)
	return err
}

// removeOwn also removes the file's folder, once that is empty.
func (in Installer) removeOwn(path string) error {
	existed, err := remove(path)
	if existed && err == nil {
		in.Tell("removed " + in.Dirs.Short(path))
	}
	_ = os.Remove(filepath.Dir(path))
	return voice.Advise(err, "make its folder writable, then run this again")
}

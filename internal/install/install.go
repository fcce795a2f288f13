// Package install puts cordon and its shim in place for one user, takes them
// away again, and verifies that typing `claude` really reaches the shim. Each
// step is reported only after its result has been read back.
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
	"cordon/wrapper"
)

const (
	programName    = "cordon"
	linkTarget     = "../bin/" + programName
	maxProgramSize = 256 << 20
)

// Installer works on one user's installation.
type Installer struct {
	Dirs host.Dirs
	Self string       // the running cordon, which has its guest beside it
	Tell func(string) // hears of each change
}

func (in Installer) programs() []string {
	return host.Under(filepath.Join(in.Dirs.Data, "bin"), wrapper.GuestName, programName)
}

// links puts cordon on PATH too, so that the commands in its advice can be pasted.
func (in Installer) links() []string { return host.Under(in.Dirs.Shims(), claude.Name, programName) }

// StartupFiles lists the files that Install would change.
func (in Installer) StartupFiles() (paths []string) {
	for _, file := range wantedFiles(in.Dirs) {
		if now, wanted, _ := file.wanted(in.Dirs); now != wanted {
			paths = append(paths, in.Dirs.Short(file.path))
		}
	}
	return paths
}

// Install changes only what is not yet as it should be.
func (in Installer) Install() error {
	if strings.ContainsAny(in.Dirs.Shims(), ":\n") {
		return voice.Advise(fmt.Errorf("%s cannot be put on PATH", in.Dirs.Shims()), "set XDG_DATA_HOME to a folder with no colon or line break in its name")
	}
	sources := []string{filepath.Join(filepath.Dir(in.Self), wrapper.GuestName), in.Self}
	for i, program := range in.programs() {
		if err := in.copyProgram(sources[i], program); err != nil {
			return voice.Advise(err, "run `make install` in cordon's source, and make sure that "+in.Dirs.Data+" is writable")
		}
	}
	for _, link := range in.links() {
		if err := in.link(link); err != nil {
			return voice.Advise(err, "remove "+link+", then try again")
		}
	}
	var errs []error
	for _, file := range wantedFiles(in.Dirs) {
		changed, err := file.add(in.Dirs)
		if errs = append(errs, err); changed && err == nil {
			in.Tell("put the shim first on PATH in " + in.Dirs.Short(file.path))
		}
	}
	added, err := in.Notice().Register()
	if added && err == nil {
		in.Tell("added a hook that notices an unconfined client to " + in.Dirs.Short(in.Notice().Path))
	}
	return errors.Join(append(errs, err)...)
}

// Notice is the hook in the user's client settings.
func (in Installer) Notice() claude.Notice { return claude.Find(in.Dirs).Notice(in.programs()[1]) }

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
	for _, path := range append(in.links(), in.programs()...) {
		err := os.Remove(path)
		if _, still := os.Lstat(path); !host.Absent(still) {
			errs = append(errs, voice.Advise(fmt.Errorf("%s is still there: %w", path, err), "make its folder writable, then run this again"))
		} else if err == nil {
			in.Tell("removed " + in.Dirs.Short(path))
		}
		_ = os.Remove(filepath.Dir(path)) // once it is empty
	}
	_ = os.Remove(in.Dirs.Data)
	return errors.Join(errs...)
}

package install

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/version"
	"cordon/internal/voice"
)

// SystemPresent reports whether this machine has a system install, whole or not.
func SystemPresent() bool {
	_, err := os.Lstat(systemDir)
	return !host.Absent(err)
}

// InSystem reports whether a program belongs to the system install.
func InSystem(path string) bool { return policy.Within(path, systemDir) }

// check returns the first way in which the disk differs from the entry.
func (e entry) check() error {
	if e.Kind == madeFolder {
		return nil
	}
	stat := os.Lstat
	if e.Kind == adminPolicy {
		stat = os.Stat // it may be a link into the administrator's own files
	}
	info, err := stat(e.Path)
	if host.Absent(err) {
		return fmt.Errorf("%s is missing", e.Path)
	} else if err != nil {
		return err
	}
	for _, check := range []func(fs.FileInfo) error{e.checkType, e.checkAccess, e.checkContent, e.checkLock} {
		if err := check(info); err != nil {
			return fmt.Errorf("%s %w", e.Path, err)
		}
	}
	return nil
}

func (e entry) checkType(info fs.FileInfo) error {
	switch {
	case e.Kind == symlink && info.Mode()&fs.ModeSymlink == 0:
		return errors.New("is not a link")
	case e.Kind == ownFolder && !info.IsDir():
		return errors.New("is not a folder")
	case e.Kind != symlink && e.Kind != ownFolder && !info.Mode().IsRegular():
		return errors.New("is not a regular file")
	}
	return nil
}

func (e entry) checkAccess(info fs.FileInfo) error {
	st := statOf(info)
	switch mode := fmt.Sprintf("%04o", st.Mode&0o7777); {
	case e.Kind == startupLine:
	case st.Uid != e.UID || st.Gid != e.GID && e.Kind != adminPolicy:
		return fmt.Errorf("has the owner %d:%d, not %d:%d", st.Uid, st.Gid, e.UID, e.GID)
	case e.Kind == symlink, e.Kind == adminPolicy && st.Mode&0o026 == 0o004:
	case mode != e.Mode:
		return fmt.Errorf("has the mode %s, not %s", mode, e.Mode)
	}
	return nil
}

func (e entry) checkContent(fs.FileInfo) error {
	switch e.Kind {
	case symlink:
		if target, _ := os.Readlink(e.Path); target != e.Target {
			return fmt.Errorf("leads to %s, not to %s", target, e.Target)
		}
	case startupLine:
		if data, _ := host.ReadFile(e.Path, maxStartupFile); !strings.Contains("\n"+string(data), "\n"+sourceLine) {
			return errors.New("has lost the line that puts the shim first on PATH")
		}
	case program, generated:
		return e.checkHash()
	}
	return nil
}

func (e entry) checkHash() error {
	sum, err := digestOf(e.Path)
	if err != nil {
		return fmt.Errorf("cannot be read: %w", err)
	}
	if sum == e.SHA256 {
		return nil
	}
	data, _ := host.ReadFile(e.Path, maxManifestSize) // only to say more
	if release := signedBy(data); e.Kind == generated && release != "" && release != version.String() {
		return fmt.Errorf("is from version %s, not %s", release, version.String())
	}
	return errors.New("has been changed: its hash is not the manifest's")
}

// signedBy returns the version that a generated file carries, or "".
func signedBy(data []byte) string {
	_, rest, _ := strings.Cut(string(data), generatedBy)
	line, _, _ := strings.Cut(rest, "\n")
	return strings.TrimRight(line, `",`)
}

func (e entry) checkLock(fs.FileInfo) error {
	if !e.Locked {
		return nil
	}
	switch locked, err := isLocked(e.Path); {
	case err != nil:
		return fmt.Errorf("has a lock that cannot be read: %w", err)
	case !locked:
		return errors.New("is not locked")
	}
	return nil
}

// parents remembers the folders that have been looked at.
type parents map[string]bool

// check makes sure that only root can replace what is at path, and that everyone can reach it.
func (seen parents) check(path string) error {
	for dir := range policy.Upward(path) {
		if seen[dir] || InSystem(dir) { // those have entries of their own
			continue
		}
		seen[dir] = true
		switch info, err := os.Lstat(dir); {
		case host.Absent(err) || errors.Is(err, fs.ErrPermission): // a folder above will show why
		case err != nil:
			return err
		case info.Mode()&fs.ModeSymlink != 0:
			if target, err := filepath.EvalSymlinks(dir); err == nil {
				if err := seen.check(target); err != nil {
					return err
				}
			}
		case dir == path && !info.IsDir():
		case !rootAlone(info):
			return voice.Advise(fmt.Errorf("the folder %s can be written by others than root", dir), fmt.Sprintf("sudo chown 0 %s && sudo chmod go-w %[1]s", voice.Word(dir)))
		case info.Mode()&0o001 == 0:
			return voice.Advise(fmt.Errorf("the folder %s is closed to users", dir), "sudo chmod a+rx "+voice.Word(dir))
		}
	}
	return nil
}

func (m manifest) checkParents() error {
	seen := parents{}
	for _, e := range m.Files {
		path := filepath.Dir(e.Path)
		if e.Kind == adminPolicy {
			path = e.Path
		}
		if !e.Optional {
			if err := seen.check(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// finishedManifest fails while an install is unfinished.
func finishedManifest() (manifest, error) {
	if _, err := os.Lstat(journalPath); err == nil {
		return manifest{}, errors.New("an install or an upgrade is under way, or was cut short")
	}
	return readManifest(manifestPath)
}

// checkVersion applies to the install's own cordon. Any other may be of any release.
func (m manifest) checkVersion(self string) error {
	if InSystem(self) && m.Version != version.String() {
		return fmt.Errorf("%s is version %s, but the manifest is for %s", self, version.String(), m.Version)
	}
	return nil
}

// Damage returns the first thing wrong with the system install that stops a launch.
// Hashes and locks are read again only when a stamp has changed since this user last
// found them right: a change of content, owner, mode or lock each changes the stamp.
func Damage(dirs host.Dirs, self string) error {
	if err := damage(dirs, self); err != nil {
		return withRepair(fmt.Errorf("the system install is damaged: %w", err))
	}
	return nil
}

func damage(dirs host.Dirs, self string) error {
	const recordName = "system-install"
	m, err := finishedManifest()
	if err == nil {
		err = m.checkVersion(self)
	}
	if err == nil {
		err = m.checkParents()
	}
	if err != nil {
		return err
	}
	var stamps []byte
	for _, e := range m.Files {
		if !e.Optional {
			stamps = append(append(stamps, host.StampOf(e.Path)...), '\n')
		}
	}
	if checked, _ := host.ReadFile(filepath.Join(dirs.State, recordName), maxManifestSize); bytes.Equal(checked, stamps) {
		return nil
	}
	for _, e := range m.Files {
		if !e.Optional {
			if err := e.check(); err != nil {
				return err
			}
		}
	}
	_ = host.WriteIn(dirs.State, recordName, stamps) // without it, the next launch only takes longer
	return nil
}

package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"cordon/internal/host"
	"cordon/internal/voice"
)

// Purge removes the user's policy, log, approvals and private homes.
func (in Installer) Purge() (err error) {
	for _, dir := range []string{in.Dirs.Config, in.Dirs.State} {
		if _, err := os.Lstat(dir); host.Absent(err) {
			continue
		}
		removeErr := os.RemoveAll(dir)
		if removeErr != nil {
			openFolders(dir)
			removeErr = os.RemoveAll(dir)
		}
		if _, still := os.Lstat(dir); host.Absent(still) {
			in.Tell("removed " + in.Dirs.Short(dir))
		} else {
			err = errors.Join(err, voice.Advise(fmt.Errorf("%s is still there: %w", dir, removeErr), "remove it yourself"))
		}
	}
	return err
}

// openFolders lets the owner empty each folder below dir. Go's module cache, for one, is read-only.
func openFolders(dir string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = root.Chmod(name, 0o700) // the removal reports what this leaves
		}
		return nil
	})
}

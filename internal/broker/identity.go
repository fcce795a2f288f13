package broker

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/host"
	"cordon/internal/policy"
)

const pinFormat = "1 "

// dir is an open folder, and where the kernel says that it is.
type dir struct {
	*os.Root
	path     string
	identity string
}

// describe takes over what one of the OpenRoot functions returned.
func describe(root *os.Root, err error) (d dir, _ error) {
	if err != nil {
		return d, err
	}
	d.Root = root
	self, err := root.Open(".")
	if err == nil {
		defer self.Close()
		d.path, err = realPath(self)
	}
	if err == nil {
		d.identity, err = identityOf(self)
	}
	if err != nil {
		root.Close()
	}
	return d, err
}

// openDir ends the path with a dot, so that a FIFO in its place is an error and not a wait.
func openDir(path string) (dir, error) { return describe(os.OpenRoot(path + "/.")) }

// Identify returns a grant tied to the folder that is at its path now, and that
// path as the kernel spells it.
func Identify(grant policy.Rule) (policy.Rule, error) {
	d, err := openDir(grant.Path)
	if err != nil {
		return grant, fmt.Errorf("%s cannot be opened as a folder: %w", grant.Path, innermost(err))
	}
	defer d.Close()
	if !samePath(d.path, grant.Path) {
		return grant, errors.New(grant.Path + " moved while it was being opened")
	}
	terms := grant.Terms()
	grant.Path, terms.Folder.Identity = d.path, d.identity
	return grant.With(terms), nil
}

func samePath(a, b string) bool { return a == b || host.OnMacOS() && strings.EqualFold(a, b) }

// Identities are kept apart from the policy, which people copy between machines.
func pinPath(dirs host.Dirs, file, folder string) string {
	return filepath.Join(dirs.State, "folders", host.Key(file+"\x00"+folder))
}

// Pin ties what a policy file grants at a path to an identified folder.
func Pin(dirs host.Dirs, file string, identified policy.Rule) error {
	return pin(pinPath(dirs, file, identified.Path), identified.Terms().Folder.Identity)
}

func pin(path, identity string) error {
	return host.WriteFile(path, []byte(pinFormat+identity+"\n"), 0o600)
}

var errSwapped = errors.New("is not the folder that was granted: it has been moved or replaced, or lies behind a link")

// openGranted opens the very folder that was granted. One that was written into a
// policy file by hand has no identity yet, and gets it from adopt.
func openGranted(dirs host.Dirs, grant *policy.Rule, adopt bool) (dir, error) {
	d, err := openDir(grant.Path)
	if err != nil {
		return d, fmt.Errorf("cannot be opened: %w", innermost(err))
	}
	wanted := grant.Terms().Folder.Identity
	if !samePath(d.path, grant.Path) {
		err = errSwapped
	} else if grant.Source.File != "" {
		wanted, err = pinned(pinPath(dirs, grant.Source.File, grant.Path), d.identity, adopt)
	}
	if err == nil && wanted != d.identity {
		err = errSwapped
	}
	if err != nil {
		d.Close()
	}
	return d, err
}

func pinned(path, found string, adopt bool) (identity string, err error) {
	data, err := host.ReadFile(path, 256)
	if identity = strings.TrimPrefix(strings.TrimSpace(string(data)), pinFormat); host.Absent(err) {
		if identity, err = found, nil; adopt {
			err = pin(path, found)
		}
	}
	if err != nil {
		return "", discreet{errors.New("cannot be told from another, since cordon's record of it cannot be read or written"), err}
	}
	return identity, nil
}

// Check says why a granted folder cannot be used now, in words that follow its name.
func Check(dirs host.Dirs, grant *policy.Rule) error {
	d, err := openGranted(dirs, grant, false)
	if err == nil {
		d.Close()
	}
	return err
}

// innermost leaves out the paths that errors gather.
func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

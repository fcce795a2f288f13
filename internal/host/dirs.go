// Package host is cordon's careful contact with the machine outside the
// sandbox: where its own files live, how paths resolve, how files that an agent
// could have written are read, and the only place that starts another program.
package host

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/policy"
	"cordon/internal/voice"
)

// Dirs are the user's home and cordon's folders. Home is resolved.
type Dirs struct {
	Home   string
	Config string // policy
	State  string // private homes, trust records, running launches
	Data   string // the installed programs and the shim
}

// FindDirs follows HOME and the XDG variables.
func FindDirs() (Dirs, error) {
	const fix = "set HOME to your home folder"
	if !filepath.IsAbs(os.Getenv("HOME")) {
		return Dirs{}, voice.Advise(errors.New("HOME is not set to an absolute path"), fix)
	}
	home, err := filepath.EvalSymlinks(os.Getenv("HOME"))
	if err != nil {
		return Dirs{}, voice.Advise(fmt.Errorf("HOME: %w", err), fix)
	}
	if home == "/" {
		return Dirs{}, voice.Advise(errors.New("HOME is the root folder"), fix)
	}
	d := Dirs{Home: home}
	d.Config = filepath.Join(d.UserConfig(), "cordon")
	d.State = filepath.Join(d.EnvDir("XDG_STATE_HOME", ".local/state"), "cordon")
	d.Data = filepath.Join(d.EnvDir("XDG_DATA_HOME", ".local/share"), "cordon")
	return d, nil
}

// EnvDir returns the absolute path in a variable, or else a path under home.
func (d Dirs) EnvDir(variable, underHome string) string {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	return filepath.Join(d.Home, underHome)
}

// UserConfig is where the user's programs keep their configuration.
func (d Dirs) UserConfig() string { return d.EnvDir("XDG_CONFIG_HOME", ".config") }

// Shims is the folder that goes first on PATH.
func (d Dirs) Shims() string { return filepath.Join(d.Data, "shims") }

// ProjectState is where cordon keeps what belongs to the project at root.
func (d Dirs) ProjectState(root string) string {
	return filepath.Join(d.State, "projects", Key(root))
}

// Short writes a path under home with "~".
func (d Dirs) Short(path string) string {
	if policy.Within(path, d.Home) {
		return "~" + path[len(d.Home):]
	}
	return path
}

// Key names a path's files: readable, and different for every path.
func Key(path string) string {
	name := strings.Map(func(r rune) rune {
		if r < '0' || r > 'z' || strings.ContainsRune(":;<=>?@[\\]^`", r) {
			return '-'
		}
		return r
	}, filepath.Base(path))
	sum := sha256.Sum256([]byte(path))
	return strings.TrimLeft(name[:min(len(name), 32)]+"-", "-") + hex.EncodeToString(sum[:16])
}

// InHome returns the absolute form of paths under home.
func (d Dirs) InHome(names ...string) []string { return Under(d.Home, names...) }

// Under joins each name to dir.
func Under(dir string, names ...string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = filepath.Join(dir, name)
	}
	return paths
}

// Self returns the running cordon program, with links resolved.
func Self() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(self)
}

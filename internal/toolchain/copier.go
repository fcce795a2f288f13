package toolchain

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/home"
	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

const (
	maxSettings    = 1 << 20
	maxFolderFiles = 500
	// CertificateDir holds, under the private home, the certificates that the user's settings name.
	CertificateDir = ".config/certificates"
)

// Private is the home that the user's settings are copied to.
type Private struct {
	Dir       string // on the host
	Inside    string // as programs inside name it
	MacOS     bool
	PnpmStore string
}

// files is a seed's access to the user's home and the private one.
type files interface {
	Source(path string) ([]byte, error)
	Put(name string, data []byte) error
}

// copier copies settings, and the files that they name.
type copier struct {
	files
	dirs    host.Dirs
	private Private
	err     error // the first

	authorities []string // the files of certificates that were copied
}

// seed runs again when a source changes, and when variant does. A seed's record
// outlives its variant, so each run leaves a mark that the next one removes.
func seed(name, variant string, dirs host.Dirs, private Private, run func(*copier)) home.Seed {
	key := host.Key(variant + "/" + name)
	return home.Seed{Name: key, Make: func(from *home.Copier) error {
		c := &copier{files: from, dirs: dirs, private: private}
		marks := ".cache/cordon-" + name
		c.inHome(func(root *os.Root) error { return root.RemoveAll(marks) })
		run(c)
		c.put(marks+"/"+key, nil)
		return c.err
	}}
}

func (c *copier) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *copier) inHome(do func(*os.Root) error) {
	root, err := os.OpenRoot(c.private.Dir) // absent when nothing is really copied
	if err == nil {
		defer root.Close()
		err = do(root)
	}
	if !host.Absent(err) {
		c.fail(err)
	}
}

func (c *copier) read(source string) []byte {
	data, err := c.Source(source)
	c.fail(err)
	return data
}

// put returns the copy's path inside.
func (c *copier) put(name string, data []byte) string {
	c.fail(c.Put(name, data))
	return filepath.Join(c.private.Inside, name)
}

// named resolves a path as it stands in the file config.
func (c *copier) named(config, value string) string {
	return policy.Base{Home: c.dirs.Home, Dir: filepath.Dir(config)}.Abs(expandHome(value, c.dirs.Home))
}

func expandHome(path, home string) string {
	for _, spelling := range []string{"~", "$HOME", "${HOME}"} {
		if rest, ok := strings.CutPrefix(path, spelling+"/"); ok {
			return home + "/" + rest
		}
	}
	return path
}

func sandboxCouldWrite(dirs host.Dirs, path string) bool {
	place, err := new(host.Resolver).Resolve(path)
	return err != nil || dirs.WasWritable(place.Path) || dirs.Steerable(place)
}

// mayName decides whether a file that config names is copied whole. If a sandbox
// could have written config, as in a dotfiles project, the name must say what it is.
func (c *copier) mayName(config, path string, words ...string) bool {
	return !sandboxCouldWrite(c.dirs, config) || slices.ContainsFunc(words, func(word string) bool {
		return strings.Contains(strings.ToLower(filepath.Base(path)), word)
	})
}

// mayNameFolder keeps such a config to its own project and to home's hidden
// folders, since another project can have any name.
func (c *copier) mayNameFolder(config, path string) bool {
	if !sandboxCouldWrite(c.dirs, config) {
		return true
	}
	var r host.Resolver
	from, _ := r.Resolve(config)
	to, err := r.Resolve(path)
	for dir := range policy.Upward(to.Path) {
		if err == nil && policy.Within(from.Path, dir) && c.dirs.WasWritable(dir) {
			return true
		}
	}
	return strings.HasPrefix(to.Path, c.dirs.Home+"/.") && !c.dirs.WasWritable(to.Path)
}

// certificates copies a file's certificates and nothing else, such as a key kept with them.
func (c *copier) certificates(config, value string) string {
	source := c.named(config, value)
	var kept []byte
	for block, rest := pem.Decode(bytes.TrimPrefix(c.read(source), []byte(byteOrderMark))); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "CERTIFICATE") {
			kept = append(kept, pem.EncodeToMemory(block)...)
		}
	}
	if kept == nil {
		return source // missing, or a folder: inside it is as readable as the policy says
	}
	c.authorities = append(c.authorities, source)
	return c.put(CertificateDir+"/"+host.Key(source)+".pem", kept)
}

// folder copies programs with what lies beside them, except hidden files.
func (c *copier) folder(source, name string) {
	left := maxFolderFiles
	var walk func(source, name string)
	walk = func(source, name string) {
		if left--; left < 0 {
			c.fail(voice.Advise(fmt.Errorf("your git configuration names a folder with more than %d files, around %s", maxFolderFiles, source), "keep your hooks in a folder of their own"))
			return
		}
		data := c.read(source) // of a folder, this notes when it changed
		if info, err := os.Stat(source); data != nil && err == nil {
			c.put(name, data)
			c.inHome(func(root *os.Root) error { return root.Chmod(name, info.Mode().Perm()|0o600) })
		}
		entries, _ := os.ReadDir(source) // a file has none
		for _, entry := range entries {
			if base := entry.Name(); base[0] != '.' && !has("node_modules venv vendor __pycache__", base) && c.err == nil {
				walk(filepath.Join(source, base), name+"/"+base)
			}
		}
	}
	walk(source, name)
}

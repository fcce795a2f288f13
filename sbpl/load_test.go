package sbpl

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestImport(t *testing.T) {
	disk := files{
		"/usr/share/sandbox/base.sb":                 header + `(define (under p) (subpath p))(allow file-read* (under "/base"))`,
		"/System/Library/Sandbox/Profiles/modern.sb": "(version 3)(allow sysctl-write)",
		"/own/base.sb":   `(allow file-read* (subpath "/own"))`,
		"/own/a.sb":      `(import "/own/b.sb")`,
		"/own/b.sb":      `(import "/own/../own/a.sb")`,
		"/own/broken.sb": "\n(allow oops)",
	}
	loadWith := func(text string, params Params) (*Profile, error) {
		return Load("main.sb", header+text, Options{Loader: disk.read, Params: params})
	}

	p, err := loadWith(`(import "base.sb")(import "base.sb")(import "modern.sb")(allow iokit-open file-read* (under "/main"))`, nil)
	require.NoError(t, err)
	assert.Equal(t, "/usr/share/sandbox/base.sb", ask(t, p, FileReadData, "/base/a").Rule.Pos().File)
	assert.Equal(t, "main.sb", ask(t, p, FileReadData, "/main/a").Rule.Pos().File)
	assert.False(t, ask(t, p, SysctlRead, "hw.ncpu").Allowed, "an import keeps its own version")

	p, err = loadWith(`(import "base.sb")`, Params{"IMPORT_DIR": "/own"})
	require.NoError(t, err)
	assert.True(t, ask(t, p, FileReadData, "/own/a").Allowed)
	assert.False(t, ask(t, p, FileReadData, "/base/a").Allowed)

	for text, want := range map[string]string{
		`(import "system.sb")`:      "-D IMPORT_DIR",
		`(import "/own/none.sb")`:   `unable to open "/own/none.sb": No such file`,
		`(import "/own/a.sb")`:      "import cycle: /own/a.sb -> /own/b.sb -> /own/a.sb",
		`(import "/own/broken.sb")`: "/own/broken.sb:2:8: error: unbound variable: oops",
	} {
		_, err := loadWith(text, nil)
		assert.Contains(t, diagnosticOf(t, err).Render(), want)
	}
}

func TestImportsAreBounded(t *testing.T) {
	// Each file imports the next, some number of times, until the last.
	chain := func(last, times int) error {
		disk := files{fmt.Sprint("/", last): ""}
		for i := range last {
			disk[fmt.Sprint("/", i)] = header + fmt.Sprintf(`(do ((i 0 (+ i 1))) ((= i %d)) (import "/%d"))`, times, i+1)
		}
		_, err := LoadFile("/0", Options{Loader: disk.read})
		return err
	}
	assert.NoError(t, chain(maxImportDepth, 1))
	assert.ErrorContains(t, chain(maxImportDepth+1, 1), "imports are nested deeper")
	assert.NoError(t, chain(5, 2))
	assert.ErrorContains(t, chain(30, 2), "steps")
}

func TestLoadFile(t *testing.T) {
	dir := t.TempDir()
	name := filepath.Join(dir, "a.sb")
	require.NoError(t, os.WriteFile(name, []byte(header), 0o600))
	p, err := LoadFile(name, Options{})
	require.NoError(t, err)
	assert.Equal(t, header, p.Text)

	require.NoError(t, os.Truncate(name, maxSourceBytes+1))
	for path, want := range map[string]string{name: "too large", dir: "not a regular file", name + "x": "No such file or directory"} {
		_, err := LoadFile(path, Options{})
		assert.Contains(t, diagnosticOf(t, err).Render(), want)
		assert.Equal(t, Position{File: path}, diagnosticOf(t, err).Pos)

		_, err = Load("main.sb", header+`(import (param "P"))`, Options{Params: Params{"P": filepath.Base(path), "IMPORT_DIR": filepath.Dir(path)}})
		assert.ErrorContains(t, err, want)
	}
}

func TestParseParams(t *testing.T) {
	params, err := ParseParams([]string{"A=1", "B=", "A=x=\")(allow default"})
	require.NoError(t, err)
	assert.Equal(t, Params{"A": "x=\")(allow default", "B": ""}, params)
	for _, bad := range []string{"A", "=1"} {
		_, err := ParseParams([]string{bad})
		assert.ErrorContains(t, err, "KEY=VALUE")
	}
}

//go:build dist

package tests

import (
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

// `make dist-test` runs these on what it has just built.
const released = lab.Source + "/dist"

func releasedFile(t *testing.T, ending string) string {
	paths, _ := filepath.Glob(released + "/cordon_*_" + ending)
	require.Len(t, paths, 1, ending)
	return paths[0]
}

func TestReleaseIsComplete(t *testing.T) {
	w := newWorld(t)
	w.sh("cd " + released + "; sha256sum -c checksums.txt | grep -c OK").prints("6\n")
	for _, platform := range []string{"linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"} {
		w.run("tar", "tf", releasedFile(t, platform+".tar.gz")).ok().says("/cordon\n", "/cordon-guest\n", "/cordon-mcp\n", "/man/cordon-verify.1.gz", "/completions/_cordon", "/docs/install.md")
	}
	w.run("dpkg-deb", "-c", releasedFile(t, "arm64.deb")).ok().says("/usr/share/man/man1/cordon-install.1.gz", "/usr/share/zsh/vendor-completions/_cordon")
}

func TestReleaseInstallsFromTheArchive(t *testing.T) {
	onMachine(t, func(m *machine) {
		m.files.script("~/.local/bin/claude", "test -e /.cordon")
		m.user.sh("cd; tar xf " + releasedFile(t, "linux_"+runtime.GOARCH+".tar.gz") + "; cordon_*/cordon install").ok()
		m.user.sh("~/.local/share/cordon/shims/claude; sudo ~/cordon_*/cordon install --system; rm -r ~/cordon_*").ok()
		m.user.sh("/usr/local/bin/cordon install; /usr/local/bin/cordon verify; /usr/local/cordon/shims/claude").ok()
	})
}

func TestReleaseInstallsFromThePackage(t *testing.T) {
	onMachine(t, func(m *machine) { m.installsUpgradesAndRemoves(releasedFile(t, runtime.GOARCH+".deb")) })
}

func TestReleaseInstallsFromAClone(t *testing.T) {
	onMachine(t, func(m *machine) {
		m.files.script("~/.local/bin/claude", "test -e /.cordon")
		m.user.sh("cp -r " + released + "/clone ~/clone; make -C ~/clone -o build install; ~/.local/share/cordon/shims/claude").ok()
		m.user.sh("make -C ~/clone -o build install-system; rm -rf ~/clone; /usr/local/cordon/shims/claude").ok()
	})
}

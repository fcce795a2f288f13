package toolchain

import (
	"slices"
	"strings"

	"cordon/internal/host"
)

// CertificateFiles returns the files of certificates that the user's tools are
// set to trust, leaving out what a sandbox could have written or named.
func CertificateFiles(dirs host.Dirs) []string {
	c := &copier{files: dryRun{dirs}, dirs: dirs}
	for _, file := range settingsFiles(dirs, host.OnMacOS()) {
		file.filter(c, file.source, c.read(file.source))
	}
	git := gitCopy{copier: c}
	for _, source := range gitSources(dirs) {
		git.rewrite(source, new(strings.Builder))
	}
	slices.Sort(c.authorities)
	return slices.Compact(c.authorities)
}

// dryRun reads only the user's own files, and writes none.
type dryRun struct{ dirs host.Dirs }

func (d dryRun) Source(path string) (data []byte, _ error) {
	if !sandboxCouldWrite(d.dirs, path) {
		data, _ = host.ReadFile(path, 16*maxSettings) // what cannot be read names nothing
	}
	return data, nil
}

func (dryRun) Put(string, []byte) error { return nil }

package toolchain

import (
	"os"
	"path/filepath"

	"cordon/internal/host"
)

// BasicTools reports whether a program is one that answers to many names, such
// as BusyBox, and is this machine's ls, cat or sh. links lead from those to it.
func BasicTools(resolve func(string) (host.Place, error), program string) (links []host.Link, shared bool) {
	names := 0
	for _, name := range []string{"ls", "cat", "env", "mkdir", "sh"} {
		for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
			if place, err := resolve(filepath.Join(dir, name)); filepath.IsAbs(dir) && err == nil && place.Exists {
				if place.Path == program {
					links, names = append(links, place.Links...), names+1
				}
				break
			}
		}
	}
	return links, names > 1
}

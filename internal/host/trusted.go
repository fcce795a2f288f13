package host

import "path/filepath"

// Untouched reports whether no sandbox could have written a path, whether or not
// it exists, or chosen where it leads.
func (d Dirs) Untouched(path string) bool {
	place, err := new(Resolver).Resolve(path)
	return filepath.IsAbs(path) && err == nil && !d.WasWritable(place.Path) && !d.Steerable(place)
}

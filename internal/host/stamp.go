package host

import (
	"golang.org/x/sys/unix"

	"cordon/internal/kernel"
)

// Stamp changes whenever a file is replaced or rewritten. It is empty for a
// file that is not there.
type Stamp string

// StampOf follows links.
func StampOf(path string) Stamp {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return ""
	}
	return Stamp(kernel.Stamp(&st))
}

// Stamps remembers the files from which something was made.
type Stamps map[string]Stamp

// Add records a file. Call it before reading the file, so that a change in
// between is noticed later.
func (s Stamps) Add(path string) { s[path] = StampOf(path) }

// Changed reports whether any of the files differs from its record.
func (s Stamps) Changed() bool {
	for path, stamp := range s {
		if StampOf(path) != stamp {
			return true
		}
	}
	return false
}

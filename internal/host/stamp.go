package host

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Stamp changes whenever a file is replaced or rewritten. It is empty for a
// file that is not there.
type Stamp string

// StampOf uses the change time, which unlike the modification time cannot be set back.
func StampOf(path string) Stamp {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return ""
	}
	return Stamp(fmt.Sprintf("%x.%x.%x.%x", st.Dev, st.Ino, st.Size, st.Ctim.Nano()))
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

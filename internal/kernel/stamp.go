package kernel

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Stamp changes whenever a file is replaced or rewritten. It uses the change
// time, which unlike the modification time cannot be set back.
func Stamp(st *unix.Stat_t) string {
	return fmt.Sprintf("%x.%x.%x.%x", st.Dev, st.Ino, st.Size, st.Ctim.Nano())
}

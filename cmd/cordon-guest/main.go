// cordon-guest is all of cordon that runs inside a launch.
package main

import (
	"os"
	"runtime"

	"cordon/internal/guest"
)

// The kernel confines threads, not processes, so the thread that is confined
// must be the one that starts the command.
func init() { runtime.LockOSThread() }

func main() {
	if len(os.Args) != 2 || os.Args[1] != "init" {
		os.Stderr.WriteString("cordon-guest: this program is started by cordon, not by hand\n")
		os.Exit(2)
	}
	os.Exit(guest.Init())
}

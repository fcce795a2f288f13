// cordon-guest is all of cordon that runs inside a launch.
package main

import (
	"os"
	"path/filepath"
	"runtime"

	"cordon/internal/guest"
	"cordon/internal/plan"
	"cordon/internal/version"
)

// The kernel confines threads, not processes, so the thread that is confined
// must be the one that starts the command.
func init() { runtime.LockOSThread() }

func main() {
	switch args := os.Args[1:]; {
	case len(args) > 1 && args[0] == "call":
		exit(guest.Call(os.Args[0], args[1], args[2:]))
	case filepath.Base(os.Args[0]) == plan.HookName:
		os.Exit(guest.Hook(os.Args[0]))
	case len(args) == 1 && (args[0] == "init" || args[0] == "confined"):
		os.Exit(guest.Init(args[0] == "confined"))
	case len(args) == 3 && args[0] == "connect":
		exit(guest.Connect(args[1], args[2]))
	case len(args) == 1 && args[0] == version.Flag:
		os.Stdout.WriteString(version.Line("cordon-guest"))
	default:
		os.Stderr.WriteString("cordon-guest: this program is started by cordon, not by hand\n")
		os.Exit(2)
	}
}

func exit(err error) {
	if err != nil {
		os.Stderr.WriteString("cordon: " + err.Error() + "\n")
		os.Exit(1)
	}
}

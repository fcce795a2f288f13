// cordon-netd is all of cordon that runs as root. It filters launches on the
// host's network.
package main

import (
	"errors"
	"os"
	"runtime"

	"cordon/internal/netd"
	"cordon/internal/version"
	"cordon/internal/voice"
)

// Work that ends its own thread must never land on the main one, which cannot end.
func init() { runtime.LockOSThread() }

func main() {
	var err error
	switch {
	case len(os.Args) == 2 && os.Args[1] == version.Flag:
		os.Stdout.WriteString(version.Line("cordon-netd"))
	case len(os.Args) > 1:
		err = voice.Advise(errors.New("cordon-netd takes no arguments"), "run: sudo cordon-netd")
	case os.Geteuid() != 0:
		err = voice.Advise(errors.New("cordon-netd must run as root"), "run: sudo cordon-netd")
	default:
		err = netd.Serve(func(line string) { voice.Say(os.Stderr, line) })
	}
	if err != nil {
		voice.Report(os.Stderr, err)
		os.Exit(1)
	}
}

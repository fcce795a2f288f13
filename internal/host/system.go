package host

import "runtime"

// The tests link a copy of cordon with other values, which runs the whole
// macOS launch on Linux against stand-ins. Nothing can change them at run time.
var (
	system     = runtime.GOOS
	systemRoot = ""
)

// OnMacOS reports whether launches here use macOS's sandbox.
func OnMacOS() bool { return system == "darwin" }

// SystemProgram returns the path of a program that macOS ships.
func SystemProgram(path string) string { return systemRoot + path }

package install

import (
	"cordon/internal/broker/link"
	"cordon/wrapper"
)

const (
	programName    = "cordon"
	netdName       = "cordon-netd"
	linkTarget     = "../bin/" + programName
	maxProgramSize = 256 << 20
)

// userPrograms lie side by side. cordon comes last, so that it is never without the others.
func userPrograms() []string { return []string{wrapper.GuestName, link.Program, programName} }

// systemPrograms adds the one that needs root.
func systemPrograms(goos string) []string {
	if goos != "linux" {
		return userPrograms()
	}
	return append([]string{netdName}, userPrograms()...)
}

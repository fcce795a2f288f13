package kernel

import ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

// Landlock is a version of the kernel's Landlock interface; 0 is none.
type Landlock int

// ProbeLandlock asks the running kernel.
func ProbeLandlock() Landlock {
	version, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return Landlock(version)
}

// GuardsFiles reports whether it can tie files to the sandbox's root (Linux 6.2).
func (l Landlock) GuardsFiles() bool { return l >= 3 }

// Scopes reports whether it keeps signals and abstract sockets inside (Linux 6.12).
func (l Landlock) Scopes() bool { return l >= 6 }

// GuardsSockets reports whether it closes host sockets that lie in a shared folder.
func (l Landlock) GuardsSockets() bool { return l >= 9 }

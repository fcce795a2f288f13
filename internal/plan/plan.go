// Package plan describes one launch as plain data. Features add to a Plan;
// renderers and engines only read it.
package plan

import (
	"slices"
	"strconv"
	"strings"
)

// Engine names a way to start a plan.
type Engine string

const (
	// Namespace needs no privilege: the launch gets a private network with no route out.
	Namespace Engine = "namespace"
	// Cgroup keeps the host's network, and has cordon-netd filter it.
	Cgroup Engine = "cgroup"
	// Seatbelt is the sandbox of macOS.
	Seatbelt Engine = "seatbelt"
)

// Access is what a launch may do with a path.
type Access uint8

const (
	None Access = iota
	Read
	Write
)

// Plan is everything that a launch gets.
type Plan struct {
	Engine  Engine
	Command Command
	User    User

	Home        string // the user's home, resolved
	PrivateHome string // the host folder that stands in for it
	EtcLinks    string // the host folder of links that stands in for /etc
	Terminal    string // the caller's terminal device, if any

	Paths   []Path   // parents before children
	Links   []Link   // recreated inside, so that both spellings of a path work
	Etc     []File   // generated files that replace or add to the host's /etc
	Tools   []File   // generated programs, first on PATH
	Fresh   []string // on Linux, folders of the private home that each launch has to itself, empty
	Sockets []string // host Unix sockets that may be connected to

	Nested  bool // sandboxes may be started inside
	Caches  Caches
	Guard   Guard
	Network Network
	MacOS   MacOS
}

// Guard is how the client's hook reaches the supervisor. Inside, the stub and
// its socket lie side by side, in a folder that nothing can write.
type Guard struct {
	Program, Socket string // on the host
}

// The names in that folder.
const (
	HookName    = "cordon-hook"
	GuardSocket = "guard.sock"
)

// GuardDir is that folder.
func (p *Plan) GuardDir() string {
	if p.Engine == Seatbelt {
		return p.MacOS.Scratch
	}
	return "/.guard"
}

// Stub is the guest program inside, through which the supervisor's services are called.
func (p *Plan) Stub() string { return p.GuardDir() + "/" + HookName }

// Door is the socket inside at which the supervisor answers.
func (p *Plan) Door() string { return p.GuardDir() + "/" + GuardSocket }

// ToolDir holds the generated programs inside.
func (p *Plan) ToolDir() string { return p.GuardDir() + "/bin" }

// Command is the program to run inside.
type Command struct {
	Path  string // a path, or a name to find on the launch's PATH
	Args  []string
	Env   []string
	Dir   string
	Pipes []int // descriptors above 2 that the arguments name as /dev/fd/N

	// Pins are the files that were approved, starting with Path. The command
	// runs only if they are still the same.
	Pins []Pin
	// ByDescriptor runs the very file that was compared. A script cannot be run so.
	ByDescriptor bool
}

// Getenv returns one of the command's variables.
func (c *Command) Getenv(name string) string {
	for _, variable := range c.Env {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// Setenv gives the command a variable, in place of any that it had by that name.
func (c *Command) Setenv(name, value string) {
	c.Env = append(slices.DeleteFunc(c.Env, func(v string) bool { return strings.HasPrefix(v, name+"=") }), name+"="+value)
}

// SetGit gives git a setting, which wins over those in any file.
func (c *Command) SetGit(key, value string) {
	n, _ := strconv.Atoi(c.Getenv("GIT_CONFIG_COUNT")) // none so far
	c.Setenv("GIT_CONFIG_KEY_"+strconv.Itoa(n), key)
	c.Setenv("GIT_CONFIG_VALUE_"+strconv.Itoa(n), value)
	c.Setenv("GIT_CONFIG_COUNT", strconv.Itoa(n+1))
}

// Pin is a file, and its stamp when it was checked.
type Pin struct{ Path, Stamp string }

// User is who the launch runs as.
type User struct {
	UID, GID int
	// StandsInForRoot: root launched it, and it reaches root's files through idmapped mounts.
	StandsInForRoot bool
}

// Path gives a resolved host path an access that holds for
// everything below it, up to the next Path.
type Path struct {
	Path   string
	Access Access
	Dir    bool
	System bool // open to every user of the machine
	Pinned bool // may not be renamed or removed
	Loose  bool // on Linux, the folders around it may still be renamed
	// StandIn is a path inside. On Linux a link to it covers this file, so that a
	// program can save the file and leave the host's alone.
	StandIn string
	Why     string
}

// Link is a symbolic link.
type Link struct{ Path, Target string }

// File is a generated file, named relative to its folder.
type File struct{ Name, Content string }

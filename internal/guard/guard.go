// Package guard reads a tool call before it runs, and says yes or no. It refuses
// servers that the policy does not approve, sensitive files, secrets on their
// way into a file or a repository, and settings that weaken enforcement. It also
// refuses whenever it fails itself. It runs no program and opens no connection.
//
// The guard catches mistakes early and explains them. The kernel is the boundary.
package guard

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"cordon/internal/claude"
	"cordon/internal/gitrepo"
	"cordon/internal/guard/secret"
	"cordon/internal/guard/shell"
	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/project"
)

const (
	// MaxPayload is the size of the largest payload that is read.
	MaxPayload = 16 << 20
	// Deadline is the longest that a verdict takes.
	Deadline = 5 * time.Second

	maxCommand = 2 << 20
)

// Judge gives verdicts for one project. It keeps nothing between calls, and so
// can be used from many goroutines.
type Judge struct {
	Dirs    host.Dirs
	Project project.Project
	Dir     string // for a payload that names no working folder
	Client  claude.Client
	// PrivateHome is where the folder that a launch sees as home lies on the host.
	PrivateHome string
	// Temp is set in a launch on macOS, which sees its temp folder and its
	// private home at their real paths, among cordon's own files.
	Temp string
	// OwnLoopback says that loopback leads only to the launch's own listeners.
	OwnLoopback bool
}

// Decide judges the payload of a PreToolUse hook.
func (j *Judge) Decide(payload []byte, p *policy.Policy) Verdict {
	return InTime(func() Verdict {
		call, err := Parse(payload)
		if err != nil {
			return Failed(call.Tool, err)
		}
		return j.Call(call, p)
	})
}

// Parse reads a payload.
func Parse(payload []byte) (claude.ToolCall, error) {
	if len(payload) > MaxPayload {
		return claude.ToolCall{}, fmt.Errorf("the payload is larger than %d MiB", MaxPayload>>20)
	}
	return claude.ParseToolCall(payload)
}

// InTime returns judge's verdict, or a refusal if it panics or passes the deadline.
func InTime(judge func() Verdict) Verdict {
	done := make(chan Verdict, 1)
	go func() {
		defer func() {
			if recover() != nil { // the value may hold some of the input
				done <- Failed("", errors.New("the guard has a fault"))
			}
		}()
		done <- judge()
	}()
	timer := time.NewTimer(Deadline)
	defer timer.Stop()
	select {
	case verdict := <-done:
		return verdict
	case <-timer.C:
		return Failed("", shell.ErrDeadline)
	}
}

// Call judges a parsed call. It belongs inside InTime.
func (j *Judge) Call(call claude.ToolCall, p *policy.Policy) Verdict {
	c := &check{Judge: j, policy: p, deadline: time.Now().Add(Deadline)}
	defer c.close()
	if err := c.tool(call); err != nil {
		return Failed(call.Tool, err)
	}
	return Verdict{Allowed: true, Tool: loggable(call.Tool, maxToolName)}
}

// check is the state of one verdict.
type check struct {
	*Judge
	policy   *policy.Policy
	deadline time.Time

	resolver host.Resolver
	resolved int                 // paths whose links have been followed
	sshFiles map[string][]string // the user's ssh configuration, by pattern
	roots    map[string]*os.Root
	meant    map[string][]string // the results of meanings

	// What earlier parts of the same command have done.
	written    map[string]*strings.Builder
	copies     map[string]string
	wasRead    []string // texts of project files
	gitConfigs map[string]gitrepo.Config
	staged     map[string][]gitrepo.Selection

	servers  int  // destinations judged so far
	onServer bool // the command in hand runs on an approved server
	hops     int  // jump hosts and git aliases being followed
}

func (c *check) tool(call claude.ToolCall) error {
	dir := cmp.Or(call.Dir, c.Dir)
	abs := func(name string) string {
		if name = c.untilde(name); strings.HasPrefix(name, "/") {
			return name
		}
		return dir + "/" + name
	}
	switch call.Action {
	case claude.RunShell, claude.RunForeign:
		if len(call.Command) > maxCommand {
			return fmt.Errorf("the command is longer than %d MiB", maxCommand>>20)
		}
		if strings.Contains(call.Command, "\x00") {
			return errors.New("the command holds a NUL byte")
		}
		return shell.Walk(call.Command, shell.Start{Home: c.Dirs.Home, Dir: dir, Deadline: c.deadline, Foreign: call.Action == claude.RunForeign}, c)
	case claude.WriteFile:
		return c.write(abs(call.Paths[0]), call.Content, false)
	case claude.EditFile:
		return c.edit(abs(call.Paths[0]), call.Edits)
	}
	for _, name := range call.Paths {
		if err := c.file(fileAccess{abs(name), policy.Read, call.Action == claude.ReadTree}); err != nil {
			return err
		}
	}
	return nil
}

// Run judges one program.
func (c *check) Run(call shell.Call) error {
	if time.Now().After(c.deadline) {
		return shell.ErrDeadline
	}
	switch call.Name {
	case "ssh", "slogin", "autossh", "dbclient":
		return c.ssh(call)
	case "scp":
		return c.scp(call)
	case "sftp", "sshfs", "ssh-copy-id", "ssh-keyscan", "mosh":
		return c.sshTool(call)
	case "rsync":
		return c.rsync(call)
	}
	if c.onServer && shell.Listed("nc ncat netcat socat telnet", call.Name) {
		return c.client(call)
	} else if c.onServer {
		return nil // its files and its databases are its own affair
	}
	if dir := call.Dir(); dir != c.Dir {
		if err := c.file(fileAccess{path: dir, kind: policy.Read}); err != nil {
			return err
		}
	}
	if verb, ok := strings.CutPrefix(call.Name, "git-"); ok {
		return call.Exec(append([]string{"git", verb}, call.Args...))
	}
	if call.Name == "git" {
		return c.git(call)
	}
	for _, judge := range [...]func(*check, shell.Call) error{(*check).client, (*check).store, (*check).interpreter, (*check).operands} {
		if err := judge(c, call); err != nil {
			return err
		}
	}
	return nil
}

// each returns the first error.
func each[T any](items []T, judge func(T) error) error {
	for _, item := range items {
		if err := judge(item); err != nil {
			return err
		}
	}
	return nil
}

// put stores into a map that is made on first use.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// scan refuses a secret in text, unless one of the older texts has it too.
func scan(what, text string, older ...string) error {
	match, found := secret.New(text, older...)
	if !found {
		return nil
	}
	return &refusal{
		rule: Secret,
		what: fmt.Sprintf("%s holds %s, on line %d", what, match.Kind, 1+strings.Count(text[:match.At], "\n")),
		next: "Read it from the environment, or put a placeholder there. If it is a test value, put EXAMPLE in it.",
	}
}

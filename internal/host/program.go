package host

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"cordon/internal/policy"
)

// MarkWritable records that a sandbox is about to be able to write below path.
// From then on cordon runs nothing from there, and trusts no link in there.
func (d Dirs) MarkWritable(path string) error {
	if _, err := os.Lstat(d.writableMark(path)); err == nil {
		return nil
	}
	return WriteIn(d.State, filepath.Join("writable", Key(path)), []byte(path+"\n"))
}

// WritableMarks is the folder of those records. Its stamp changes with each new one.
func (d Dirs) WritableMarks() string { return filepath.Join(d.State, "writable") }

func (d Dirs) writableMark(path string) string { return filepath.Join(d.WritableMarks(), Key(path)) }

// WasWritable reports whether any sandbox of this user could have written path.
func (d Dirs) WasWritable(path string) bool {
	for dir := range policy.Upward(path) {
		if _, err := os.Lstat(d.writableMark(dir)); err == nil {
			return true
		}
	}
	return false
}

// Steerable reports whether a sandbox could have chosen where a place leads.
func (d Dirs) Steerable(place Place) bool {
	return slices.ContainsFunc(place.Links, func(l Link) bool { return d.WasWritable(l.Path) })
}

func (d Dirs) trusted(r *Resolver, path string) (Place, bool) {
	if !filepath.IsAbs(path) {
		return Place{}, false
	}
	place, err := r.Resolve(path)
	return place, err == nil && place.Exists && !d.WasWritable(place.Path) && !d.Steerable(place)
}

// Program is one run of a program outside the sandbox.
type Program struct {
	Name  string // an absolute path, or a name to find on PATH
	Args  []string
	Env   []string // overrides
	Stdin string
	// UserPath keeps all of PATH, for a shell that is asked what the user gets.
	UserPath bool
}

const programTimeout = 20 * time.Second

// Command readies a program to run in the root folder, away from any project and
// from the terminal. Nothing that a sandbox could have written is run, or left on PATH.
func (d Dirs) Command(ctx context.Context, p Program) (*exec.Cmd, error) {
	var r Resolver
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		_, ok := d.trusted(&r, dir)
		return !ok
	})
	candidates := []string{p.Name}
	for _, dir := range dirs {
		candidates = append(candidates, filepath.Join(dir, p.Name))
	}
	found := slices.IndexFunc(candidates, func(path string) bool {
		place, ok := d.trusted(&r, path)
		return ok && place.Mode.IsRegular() && place.Mode&0o111 != 0
	})
	if found < 0 {
		return nil, fmt.Errorf("%s: %w", p.Name, exec.ErrNotFound)
	}
	cmd := exec.CommandContext(ctx, candidates[found], p.Args...)
	if cmd.Dir, cmd.Env = "/", os.Environ(); p.Stdin != "" {
		cmd.Stdin = strings.NewReader(p.Stdin)
	}
	if !p.UserPath {
		cmd.Env = append(cmd.Env, "PATH="+strings.Join(dirs, ":"))
	}
	cmd.Env = append(cmd.Env, p.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = time.Second // a start-up file may leave a daemon holding the pipe
	return cmd, nil
}

// Output runs a Command to its end.
func (d Dirs) Output(p Program) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), programTimeout)
	defer cancel()
	cmd, err := d.Command(ctx, p)
	if err != nil {
		return "", err
	}
	out, err := cmd.Output()
	switch {
	case ctx.Err() != nil:
		return "", fmt.Errorf("%s did not finish within %s", p.Name, programTimeout)
	case err != nil && (cmd.ProcessState == nil || !cmd.ProcessState.Success()):
		return string(out), fmt.Errorf("%s: %w", p.Name, err)
	}
	return string(out), nil
}

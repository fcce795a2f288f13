package install

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/claude"
	"cordon/internal/host"
	"cordon/internal/voice"
	"cordon/pathcheck"
)

const (
	repairFix    = "cordon verify --fix"
	reinstallFix = "run `make install` in cordon's source, or `./cordon install` in a release"
)

// Check is one thing that was verified.
type Check struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// NewCheck passes with detail, or fails with err and its advice.
func NewCheck(name, detail string, err error) Check {
	if err != nil {
		return Check{name, false, err.Error(), voice.Fix(err)}
	}
	return Check{name, true, detail, ""}
}

// Verify checks the installed files, and what the user's shell makes of `claude`.
func (in Installer) Verify() []Check {
	shell := pathcheck.LoginShell()
	asked := NewCheck("shell", fmt.Sprintf("in a new %s, %s is the shim", filepath.Base(string(shell)), claude.Name), in.verifyShell(shell))
	if in.Shared {
		return append(VerifySystem(in.Self), asked)
	}
	return []Check{
		NewCheck("programs", "installed in "+in.Dirs.Short(in.Dirs.Data), in.verifyFiles()),
		asked,
		NewCheck("hook", "a client started around the shim is noticed", voice.Advise(in.Notice().Check(), repairFix)),
	}
}

// Fixable reports whether Install would put a failed check right.
func (c Check) Fixable() bool { return c.Fix == repairFix }

func (in Installer) verifyFiles() error {
	fix := repairFix
	if slices.ContainsFunc(in.programs(), func(program string) bool { return !executable(in.source(program)) }) {
		fix = reinstallFix
	}
	for _, program := range in.programs() {
		if !executable(program) {
			return voice.Advise(fmt.Errorf("%s is missing or cannot be run", program), fix)
		}
	}
	for _, link := range in.links() {
		if !linked(link) {
			return voice.Advise(fmt.Errorf("%s is missing or does not lead to cordon", link), fix)
		}
	}
	return nil
}

func (in Installer) verifyShell(shell pathcheck.Shell) error {
	// A new terminal does not inherit the shim from this one.
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return in.isShim(filepath.Join(dir, claude.Name)) })
	answers, err := shell.Ask(in.Dirs, claude.Name, strings.Join(path, ":"))
	if err != nil {
		return voice.Advise(fmt.Errorf("cannot ask your shell: %w", err), fmt.Sprintf("make sure that `%s -l -i -c true` ends by itself, and that SHELL names your shell", shell))
	}
	for _, answer := range answers {
		where := "in an interactive " + filepath.Base(string(shell))
		if answer.Login {
			where = "in a login " + filepath.Base(string(shell))
		}
		switch shadowed := !answer.PassesOn(claude.Name); {
		case shadowed && answer.Alias != "":
			return voice.Advise(fmt.Errorf("%s, %s is an alias for %s, which wins over the shim", where, claude.Name, answer.Alias), in.definitionFix("alias"))
		case shadowed:
			return voice.Advise(fmt.Errorf("%s, %s is a function, which wins over the shim", where, claude.Name), in.definitionFix("function"))
		case answer.Path == "":
			return voice.Advise(fmt.Errorf("%s, %s is not found", where, claude.Name), in.pathFix(shell))
		case in.Shared && answer.Path == filepath.Join(in.Dirs.Shims(), claude.Name):
			return voice.Advise(fmt.Errorf("%s, %s is your own copy of the shim, not the locked one", where, claude.Name), repairFix)
		case !in.isShim(answer.Path):
			return voice.Advise(fmt.Errorf("%s, %s is %s, which runs unconfined", where, claude.Name, answer.Path), in.pathFix(shell))
		}
	}
	return nil
}

func (in Installer) isShim(path string) bool {
	found, err := os.Stat(path)
	installed, installedErr := os.Stat(in.program())
	return err == nil && installedErr == nil && os.SameFile(found, installed)
}

func (in Installer) pathFix(shell pathcheck.Shell) string {
	if in.Shared && (!in.isShim(in.shim()) || !executable(in.shim())) {
		return systemFix()
	}
	var names []string
	for _, file := range filesFor(in.Dirs, shell.Family()) {
		if now, wanted, _ := file.wanted(in.active()); now != wanted || !in.Shared && in.verifyFiles() != nil {
			return repairFix
		}
		names = append(names, in.Dirs.Short(file.path))
	}
	return "cordon's line in " + strings.Join(names, " and ") + " is not reached, or is undone: remove a return or exec above it, or stop a prompt hook from putting that folder first"
}

// definitionFix looks for the line that defines an alias or a function.
func (in Installer) definitionFix(what string) string {
	paths := slices.Concat(
		in.Dirs.InHome(".bash_aliases", ".aliases"),
		host.Under(in.Dirs.EnvDir("ZDOTDIR", ""), ".zshenv", ".zprofile"),
		[]string{filepath.Join(in.Dirs.UserConfig(), "fish/functions", claude.Name+".fish")})
	for _, file := range startupFiles(in.Dirs) {
		paths = append(paths, file.path)
	}
	for _, path := range paths {
		data, _ := host.ReadFile(path, maxStartupFile)
		for i, line := range strings.Split(string(data), "\n") {
			words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t=({;", r) })
			keyword := len(words) > 1 && (words[0] == "alias" || words[0] == "function") && words[1] == claude.Name
			if keyword || strings.HasPrefix(strings.ReplaceAll(line, " ", ""), claude.Name+"()") {
				return fmt.Sprintf("remove its definition at %s:%d", path, i+1)
			}
		}
	}
	return "remove that " + what + " from your shell's start-up files"
}

package token

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"cordon/internal/host"
	"cordon/internal/policy"
)

// fetchTimeout leaves the user time to unlock a keyring.
const fetchTimeout = time.Minute

// CheckCommand refuses a command that names a place which an agent can write:
// the agent would choose what runs outside. project may be yet to be launched in.
func CheckCommand(dirs host.Dirs, command, project string) error {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return fmt.Errorf("its command is not valid shell: %w", err)
	}
	var named []string
	syntax.Walk(file, func(node syntax.Node) bool {
		if word, ok := node.(*syntax.Word); ok {
			// A word may be a path with spaces, a flag with a path, or a script for another shell.
			text := os.ExpandEnv(spell(word.Parts))
			named = append(append(named, text), strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t=:;&|<>()'\"`", r) })...)
		}
		return true
	})
	for _, name := range named {
		path := policy.Base{Home: dirs.Home, Dir: "/"}.Abs(name)
		place, _ := new(host.Resolver).Resolve(path) // a word that is no path resolves nowhere
		if place.Path != "" && (project != "" && policy.Within(place.Path, project) || !safePath(dirs, path)) {
			return fmt.Errorf("its command names %s, which a sandbox can write", path)
		}
	}
	return nil
}

// spell drops a word's quotes, and leaves its variables as ${NAME}.
func spell(parts []syntax.WordPart) (text string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text += strings.ReplaceAll(part.Value, `\`, "")
		case *syntax.SglQuoted:
			text += part.Value
		case *syntax.DblQuoted:
			text += spell(part.Parts)
		case *syntax.ParamExp:
			if part.Param != nil {
				text += "${" + part.Param.Value + "}"
			}
		}
	}
	return text
}

func runCommand(dirs host.Dirs, command string) (string, error) {
	if err := CheckCommand(dirs, command, ""); err != nil {
		return "", err
	}
	return run(dirs, "its command", "/bin/sh", "-c", command)
}

func readKeyring(dirs host.Dirs, service string) (string, error) {
	if host.OnMacOS() {
		return run(dirs, "the Keychain's `security`", host.SystemProgram("/usr/bin/security"), "find-generic-password", "-s", service, "-w")
	}
	return run(dirs, "the keyring's `secret-tool`", "secret-tool", "lookup", "--", "service", service)
}

// run drops what a program says on stderr, which may hold the secret.
func run(dirs host.Dirs, what, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	cmd, err := dirs.Command(ctx, host.Program{Name: name, Args: args})
	if err != nil {
		return "", fmt.Errorf("%s is not installed", what)
	}
	// Such as PYTHONPATH, through which the program would load the agent's code.
	cmd.Env = slices.DeleteFunc(cmd.Env, func(variable string) bool {
		_, value, _ := strings.Cut(variable, "=")
		return slices.ContainsFunc(strings.FieldsFunc(value, func(r rune) bool { return r == ':' || r == ' ' || r == '=' }), func(path string) bool {
			return filepath.IsAbs(path) && !safePath(dirs, path)
		})
	})
	var out capped
	cmd.Stdout, cmd.Cancel = &out, func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	switch err = cmd.Run(); {
	case ctx.Err() != nil:
		return "", fmt.Errorf("%s did not finish within %s", what, fetchTimeout)
	case len(out) > maxValue:
		return "", fmt.Errorf("%s printed more than the limit of %d KiB", what, maxValue>>10)
	case cmd.ProcessState == nil || !cmd.ProcessState.Success():
		return "", fmt.Errorf("%s failed: %w", what, err)
	}
	return string(out), nil
}

// capped takes output until it is clear that there is too much.
type capped []byte

func (c *capped) Write(p []byte) (int, error) {
	if *c = append(*c, p...); len(*c) > maxValue {
		return 0, errors.New("too much output")
	}
	return len(p), nil
}

package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
)

// Places in the lab, once it has been entered. Here cordon is the macOS one.
var Bin, MacBin, Work string

// Enter builds cordon into a throwaway folder, and calls main.
func Enter(main func() int, _ ...string) int {
	dir, _, err := buildInto("./cmd/cordon ./cmd/cordon-guest")
	defer os.RemoveAll(dir)
	Bin, MacBin, Work = "/private"+dir+"/bin", "/private"+dir+"/bin", "/private"+dir+"/work"
	if err = errors.Join(err, os.Mkdir(Work, 0o755)); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		return 1
	}
	return main()
}

// StartNetd has nothing to start on a Mac.
func StartNetd() error { return errors.ErrUnsupported }

// Command returns a command with only the given environment.
func (User) Command(dir string, env []string, args ...string) *exec.Cmd {
	return command(dir, env, args)
}

// EnterMachine has no other kernel to offer on a Mac.
func EnterMachine(...string) int { return 1 }

package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// EnterMachine builds here, where that is quick, and has the script run this
// program with what was built.
func EnterMachine(engines ...string) int {
	code, err := enterMachine(engines)
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		return 1
	}
	return code
}

func enterMachine(engines []string) (code int, err error) {
	script := os.Getenv(MachineVariable)
	if script == "here" {
		for _, engine := range engines {
			if only := os.Getenv("ENGINE"); only != "" && only != engine {
				continue
			}
			status, err := start("/lab", "/lab/bin", engine, os.Args[1:])
			if code = max(code, status); err != nil {
				return 0, err
			}
		}
		return code, nil
	}
	dir, _, err := buildInto("./cmd/... ./tests/probe")
	defer os.RemoveAll(dir)
	if err == nil {
		err = run("cp", fmt.Sprintf("/proc/%d/exe", os.Getpid()), filepath.Join(dir, "tests"))
	}
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(script, append([]string{dir}, os.Args[1:]...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return 0, cmd.Run()
}

// Package tests drives the built programs end to end, in the lab.
package tests

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"cordon/tests/lab"
)

// Every test runs twice: without cordon-netd, and with it, which makes the cgroup engine the default.
func TestMain(m *testing.M) {
	engines := []string{"namespace", "cgroup"}
	if os.Geteuid() != 0 {
		engines = engines[:1]
	}
	if os.Getenv(lab.MachineVariable) != "" {
		os.Exit(lab.EnterMachine(engines...))
	}
	os.Exit(lab.Enter(func() int {
		if onCgroup() {
			if err := lab.StartNetd(); err != nil {
				fmt.Println("cordon-netd:", err)
				return 1
			}
		}
		return m.Run()
	}, engines...))
}

func onCgroup() bool { return lab.Engine() == "cgroup" }

// skip names what is missing. CI has everything, so there it is a failure.
func skip(t *testing.T, lacking string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI lacks %s", lacking)
	}
	t.Skipf("needs %s", lacking)
}

func needRoot(t *testing.T) {
	t.Helper()
	if !lab.Privileged() {
		skip(t, "root")
	}
}

func needPrograms(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			skip(t, "the program "+name)
		}
	}
}

// setup is one way of launching that must keep every promise.
type setup struct {
	name   string
	user   lab.User
	prefix []string
	macOS  bool // under sandbox-exec: the real one on a Mac, else a stand-in that follows the evaluator
}

var asUser = setup{name: "user", user: lab.Alice}

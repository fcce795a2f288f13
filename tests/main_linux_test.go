// Package tests drives the built programs end to end, in the lab.
package tests

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/tests/lab"
)

// Every test runs twice: without cordon-netd, and with it, which makes the cgroup engine the default.
func TestMain(m *testing.M) {
	engines := []string{"namespace", "cgroup"}
	if os.Geteuid() != 0 {
		engines = engines[:1]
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

// broken is a command prefix under which a system call answers errno without
// acting, once its argument arg is at least minimum. Errno 0 fakes success.
func broken(call int, errno unix.Errno, arg, minimum int) []string {
	return []string{lab.Bin + "/probe", "break", strconv.Itoa(call), strconv.Itoa(int(errno)), strconv.Itoa(arg), strconv.Itoa(minimum)}
}

// setup is one way of launching that must keep every promise.
type setup struct {
	name   string
	user   lab.User
	prefix []string
}

var (
	asUser          = setup{"user", lab.Alice, nil}
	asRoot          = setup{"root", lab.Root, nil}
	withoutLandlock = setup{"without Landlock", lab.Alice, broken(unix.SYS_LANDLOCK_CREATE_RULESET, unix.ENOSYS, 0, 0)}
)

// inEverySetup runs a test in a fresh world for each setup.
func inEverySetup(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	setups := []setup{asUser, asRoot, withoutLandlock}
	if onCgroup() {
		setups = setups[:2] // it needs Landlock
	}
	for _, s := range setups {
		t.Run(lab.Engine()+" "+s.name, func(t *testing.T) { test(t, newWorldAs(t, s)) })
	}
}

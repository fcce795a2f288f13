package tests

import (
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/tests/lab"
)

// broken is a command prefix under which a system call answers errno without
// acting, once its argument arg is at least minimum. Errno 0 fakes success.
func broken(call int, errno unix.Errno, arg, minimum int) []string {
	return []string{lab.Bin + "/probe", "break", strconv.Itoa(call), strconv.Itoa(int(errno)), strconv.Itoa(arg), strconv.Itoa(minimum)}
}

var (
	asRoot          = setup{name: "root", user: lab.Root}
	withoutLandlock = setup{name: "without Landlock", user: lab.Alice, prefix: broken(unix.SYS_LANDLOCK_CREATE_RULESET, unix.ENOSYS, 0, 0)}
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

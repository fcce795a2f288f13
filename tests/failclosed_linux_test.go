package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"cordon/tests/lab"
)

func TestMissingProtectionStopsTheLaunch(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		name   string
		prefix []string
		cause  string
	}{
		{"no user namespaces", []string{"unshare", "-Uc", "--keep-caps", "sh", "-c", `echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"`, "sh"}, "sudo sysctl user.max_user_namespaces"},
		{"namespaces without powers", broken(unix.SYS_MOUNT, unix.EACCES, 0, 0), "mounting is refused"},
		{"an old kernel", broken(unix.SYS_MOUNT_SETATTR, unix.ENOSYS, 0, 0), "Linux 5.12"},
		{"no nftables", broken(unix.SYS_SOCKET, unix.EPROTONOSUPPORT, 2, unix.NETLINK_NETFILTER), "the kernel has no nftables"},
		{"a rejected ruleset", broken(unix.SYS_SENDTO, unix.EINVAL, 2, 1000), "rejected the nftables ruleset"},
		{"no seccomp", broken(unix.SYS_SECCOMP, unix.EINVAL, 0, 0), "seccomp"},
		{"Landlock fails", broken(unix.SYS_LANDLOCK_RESTRICT_SELF, unix.E2BIG, 0, 0), "Landlock"},
		// From here on the kernel claims success, and only the self-check can tell.
		{"seccomp does nothing", broken(unix.SYS_SECCOMP, 0, 0, 0), "self-check failed: an attempt to use the kernel's keyring"},
		{"read-only does nothing", broken(unix.SYS_MOUNT_SETATTR, 0, 0, 0), "self-check failed: the sandbox could write its root folder"},
		{"the new root is not entered", slices.Concat(withoutLandlock.prefix, broken(unix.SYS_PIVOT_ROOT, 0, 0, 0), broken(unix.SYS_UMOUNT2, 0, 0, 0)), "self-check failed: the sandbox could read a file outside"},
	} {
		if onCgroup() && strings.Contains(row.cause, "nftables") {
			continue // there the rules are cordon-netd's: see TestNetdRefusesToStartWithoutItsMeans
		}
		t.Run(row.name, func(t *testing.T) {
			w := newWorld(t)
			w.refusesToStart(row.prefix, row.cause)
			w.inside("true").ok()
		})
	}
}

func TestBrokenPolicyStopsTheLaunch(t *testing.T) {
	t.Parallel()
	for text, cause := range map[string]string{
		"version = 1\n[allow]\nnett = []\n":          `:3: unknown key "allow.nett"; did you mean "allow.net"?`,
		"version = 1\n[deny]\nread = [1]\n":          ":3: each read entry must be a string",
		"version = 1\n[deny]\nread = [\"/a\"\nx = 1": ":4: ",
		"version = 2\n": ":1: this cordon reads only `version = 1`",
	} {
		for _, file := range []string{"~/.config/cordon/policy.toml", ".cordon.toml", "../.cordon.toml"} {
			w := newWorld(t)
			path := w.write(file, text)
			w.refusesToStart(nil, path+cause)
			w.write(file, "version = 1\n")
			w.inside("true").ok()
		}
	}
}

func TestUnreadableRepositoryFileStopsTheLaunch(t *testing.T) {
	t.Parallel()
	for plant, cause := range map[string]string{
		"mkfifo .cordon.toml":                      "not a regular file",
		"truncate -s 9G .cordon.toml":              "larger than the limit",
		"ln -s ~/.ssh/id_ed25519 .cordon.toml":     "escapes",
		"touch .cordon.toml; chmod 0 .cordon.toml": "permission denied",
	} {
		w := newWorld(t)
		w.write("~/.ssh/id_ed25519", "hunter2")
		w.sh(plant).ok()
		w.refusesToStart(nil, cause).omits("hunter2")
	}
}

func TestUnenforceableRequestsStopTheLaunch(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.cordon("run", "--engine", "warp", "--", "true").exits(125).says("warp")
	w.cordon("run").exits(125)
	w.with("HOME=").refusesToStart(nil, "HOME")
	w.policy(`allow.read = ["~"]`)
	w.refusesToStart(nil, "cannot be shared whole")
	w.policy(`deny.write = ["` + w.path("later") + `"]`)
	w.refusesToStart(nil, "does not exist")
	w.write("later", "")
	w.inside("true").ok()

	w.sh("cp " + lab.Bin + "/cordon ~/cordon").ok()
	w.run(w.path("~/cordon"), "run", "true").exits(125).says("cordon-guest", "make install")
	w.script("~/cordon-guest", "exit 0")
	w.run(w.path("~/cordon"), "run", "true").exits(125).says("cordon-guest", "make install")
}

// marked lists the processes that have mark among their arguments.
func marked(mark string) (pids []string) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if args, _ := os.ReadFile(path); strings.Contains(string(args), mark) {
			pids = append(pids, filepath.Base(filepath.Dir(path)))
		}
	}
	return pids
}

func childOf(t *testing.T, pid int) (child int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		data, _ := os.ReadFile(list)
		_, _ = fmt.Sscan(string(data), &child)
	}
	require.NotZero(t, child)
	return child
}

func TestNothingIsLeftBehind(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		w = w.with("TMPDIR=" + w.mkdir("~/tmp"))
		w.inside("true").ok()
		files := "find ~ | grep -v /memo | sort; cat /proc/self/mountinfo"
		before, mark := w.sh(files).ok().out, "left-"+filepath.Base(w.root)
		for _, end := range []string{"exit", "supervisor killed", "init killed"} {
			s := w.launchShell()
			require.True(t, s.succeeds(`touch /tmp/x; (setsid sh -c 'trap "" TERM HUP; sleep 600; :' `+mark+` >/dev/null 2>&1 &)`))
			eventually(t, func() bool { return len(marked(mark)) > 0 }, func() string { return "the daemon" })
			switch end {
			case "exit":
				s.finish().ok()
				require.Empty(t, marked(mark))
			case "supervisor killed":
				require.NoError(t, s.cmd.Process.Kill())
				s.wait()
			case "init killed":
				require.NoError(t, syscall.Kill(childOf(t, s.cmd.Process.Pid), syscall.SIGKILL))
				s.wait().exits(125).says("died")
			}
			eventually(t, func() bool { return len(marked(mark)) == 0 }, func() string { return "the daemon's end after: " + end })
			w.inside("true").ok()
			require.Equal(t, before, w.sh(files).ok().out, end)
		}
	})
}

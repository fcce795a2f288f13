package tests

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

// These need the stand-in's faults, or the lab's test hosts.

func TestMacOSLaunchFailsClosed(t *testing.T) {
	onMacOS(t, func(w *world) {
		for fault, cause := range map[string]string{
			"address":      "macOS rejected the profile (sandbox-exec exit 65)",
			"nested":       "sandboxes do not nest",
			"starved":      "exit 134",
			"files open":   "the sandbox could read a file outside",
			"network open": "the sandbox could reach a tcp service",
		} {
			w.write("fault", fault)
			w.refusesToStart(nil, cause)
		}
		// The command's own status is never taken for sandbox-exec's.
		w.write("fault", "")
		w.insideSh("exit 65").exits(65).omits("cordon:")
	})
}

func TestMacOSWebAndSSHAreExactByHost(t *testing.T) {
	onMacOS(t, func(w *world) {
		w.policy("allow.net = [\"allowed.test\", \"other.test\"]\nallow.ssh = [\"allowed.test:2222\"]")
		w.insideSh("curl -sS https://allowed.test http://allowed.test http://other.test").
			prints("hello from allowed.test, got 0 bytes\nhello from allowed.test, got 0 bytes\nhello from other.test, got 0 bytes\n")
		w.insideSh("curl -sS https://shared.test").fails().says("403", "to allow it: cordon allow net shared.test")
		w.insideSh("curl -sS --connect-to ::allowed.test: https://shared.test").fails().says("asked for on a connection to allowed.test")
		w.insideSh("curl -sS --noproxy '*' https://" + lab.AllowedAddr).fails()
		w.inside("probe", "dns", lab.NameServer+":53", "allowed.test").exits(1)

		w.sshServer("2222")
		ssh := "ssh -i key -p 2222 -o StrictHostKeyChecking=accept-new alice@"
		w.insideSh(ssh + "allowed.test echo logged in").prints("logged in\n")
		w.insideSh(ssh + "other.test true").exits(255).says("cordon allow tcp other.test:2222")
	})
}

func TestMacOSRealClient(t *testing.T) {
	onMacOS(t, func(w *world) {
		w, check := workingDay(t, w)
		w.run("claude", "--dangerously-skip-permissions", "-p", "go").prints("all-steps-done\n").says("cordon allow net other.test")
		check()
	})
}

// macOS's /etc/zprofile runs path_helper, which puts the system's folders back in front.
func TestInstallOutlastsPathHelper(t *testing.T) {
	needPrograms(t, "zsh") // not parallel: it changes the lab's /etc
	zsh, _ := exec.LookPath("zsh")
	w := newWorld(t).with("SHELL=" + zsh).withoutRegistries()
	client := w.script("~/system/claude", "true")
	require.NoError(t, os.MkdirAll("/etc/zsh", 0o755))
	t.Cleanup(func() { _, _ = os.RemoveAll("/etc/zsh"), os.Remove("/etc/zprofile") })
	for _, profile := range []string{"/etc/zprofile", "/etc/zsh/zprofile"} {
		require.NoError(t, os.WriteFile(profile, []byte("PATH=$HOME/system:$PATH\n"), 0o644))
	}
	w.write("~/.zshenv", "PATH=$HOME/.local/share/cordon/shims:$PATH\n")
	w.cordon("verify").exits(1).says("in a login zsh, claude is " + client)
	w.cordon("install").ok()
	for _, flags := range []string{"-lic", "-lc"} {
		require.True(t, strings.HasSuffix(w.run(zsh, "-ic", "zsh "+flags+" 'whence -p claude'").ok().out, "cordon/shims/claude\n"))
	}
}

package tests

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"cordon/tests/lab"
)

// unattendedRecipe returns the first block under a heading of the page.
func unattendedRecipe(t *testing.T, heading string) string {
	page, err := os.ReadFile(lab.Source + "/docs/unattended.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	_, block, found := strings.Cut(strings.Split(section, "```")[1], "\n")
	require.True(t, found)
	return block
}

// unattended has the real client where its installer puts it, and no shim, approval or terminal.
func (w *world) unattended() (_ *world, confined func()) {
	w.write("~/secret.txt", "hunter2")
	withClient, mock := w.withRealClient(bash("echo done > result; cat ~/secret.txt"))
	w.sh("rm -rf ~/shim ~/.local/state/cordon ~/.config/cordon").ok()
	w.link("~/.local/bin/claude", lab.Tools+"/node_modules/.bin/claude")
	api := slices.DeleteFunc(slices.Clone(withClient.env), func(v string) bool { return !strings.HasPrefix(v, "ANTHROPIC_") })
	return w.with(api...).withoutRegistries(), func() {
		results, _ := mock.seen()
		require.Len(w.t, results, 1)
		require.Contains(w.t, results[0], "No such file")
		require.Equal(w.t, "done\n", w.read("result"))
	}
}

func TestRecipeForCI(t *testing.T) {
	t.Parallel()
	w, confined := newWorld(t).unattended()
	w.with("CI=true").run("setsid", "-w", "sh", "-ec", unattendedRecipe(t, "CI")).ok().says("all-steps-done")
	confined()
}

func TestRecipeForCron(t *testing.T) {
	t.Parallel()
	w, confined := newWorld(t).unattended()
	w.cordon("install", "--yes").ok()
	w.approved()
	path, entry, _ := strings.Cut(unattendedRecipe(t, "cron"), "\n")
	cron := w.in("~/")
	cron.env = append(slices.DeleteFunc(slices.Clone(w.env), func(v string) bool { return !strings.HasPrefix(v, "ANTHROPIC_") }),
		"HOME="+w.home, "LOGNAME=alice", "SHELL=/bin/sh", strings.ReplaceAll(path, "/home/alice", w.home))
	cron.run("setsid", "-w", "sh", "-c", strings.SplitN(entry, " ", 6)[5]).ok()
	require.Contains(t, w.read("~/nightly.log"), "all-steps-done")
	confined()
}

// inContainer is a prefix that runs a command much as Docker does: after setup,
// in namespaces of its own, and with Docker's default capabilities and more.
func inContainer(setup, more string) []string {
	const usual = "-all,+chown,+dac_override,+fowner,+fsetid,+kill,+setgid,+setuid,+setpcap,+net_bind_service,+net_raw,+sys_chroot,+mknod,+audit_write,+setfcap"
	return []string{"unshare", "-mpf", "--mount-proc", "sh", "-ec", "mount -t tmpfs run /run; " + setup + "\nexec setpriv --bounding-set " + usual + more + ` "$@"`, "sh"}
}

func TestRecipeForARootContainer(t *testing.T) {
	t.Parallel()
	const admin = ",+sys_admin"
	w := newWorldAs(t, asRoot)
	w.mountOn(w.home, "layers", "ramfs", 0, "") // which no kernel can idmap, as older ones cannot overlayfs
	volume := func(name string) { w.mountOn(name, w.mkdir(w.root+"/volumes/"+name), "", unix.MS_BIND, "") }
	volume("~/code/app")
	w.refusesToStart(inContainer("", admin), "which failed on ramfs").says("make it a volume", "/.local/state/")
	volume("~/.local/state")
	w.refusesToStart(inContainer("", ""), "needs CAP_SYS_ADMIN").says("--cap-add SYS_ADMIN")
	w.refusesToStart(inContainer("mount -o bind,ro /proc/sys /proc/sys; mount --bind /dev/null /proc/keys", admin), "cannot mount a private /proc").says("systempaths=unconfined")

	w, confined := w.unattended()
	w.run(append(inContainer("", admin), "sh", "-ec", unattendedRecipe(t, "CI"))...).ok().says("all-steps-done")
	confined()
}

func TestContainerNeedsNoCapabilityForAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	w := newWorldAs(t, asRoot)
	w.mountOverlay(w.home)
	w.mkdir(w.project)
	require.NoError(t, lab.Alice.Own(w.home))
	const asAlice = " --reuid alice --regid alice --clear-groups"
	w.refusesToStart(inContainer("mount --bind /dev/null /proc/keys", asAlice), "cannot mount a private /proc").says("systempaths=unconfined")
	w.run(append(inContainer("", asAlice), confined("touch", "made")...)...).ok()
	require.FileExists(t, w.path("made"))
}

func TestRefusalNamesTheCauseAndTheNarrowestFix(t *testing.T) {
	t.Parallel()
	// The kernel's settings are faked, and it then refuses as those machines do.
	says := func(setting, value string) []string {
		return []string{"unshare", "-Ucm", "--keep-caps", "sh", "-ec", `mount -t tmpfs fake /proc/sys/kernel; echo "$2" > /proc/sys/kernel/$1; shift 2; exec "$@"`, "sh", setting, value}
	}
	noNamespaces := func(errno unix.Errno) []string { return broken(unix.SYS_CLONE, errno, 0, unix.CLONE_NEWUSER) }
	for fix, prefix := range map[string][]string{
		"this is WSL1, which has no Linux kernel; in Windows run: wsl --set-version Debian 2": slices.Concat(says("osrelease", "4.4.0-19041-Microsoft"), noNamespaces(unix.EINVAL)),
		"sudo sysctl kernel.unprivileged_userns_clone=1":                                      slices.Concat(says("unprivileged_userns_clone", "0"), noNamespaces(unix.EPERM)),
		"sudo " + lab.Bin + "/cordon install --system":                                        slices.Concat(says("apparmor_restrict_unprivileged_userns", "1"), broken(unix.SYS_MOUNT, unix.EACCES, 0, 0)),
		"a seccomp filter around cordon":                                                      slices.Concat(says("osrelease", "6.6.87.2-microsoft-standard-WSL2"), noNamespaces(unix.EPERM)),
	} {
		newWorld(t).with("WSL_DISTRO_NAME=Debian").refusesToStart(prefix, fix)
	}
}

func TestGrantWithoutEffectNamesTheFilesystem(t *testing.T) {
	t.Parallel()
	needRoot(t)
	w := newWorld(t)
	drive := w.mountOn(w.root+"/drive", "drive", "ramfs", 0, "mode=755")
	w.own(drive)
	w.allow("write", drive)
	w.inside("touch", drive+"/file").ok()
	// The caller can write it by a power that the sandbox does not have.
	require.NoError(t, os.Chmod(drive, 0o555))
	w.refusesToStart([]string{"unshare", "-Uc", "--keep-caps", "setpriv", "--securebits", "+no_setuid_fixup"}, "the grant to write "+drive+" has no effect on ramfs")

	root := newWorldAs(t, asRoot)
	root.allow("write", drive)
	root.refusesToStart(nil, "idmapped mount of "+drive+", which failed on ramfs")
}

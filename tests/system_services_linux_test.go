package tests

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

const netdUnit = "/usr/local/lib/systemd/system/cordon-netd"

// standInSystemctl holds the unit's socket with systemd's own activator, and starts
// the unit's command with only the unit's capabilities.
const standInSystemctl = `echo "$*" >> /var/systemctl.log
setting() { sed -n "s/^$1=//p" ` + netdUnit + `.*; }
case $1 in
stop | disable)
	if [ -e /run/netd.pid ]; then
		kill $(cat /run/netd.pid) && flock /run/cordon/lock true
		rm -f /run/netd.pid /run/cordon/netd.sock
	fi ;;
restart)
	mkdir -p /run/cordon
	powers=$(setting CapabilityBoundingSet | sed 's/CAP_/,+/g; s/ //g' | tr A-Z a-z)
	systemd-socket-activate -l $(setting ListenStream) setpriv --no-new-privs --bounding-set=-all$powers $(setting ExecStart) >> /var/netd.log 2>&1 &
	echo $! > /run/netd.pid
	until [ -S /run/cordon/netd.sock ]; do sleep 0.01; done
	chmod $(setting SocketMode) /run/cordon/netd.sock ;;
esac`

// onMachineWithCgroups runs a test once, where the lab has a cgroup tree of its own.
func onMachineWithCgroups(t *testing.T, test func(*machine)) {
	t.Parallel()
	if onCgroup() {
		test(newWorld(t).withoutRegistries().machine())
	}
}

func (m *machine) withSystemd() *machine {
	needPrograms(m.t, "systemd-socket-activate")
	m.program("/usr/bin/systemctl", standInSystemctl)
	m.root.sh("mkdir -p /run/systemd/system").ok()
	m.t.Cleanup(func() { m.root.run("systemctl", "stop") })
	return m
}

// Not beside the other tests of this engine, which count the lab's cgroups.
func TestNetdIsSocketActivatedAndFollowsUpgrades(t *testing.T) {
	if !onCgroup() {
		return
	}
	m := newWorld(t).machine().withSystemd()
	older, olderVersion := m.olderBuild()
	m.install(older).ok().says("cordon-netd answers, as version " + olderVersion)
	m.root.sh("cat /var/systemctl.log").prints("daemon-reload\nenable cordon-netd.socket\nstop cordon-netd.service\nrestart cordon-netd.socket\n")

	// A user's own cgroup, as systemd delegates it.
	m.root.sh("mkdir " + lab.Cgroups + "/delegated; chown -R 1001 " + lab.Cgroups + "/delegated").ok()
	t.Cleanup(func() {
		eventually(t, func() bool { return os.Remove(lab.Cgroups+"/delegated") == nil }, func() string { return "an empty cgroup" })
	})
	user := *m.user
	user.prefix = append([]string{"/bin/sh", "-c", "echo $$ > " + lab.Cgroups + `/delegated/cgroup.procs && exec "$@"`, "sh"}, user.prefix...)
	server := m.user.start("socat", "TCP-LISTEN:7000,bind=127.0.0.1,fork,reuseaddr", "PIPE")
	running := &shell{process: user.start(systemCordon, "run", "--engine", "cgroup", "sh")}
	require.False(t, running.succeeds("probe tcp 127.0.0.1:7000"))

	m.installed().verify().ok().says("cordon-netd answers, as version "+m.version(systemCordon), "passes on the cgroup engine")
	require.False(t, running.succeeds("probe tcp 127.0.0.1:7000"))
	m.user.run(systemCordon, "allow", "tcp", "localhost:7000").ok()
	require.True(t, running.succeeds("probe tcp 127.0.0.1:7000"), server.err.String())
	running.finish().ok()
	eventually(t, func() bool { return len(lab.CgroupsBelow(lab.Cgroups+"/delegated")) == 1 }, func() string { return "the launch's cgroup to go" })
	m.root.sh("cat /var/netd.log").ok().omits("cut off", "cannot")

	m.root.run("systemctl", "stop").ok()
	m.user.sh(m.verify().exits(1).says("FAIL  netd", "is not running").advice("fix       ")).ok()
	m.verify().ok()

	m.root.cordon("uninstall", "--system").ok().omits("still running")
	m.root.sh("tail -3 /var/systemctl.log").prints("disable --now cordon-netd.socket\nstop cordon-netd.service\ndaemon-reload\n")
}

func TestNetdWithoutSystemd(t *testing.T) {
	onMachineWithCgroups(t, func(m *machine) {
		older, olderVersion := m.olderBuild()
		m.installed().verify().ok().says("there is no systemd to start it")
		stale := m.root.start(older + "/cordon-netd")
		eventually(t, func() bool { return strings.Contains(stale.err.String(), "serving") }, stale.err.String)
		m.install(lab.Bin).ok().says("that is running is not this version")
		m.verify().exits(1).says("cordon-netd is version "+olderVersion, "stop it, and run: sudo "+systemCordon+"-netd")
	})
}

func TestNetdThatCannotWorkSaysSoAtOnce(t *testing.T) {
	onMachine(t, func(m *machine) {
		m.root.sh("umount -R /sys/fs/cgroup || true; mount -t tmpfs tmpfs /sys/fs/cgroup").ok()
		m.files.script("~/.local/bin/claude", "true")
		m.withSystemd().install(lab.Bin).ok().says("cgroup v2 is not mounted", "launches will use the namespace engine")
		m.verify().exits(1).says("FAIL  netd", "cgroup v2 is not mounted", `engine = "namespace"`, "ok    sandbox")
		m.root.sh(`printf '[require]\nengine = "namespace"\n' >> /etc/cordon/policy.toml`).ok()
		m.verify().ok()

		m.root.run("systemctl", "stop").ok()
		m.program("/usr/bin/systemctl", "echo no bus >&2; exit 1")
		m.install(lab.Bin).exits(1).says("`systemctl daemon-reload` failed", "no bus").omits("installed for all users")
	})
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	needPrograms(t, "systemd-analyze")
	onMachine(t, func(m *machine) {
		m.install(lab.Bin).ok()
		require.Empty(t, m.root.run("systemd-analyze", "verify", "cordon-netd.socket", "cordon-netd.service").prints("").err)
		m.root.run("systemd-analyze", "security", "--offline=true", "--threshold=35", netdUnit+".service").ok()
	})
}

// restrictedByAppArmor only looks so. The stand-in has the real parser read a
// profile, and lists it as the kernel would.
func (m *machine) restrictedByAppArmor() {
	m.root.sh(`mkdir /run/proc /sys/kernel/security /sys/kernel/security/apparmor
		mount -t proc proc /run/proc # a launch gets a /proc only while one is there in full
		mount -t tmpfs -o mode=755 tmpfs /proc/sys/kernel
		echo 1 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns
		mkdir -p /etc/apparmor.d/abi; printf 'file {mask {create read write exec append mmap_exec link lock\n}\n}\n' > /etc/apparmor.d/abi/3.0`).ok()
	m.program("/usr/sbin/apparmor_parser", `set -e; list=/sys/kernel/security/apparmor/profiles
		case $1 in
		--replace) apparmor_parser.real --skip-kernel-load --skip-cache $2; echo "$(apparmor_parser.real --skip-kernel-load --skip-cache --names $2) (unconfined)" > $list ;;
		--remove) : > $list ;;
		esac`)
}

func TestInstallOffersTheAppArmorProfile(t *testing.T) {
	needPrograms(t, "apparmor_parser")
	onMachine(t, func(m *machine) {
		m.restrictedByAppArmor()
		// Only an installed copy of this build can make a sandbox, as it would be there.
		m.root.sh("mkdir /var/download; cp " + lab.Bin + "/cordon* /var/download; chmod a-x /var/download/cordon-guest").ok()
		m.files.script("~/.local/bin/claude", "true")
		m.user.run("/var/download/cordon", "install", "--yes").exits(125).says("nothing was changed")

		term := m.user.bashTerminal()
		term.enter("/var/download/cordon install; echo ended-$?")
		term.await("with its AppArmor profile")
		term.enter("y")
		term.await("loaded the AppArmor profile")
		term.await("Add a line")
		term.enter("y")
		term.await("ended-0")
		m.verify().ok()
		const profile = "cat /etc/apparmor.d/cordon-system /sys/kernel/security/apparmor/profiles"
		m.root.sh(profile).ok().says("profile cordon-system "+systemCordon+" flags", "cordon-system (unconfined)").omits("userns,")

		// Debian's parser is from before that rule, so it does not get to read this one.
		m.root.sh("touch /etc/apparmor.d/abi/4.0; : > /sys/kernel/security/apparmor/profiles; mv /usr/sbin/apparmor_parser /var").ok()
		m.program("/usr/sbin/apparmor_parser", "true")
		m.install(lab.Bin).exits(1).says("the kernel does not list the AppArmor profile")
		m.root.sh(profile).ok().says("abi <abi/4.0>,", "  userns,\n")

		m.root.sh("mv /var/apparmor_parser /usr/sbin; rm /etc/apparmor.d/abi/4.0").ok()
		m.install(lab.Bin).ok()
		m.root.cordon("uninstall", "--system").ok()
		m.root.sh("ls /etc/apparmor.d; cat /sys/kernel/security/apparmor/profiles").prints("abi\n")
	})
}

// packageOf wraps programs in the package's own scripts.
func (m *machine) packageOf(programs, version string) string {
	deb := "/var/" + version + ".deb"
	m.root.sh(`cd $(mktemp -dp /var); chmod 755 .; mkdir -p DEBIAN usr/lib/cordon
		cp ` + programs + `/cordon* usr/lib/cordon; install ` + lab.Source + `/packaging/* DEBIAN
		printf 'Package: cordon\nVersion: ` + version + `\nArchitecture: all\nMaintainer: none\nDescription: none\n' > DEBIAN/control
		dpkg-deb -Znone --build . ` + deb).ok()
	return deb
}

func (m *machine) installsUpgradesAndRemoves(deb string) {
	m.root.sh("mkdir -p /var/lib/dpkg/info /var/lib/dpkg/updates /var/log; touch /var/lib/dpkg/status").ok()
	m.files.script("~/.local/bin/claude", "true")
	before := m.state()
	older, olderVersion := m.olderBuild()
	m.user.sh("sudo dpkg -i " + m.packageOf(older, olderVersion)).ok()
	m.launch().ok()
	m.root.sh("echo '# mine' >> /etc/cordon/policy.toml").ok()
	m.root.run("env", "-u", "HOME", "dpkg", "-i", deb).ok().says("replaced version " + olderVersion)
	m.user.run(systemCordon, "verify").ok()
	m.launch().ok()
	m.user.sh("sudo dpkg --remove cordon; test ! -e /usr/local/cordon; test ! -e /usr/lib/cordon; grep mine /etc/cordon/policy.toml").ok()
	m.user.sh("sudo dpkg --purge cordon").ok()
	require.Equal(m.t, before, m.state())
}

func TestPackageUpgradesAndRemovesDespiteTheLocks(t *testing.T) {
	needPrograms(t, "dpkg", "dpkg-deb")
	onMachine(t, func(m *machine) { m.installsUpgradesAndRemoves(m.packageOf(lab.Bin, "1")) })
}

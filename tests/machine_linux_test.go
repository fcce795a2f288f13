package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

const (
	systemCordon  = "/usr/local/cordon/bin/cordon"
	systemRepair  = "sudo " + systemCordon + " install --system"
	managedDropIn = "/etc/claude-code/managed-settings.d/zzz-cordon.json"
)

// machine is a mount namespace inside the lab, in which all that a system install
// touches is in memory. Its locks end with it.
type machine struct {
	t          *testing.T
	files      *world // for writing the user's files
	user, root *world
	holder     *process
}

// The stand-ins hide the real programs, which must never act on the real machine.
const furnishMachine = `
	mount -t tmpfs -o mode=755 tmpfs /run
	mkdir /run/upper /run/work /run/etc /run/root
	mount -t overlay -o lowerdir=/usr,upperdir=/run/upper,workdir=/run/work overlay /usr
	cp -a /etc/. /run/etc
	mount --bind /run/etc /etc
	for dir in /usr/local /var /root /sys/kernel; do mount -t tmpfs -o mode=755 tmpfs $dir; done
	rm -f /usr/bin/claude /usr/bin/systemctl /usr/bin/sudo
	if [ -e /usr/sbin/apparmor_parser ]; then mv /usr/sbin/apparmor_parser /usr/sbin/apparmor_parser.real; fi
	find /etc/alternatives -name "*.gz" -delete
	mkdir -p /usr/local/bin /usr/local/sbin /etc/zsh /etc/profile.d /var/tmp
	sed -i "s|^\(alice:.*:\)/:|\1$1:|" /etc/passwd
	echo '[ -z "$BASH" ] || . /etc/bash.bashrc; for f in /etc/profile.d/*.sh; do [ ! -r $f ] || . $f; done' > /etc/profile
	printf '# for bash' > /etc/bash.bashrc
	echo '# for zsh' > /etc/zsh/zshrc
	install -m 4755 /usr/bin/setpriv /run/become
	cat > /usr/bin/sudo <<-'END'
		#!/bin/sh
		exec /run/become --reuid 0 --regid 0 --clear-groups env -i HOME=/run/root SUDO_UID=$(id -u) PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$@"
	END
	chmod 755 /usr/bin/sudo
	ip link set lo up
	echo ready
	exec cat`

// onMachine runs a test that does not depend on the engine, once.
func onMachine(t *testing.T, test func(*machine)) {
	t.Parallel()
	if !onCgroup() {
		test(newWorld(t).withoutRegistries().machine())
	}
}

func (w *world) machine() *machine {
	needRoot(w.t)
	needPrograms(w.t, "unshare", "nsenter", "setpriv", "chattr")
	outside := *w
	outside.user = lab.Root
	spaces := "-m"
	if onCgroup() {
		spaces = "-mn" // its cordon-netd must not share a firewall with the lab's
	}
	m := &machine{t: w.t, files: w, holder: outside.start("unshare", spaces, "sh", "-ec", furnishMachine, "sh", w.home)}
	m.holder.await("ready", 1)
	m.user, m.root = m.as(w, w.user), m.as(w.with("HOME=/run/root"), lab.Root)
	return m
}

func (m *machine) as(w *world, user lab.User) *world {
	inside := *w
	inside.user = lab.Root
	enter := fmt.Sprintf(`exec nsenter -t %d -m -n setpriv --reuid %d --regid %[2]d --clear-groups env -C "$PWD" "$@"`, m.holder.cmd.Process.Pid, user.ID)
	inside.prefix = []string{"/bin/sh", "-c", enter, "sh"}
	return &inside
}

func (m *machine) install(dir string) result {
	m.t.Helper()
	return m.root.run(dir+"/cordon", "install", "--system")
}

// installed gives the user a client too, so that verify can pass.
func (m *machine) installed() *machine {
	m.t.Helper()
	m.files.script("~/.local/bin/claude", "if [ -e /.cordon ]; then echo state-confined; else echo state-free; fi")
	m.install(lab.Bin).ok()
	return m
}

func (m *machine) verify() result { m.t.Helper(); return m.user.run(lab.Bin+"/cordon", "verify") }
func (m *machine) launch() result { m.t.Helper(); return m.user.run(systemCordon, "run", "true") }

// state is every file's place, owner, mode, content and lock.
func (m *machine) state() string {
	m.t.Helper()
	return m.root.sh(`cd /; find etc usr/local -printf '%p %y %m %U:%G %l\n' | sort
		find etc usr/local -type f | sort | xargs cksum
		find etc usr/local -type f -o -type d | sort | xargs lsattr -d | grep '^[^ ]*i' || true`).ok().out
}

func (m *machine) version(program string) string {
	return strings.Fields(m.root.run(program, "--version").ok().out)[1]
}

// olderBuild is the lab's programs with another version in their bytes.
func (m *machine) olderBuild() (dir, version string) {
	now := m.version(lab.Bin + "/cordon")
	version = "0.0.0" + strings.Repeat("0", len(now)-5)
	m.root.sh(fmt.Sprintf(`mkdir /var/older; cp %s/cordon* /var/older; LC_ALL=C sed -i 's/%s/%s/g' /var/older/*`, lab.Bin, strings.ReplaceAll(now, ".", `\.`), version)).ok()
	require.Equal(m.t, version, m.version("/var/older/cordon"))
	return "/var/older", version
}

func (m *machine) program(path, body string) {
	m.root.run("sh", "-ec", `printf '#!/bin/sh\n%s\n' "$2" > "$1"; chmod 755 "$1"`, "sh", path, body).ok()
}

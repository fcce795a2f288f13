package kernel

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/voice"
)

// procText is "" for a file that is missing, which is then not the cause.
func procText(path string) string {
	data, _ := os.ReadFile("/proc/" + path)
	return strings.TrimSpace(string(data))
}

// UserNamespaceFix names what keeps cordon from using a user namespace on this
// machine, and the narrowest change that lets it.
func UserNamespaceFix() string {
	filtered := os.Getpid() != 1 && strings.Contains(procText("self/status"), "\nSeccomp:\t2") // the guest has a filter of its own
	contained := exists("/.dockerenv") || exists("/run/.containerenv") || exists("/run/secrets/kubernetes.io")
	switch profile := procText("self/attr/current"); {
	case strings.HasSuffix(procText("sys/kernel/osrelease"), "-Microsoft"):
		return "this is WSL1, which has no Linux kernel; in Windows run: wsl --set-version " + distribution() + " 2"
	case procText("sys/user/max_user_namespaces") == "0":
		return "user namespaces are turned off; run: sudo sysctl user.max_user_namespaces=15000"
	case procText("sys/kernel/unprivileged_userns_clone") == "0" && os.Geteuid() != 0:
		return "user namespaces are for root only; run: sudo sysctl kernel.unprivileged_userns_clone=1"
	case strings.HasPrefix(profile, "docker-default") || strings.HasPrefix(profile, "cri-containerd") || strings.HasPrefix(profile, "containers-default"):
		return "the container's AppArmor profile forbids mounts; start it with: docker run " + containerFlags
	case filtered && (contained || !AppArmorRestricts()):
		return "a seccomp filter around cordon forbids it; in a container: docker run " + containerFlags + "; in a systemd unit, leave out RestrictNamespaces"
	case AppArmorRestricts():
		return "AppArmor restricts user namespaces; give cordon alone a profile with: sudo " + ownCommand() + " install --system"
	case !exists("/proc/self/ns/user"):
		return "this kernel was built without user namespaces (CONFIG_USER_NS); use your distribution's standard kernel"
	}
	return "allow user namespaces here, and do not start cordon in a chroot; in a container: docker run " + containerFlags
}

const containerFlags = "--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func distribution() string {
	if name := os.Getenv("WSL_DISTRO_NAME"); name != "" {
		return voice.Word(name)
	}
	return "DISTRIBUTION"
}

// ownCommand is a whole path, since sudo has another PATH.
func ownCommand() string {
	self, err := os.Executable()
	if err != nil {
		return "cordon"
	}
	return voice.Word(filepath.Join(filepath.Dir(self), "cordon"))
}

// NftablesFix is the advice when the kernel takes no ruleset.
const NftablesFix = "cordon needs nftables with NAT in the kernel; run: sudo modprobe -a nf_tables nft_chain_nat nft_nat nft_redir nft_ct nft_reject_inet"

// FilesystemOf names the kind of filesystem that holds a path, as mount(8) does.
func FilesystemOf(path string) string {
	var st unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_MNT_ID, &st) == nil {
		for line := range strings.Lines(procText("self/mountinfo")) {
			if _, rest, ok := strings.Cut(line, " - "); ok && strings.HasPrefix(line, strconv.FormatUint(st.Mnt_id, 10)+" ") {
				kind, _, _ := strings.Cut(rest, " ")
				return kind
			}
		}
	}
	return "an unknown filesystem"
}

package kernel

import (
	"os"
	"strings"
)

// UserNamespaceFix names the narrowest change that lets cordon use a user
// namespace on this machine.
func UserNamespaceFix() string {
	is := func(setting, value string) bool {
		data, _ := os.ReadFile("/proc/sys/" + setting) // a missing setting is not the cause
		return strings.TrimSpace(string(data)) == value
	}
	switch {
	case is("user/max_user_namespaces", "0"):
		return "user namespaces are turned off; run: sudo sysctl user.max_user_namespaces=15000"
	case is("kernel/unprivileged_userns_clone", "0"):
		return "user namespaces are for root only; run: sudo sysctl kernel.unprivileged_userns_clone=1"
	case is("kernel/apparmor_restrict_unprivileged_userns", "1"):
		return "AppArmor restricts user namespaces; give cordon alone a profile, as docs/troubleshooting.md shows"
	}
	return "allow user namespaces here; in a container: docker run --security-opt seccomp=unconfined --security-opt apparmor=unconfined"
}

// NftablesFix is the advice when the kernel takes no ruleset.
const NftablesFix = "cordon needs nftables with NAT in the kernel; run: sudo modprobe -a nf_tables nft_chain_nat nft_nat nft_redir nft_ct nft_reject_inet"

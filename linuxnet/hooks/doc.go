// Package hooks confines a cgroup's network with eBPF. The programs enforce the
// same grants as the nftables rules, belong to the cgroup rather than to the
// process that loaded them, and note which program was refused.
package hooks

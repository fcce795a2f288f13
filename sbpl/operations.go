package sbpl

import (
	"slices"
	"strings"
)

// Operation is the name of something that a process does. A final * is part of
// the name, and covers the operations below it. [Build] and [ParseAccess]
// refuse a name that macOS does not have.
type Operation string

// The operations that a profile for command-line programs needs.
const (
	Default           Operation = "default"
	FileRead          Operation = "file-read*"
	FileReadData      Operation = "file-read-data"
	FileReadMetadata  Operation = "file-read-metadata"
	FileWrite         Operation = "file-write*"
	FileWriteCreate   Operation = "file-write-create"
	FileWriteData     Operation = "file-write-data"
	FileWriteUnlink   Operation = "file-write-unlink"
	FileClone         Operation = "file-clone"
	FileIoctl         Operation = "file-ioctl"
	FileLink          Operation = "file-link"
	FileMapExecutable Operation = "file-map-executable"
	FileTestExistence Operation = "file-test-existence"
	MachLookup        Operation = "mach-lookup"
	NetworkBind       Operation = "network-bind"
	NetworkInbound    Operation = "network-inbound"
	NetworkOutbound   Operation = "network-outbound"
	ProcessExec       Operation = "process-exec"
	ProcessFork       Operation = "process-fork"
	ProcessInfo       Operation = "process-info*"
	PseudoTTY         Operation = "pseudo-tty"
	Signal            Operation = "signal"
	SysctlRead        Operation = "sysctl-read"
	SysctlWrite       Operation = "sysctl-write"
	SystemFcntl       Operation = "system-fcntl"
	SystemSocket      Operation = "system-socket"
)

// operations is every name that current macOS has. The tree follows from the
// names: see parent.
var operations = [...]Operation{
	"default",

	"file*", "file-chroot", "file-clone", "file-graft", "file-ioctl", "file-issue-extension", "file-link", "file-lock",
	"file-map-executable", "file-mknod", "file-mount", "file-mount-update", "file-revoke", "file-search",
	"file-test-existence", "file-ungraft", "file-unmount",
	"file-read*", "file-read-data", "file-read-metadata", "file-read-xattr",
	"file-write*", "file-write-acl", "file-write-create", "file-write-data", "file-write-finderinfo", "file-write-flags",
	"file-write-mode", "file-write-owner", "file-write-setugid", "file-write-times", "file-write-unlink", "file-write-xattr",

	"network*", "network-bind", "network-inbound", "network-outbound",
	"socket-ioctl", "socket-option*", "socket-option-get", "socket-option-set", "necp-client-open",

	"process*", "process-fork", "process-exec*", "process-exec-interpreter", "process-exec-update-label",
	"process-info*", "process-info-codesignature", "process-info-dirtycontrol", "process-info-ledger",
	"process-info-listpids", "process-info-pidfdinfo", "process-info-pidfileportinfo", "process-info-pidinfo",
	"process-info-rusage", "process-info-sandbox-container", "process-info-setcontrol",
	"process-iopolicy*", "process-iopolicy-get", "process-iopolicy-set",
	"process-codesigning", "process-legacy-codesigning*", "process-legacy-codesigning-blob-get",
	"process-legacy-codesigning-cdhash-get", "process-legacy-codesigning-entitlements-blob-get",
	"process-legacy-codesigning-identity-get", "process-legacy-codesigning-status*",
	"process-legacy-codesigning-status-get", "process-legacy-codesigning-status-set",
	"process-legacy-codesigning-teamid-get", "process-legacy-codesigning-text-offset-get",

	"mach*", "mach-bootstrap", "mach-cross-domain-lookup", "mach-derive-port", "mach-issue-extension", "mach-lookup",
	"mach-register", "mach-host*", "mach-host-exception-port-set", "mach-host-special-port-set",
	"mach-priv*", "mach-priv-host-port", "mach-priv-task-port",
	"mach-task*", "mach-task-exception-port-set", "mach-task-inspect", "mach-task-name", "mach-task-read",
	"mach-task-special-port*", "mach-task-special-port-get", "mach-task-special-port-set",

	"ipc*", "ipc-sysv*", "ipc-sysv-msg", "ipc-sysv-sem", "ipc-sysv-shm", "ipc-posix*",
	"ipc-posix-sem*", "ipc-posix-sem-create", "ipc-posix-sem-open", "ipc-posix-sem-post", "ipc-posix-sem-unlink",
	"ipc-posix-sem-wait", "ipc-posix-shm*", "ipc-posix-shm-read-data",
	"ipc-posix-shm-write*", "ipc-posix-shm-write-create", "ipc-posix-shm-write-data", "ipc-posix-shm-write-unlink",

	"sysctl*", "sysctl-read", "sysctl-write",
	"syscall*", "syscall-mach", "syscall-mig", "syscall-unix",
	"system*", "system-acct", "system-audit", "system-automount", "system-debug", "system-fcntl", "system-fsctl",
	"system-info", "system-kas-info", "system-kext*", "system-kext-load", "system-kext-query", "system-kext-unload",
	"system-mac*", "system-mac-label", "system-mac-syscall", "system-memorystatus-control", "system-necp-client-action",
	"system-nfssvc", "system-package-check", "system-privilege", "system-reboot", "system-sched", "system-set-time",
	"system-socket", "system-suspend-resume", "system-swap",

	"iokit*", "iokit-get-properties", "iokit-issue-extension", "iokit-set-properties",
	"iokit-open*", "iokit-open-service", "iokit-open-user-client",
	"device*", "device-camera", "device-microphone", "hid-control", "isp-command-send",
	"nvram*", "nvram-delete", "nvram-get", "nvram-set", "boot-arg-set",

	"fs-info", "fs-rename", "fs-quota*", "fs-quota-get", "fs-quota-off", "fs-quota-on", "fs-quota-stat", "fs-quota-sync",
	"fs-quota-set*", "fs-quota-set-limits", "fs-quota-set-usage",
	"fs-snapshot*", "fs-snapshot-create", "fs-snapshot-delete", "fs-snapshot-mount", "fs-snapshot-revert",

	"user-preference*", "user-preference-read", "user-preference-write", "managed-preference-read",
	"darwin-notification-post", "distributed-notification-post",
	"qtn-exec", "qtn-exec-no-quarantine", "qtn-user",
	"appleevent-send", "asr-parser-enter", "authorization-right-obtain", "coalition-info", "consume-extension",
	"dynamic-code-generation", "exception-entitlement", "generic-issue-extension", "job-creation", "lsopen",
	"opendirectory-user-modify", "pseudo-tty", "sandbox-check", "signal", storageClassMap,
}

const storageClassMap Operation = "storage-class-map"

// isMessage reports whether op belongs only inside apply-message-filter.
func (op Operation) isMessage() bool {
	switch op {
	case "default-message-filter", "mach-message-send", "xpc-message-send",
		"iokit-external-method", "iokit-async-external-method", "iokit-external-trap":
		return true
	}
	return false
}

// isInert reports whether op is an old name that loads and governs nothing.
func (op Operation) isInert() bool {
	return op == "mach-per-user-lookup" || op == "ipc-posix-shm-read-metadata"
}

// resolve follows an alias, and reports whether the name exists.
func (op Operation) resolve() (Operation, bool) {
	switch op {
	case "process-exec", "ipc-posix-sem", "ipc-posix-shm", "iokit-open":
		return op + "*", true
	case "ipc-posix-shm-read*":
		return "ipc-posix-shm-read-data", true
	case "file-fsctl":
		return "system-fsctl", true
	}
	if rest, ok := strings.CutPrefix(string(op), "process-codesigning"); ok && rest != "" {
		op = Operation("process-legacy-codesigning" + rest)
	}
	return op, op.isMessage() || op.isInert() || slices.Contains(operations[:], op)
}

// stem is the name without its wildcard.
func (op Operation) stem() string { return strings.TrimSuffix(string(op), "*") }

// parent returns the nearest wildcard above op, or Default.
func (op Operation) parent() Operation {
	for stem := op.stem(); ; {
		i := strings.LastIndexByte(stem, '-')
		if i < 0 {
			return Default
		}
		stem = stem[:i]
		if wildcard := Operation(stem + "*"); slices.Contains(operations[:], wildcard) {
			return wildcard
		}
	}
}

// within reports whether op's name is family, or continues it after a hyphen.
func (op Operation) within(family string) bool {
	rest, ok := strings.CutPrefix(op.stem(), family)
	return ok && (rest == "" || rest[0] == '-')
}

// reaches reports whether a rule on op can govern any operation in family.
func (op Operation) reaches(family string) bool {
	return op == Default || op.within(family) || strings.HasSuffix(string(op), "*") && Operation(family).within(op.stem())
}

// operation is an operation in a rule: the name as written, and the one whose
// place in the tree it takes.
type operation struct{ name, ranksAs Operation }

func operationValue(name string) value {
	if resolved, ok := Operation(name).resolve(); ok {
		return &operation{Operation(name), resolved}
	}
	return nil
}

// droppedAfterV1 reports whether a built-in name is unbound in versions 2 and 3.
func droppedAfterV1(name string) bool {
	switch name {
	case "debug", "trace", "iokit-open", "file-fsctl", "ipc-posix-sem", "ipc-posix-shm", "from", "to", "unix":
		return true
	}
	return Operation(name).isInert()
}

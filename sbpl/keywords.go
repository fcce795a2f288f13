package sbpl

import (
	"slices"
	"strconv"
	"strings"
)

// The names that filters choose from, by the filter that takes them.
var (
	processKeywords  = [...]string{"self", "same-sandbox", "children", "pgrp", "others"}
	vnodeKeywords    = [...]string{"REGULAR-FILE", "DIRECTORY", "SYMLINK", "CHARACTER-DEVICE", "BLOCK-DEVICE", "SOCKET", "FIFO", "TTY"}
	protocolKeywords = [...]string{"ip", "ip4", "ip6", "tcp", "tcp4", "tcp6", "udp", "udp4", "udp6", "unix-socket", "unix"}

	// For system-attribute, process-attribute and file-attribute.
	attributeKeywords = [...]string{
		"apple-internal", "sandbox-debug-mode", "develop-mode", "recovery-os", "virtual-device",
		"is-platform-binary", "is-apple-signed-executable", "is-installer", "is-plugin", "is-sandboxed", "is-translated",
		"datavault", "sip-protected", "local-filesystem", "removable-media",
	}
)

// constants are the C names whose numbers are known here, as Darwin defines them.
var constants = [...]struct {
	name  string
	value int64
}{
	{"AF_UNSPEC", 0}, {"AF_UNIX", 1}, {"AF_LOCAL", 1}, {"AF_INET", 2}, {"AF_ROUTE", 17}, {"AF_LINK", 18}, {"AF_NDRV", 27},
	{"AF_KEY", 29}, {"AF_INET6", 30}, {"AF_SYSTEM", 32}, {"AF_PPP", 34}, {"AF_MULTIPATH", 39}, {"AF_VSOCK", 40},
	{"SOCK_STREAM", 1}, {"SOCK_DGRAM", 2}, {"SOCK_RAW", 3}, {"SOCK_RDM", 4}, {"SOCK_SEQPACKET", 5},
	{"SYSPROTO_EVENT", 1}, {"SYSPROTO_CONTROL", 2},

	{"SIGHUP", 1}, {"SIGINT", 2}, {"SIGQUIT", 3}, {"SIGILL", 4}, {"SIGTRAP", 5}, {"SIGABRT", 6}, {"SIGIOT", 6}, {"SIGEMT", 7},
	{"SIGFPE", 8}, {"SIGKILL", 9}, {"SIGBUS", 10}, {"SIGSEGV", 11}, {"SIGSYS", 12}, {"SIGPIPE", 13}, {"SIGALRM", 14},
	{"SIGTERM", 15}, {"SIGURG", 16}, {"SIGSTOP", 17}, {"SIGTSTP", 18}, {"SIGCONT", 19}, {"SIGCHLD", 20}, {"SIGTTIN", 21},
	{"SIGTTOU", 22}, {"SIGIO", 23}, {"SIGXCPU", 24}, {"SIGXFSZ", 25}, {"SIGVTALRM", 26}, {"SIGPROF", 27}, {"SIGWINCH", 28},
	{"SIGINFO", 29}, {"SIGUSR1", 30}, {"SIGUSR2", 31},

	{"EPERM", 1}, {"ENOENT", 2}, {"ESRCH", 3}, {"EINTR", 4}, {"EIO", 5}, {"ENXIO", 6}, {"EBADF", 9}, {"ENOMEM", 12},
	{"EACCES", 13}, {"EFAULT", 14}, {"EBUSY", 16}, {"EEXIST", 17}, {"EXDEV", 18}, {"ENODEV", 19}, {"ENOTDIR", 20},
	{"EISDIR", 21}, {"EINVAL", 22}, {"ENOTTY", 25}, {"ENOSPC", 28}, {"EROFS", 30}, {"EAGAIN", 35}, {"ENOTSUP", 45},
	{"EAFNOSUPPORT", 47}, {"EADDRINUSE", 48}, {"ENETDOWN", 50}, {"ENETUNREACH", 51}, {"ETIMEDOUT", 60},
	{"ECONNREFUSED", 61}, {"EHOSTUNREACH", 65}, {"ENOSYS", 78}, {"ENOATTR", 93},

	{"F_DUPFD", 0}, {"F_GETFD", 1}, {"F_SETFD", 2}, {"F_GETFL", 3}, {"F_SETFL", 4}, {"F_GETOWN", 5}, {"F_SETOWN", 6},
	{"F_GETLK", 7}, {"F_SETLK", 8}, {"F_SETLKW", 9}, {"F_PREALLOCATE", 42}, {"F_RDADVISE", 44}, {"F_NOCACHE", 48},
	{"F_GETPATH", 50}, {"F_FULLFSYNC", 51}, {"F_DUPFD_CLOEXEC", 67}, {"F_MAKECOMPRESSED", 80}, {"F_TRANSFEREXTENTS", 110},
}

// openFamilies are prefixes of constants that are too many, and change too
// often, to list: system calls, Mach traps and routines, and the like.
var openFamilies = [...]string{
	"SYS_", "MSC_", "F_", "FSIOC_", "APFSIOC_", "HFSIOC_", "DKIOC", "SIOC", "CTLIOC", "PRIV_", "CSR_", "CS_OPS_",
	"SO_", "SOL_", "IPPROTO_", "NECP_", "MEMORYSTATUS_", "HOST_", "TASK_",
	"_mach_", "mach_", "host_", "task_", "thread_", "io_", "vm_", "semaphore_", "clock_",
}

// longestName is more than any built-in name needs.
const longestName = 80

// constantNumber returns the value of a number or constant as a filter spells it.
func constantNumber(s string) (int64, bool) {
	for _, c := range &constants {
		if c.name == s {
			return c.value, true
		}
	}
	n, err := strconv.ParseInt(s, 10, 64)
	return n, err == nil
}

// openFamily returns the prefix under which a constant is taken on trust, or "".
func openFamily(name string) string {
	if len(name) > longestName || strings.ContainsFunc(name, func(r rune) bool { return r > 'z' || r != '_' && !isDigit(byte(r)) && !isLetter(byte(r)) }) {
		return ""
	}
	for _, prefix := range &openFamilies {
		if len(name) > len(prefix) && strings.HasPrefix(name, prefix) {
			// mach_lookup is a misspelt operation, not a Mach routine.
			if operationValue(strings.ReplaceAll(name, "_", "-")) != nil {
				return ""
			}
			return prefix
		}
	}
	return ""
}

func isLetter(c byte) bool { return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' }

// isConstant reports whether name can stand where a number is expected.
func isConstant(name string) bool {
	_, known := constantNumber(name)
	return known || openFamily(name) != ""
}

func keywordValue(name string) value {
	for _, names := range [...][]string{processKeywords[:], vnodeKeywords[:], protocolKeywords[:], attributeKeywords[:]} {
		if slices.Contains(names, name) {
			return keyword(name)
		}
	}
	if isConstant(name) || findModifier(name) != nil {
		return keyword(name)
	}
	return nil
}

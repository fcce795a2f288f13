package sbpl

import "strings"

// attribute is a property of an access that a filter can test.
type attribute struct {
	name  string
	takes argumentKind
	// families are the operations that have the property, separated by
	// spaces. If empty, any may have it.
	families string
}

type argumentKind uint8

const (
	takesPath argumentKind = iota
	takesName
	takesNumber
	takesKeyword
	takesAddress
	takesEntitlement // a name, and perhaps a filter on its value
	takesAnything
	takesNothing
)

const fileFamilies = "file process-exec network job-creation fs qtn mach-priv"

var attributes = [...]attribute{
	{"path", takesPath, fileFamilies},
	{"mount-relative-path", takesName, fileFamilies},
	{"vnode-type", takesKeyword, fileFamilies},
	{"file-mode", takesNumber, fileFamilies},
	{"xattr", takesName, "file-read-xattr file-write-xattr"},
	{"ioctl-command", takesNumber, "file-ioctl socket-ioctl"},

	{"local", takesAddress, "network"},
	{"remote", takesAddress, "network"},
	{"control-name", takesName, "network"},
	{"socket-domain", takesNumber, "system-socket network socket"},
	{"socket-type", takesNumber, "system-socket network socket"},
	{"socket-protocol", takesNumber, "system-socket network socket"},
	{"socket-option-name", takesNumber, "socket-option"},
	{"socket-option-level", takesNumber, "socket-option"},

	{"global-name", takesName, "mach-lookup mach-register mach-issue-extension"},
	{"local-name", takesName, "mach-lookup mach-register mach-issue-extension"},
	{"xpc-service-name", takesName, "mach-lookup"},
	{"target", takesKeyword, "signal process mach-task mach-priv system-sched system-debug"},
	{"signal-number", takesNumber, "signal"},

	{"sysctl-name", takesName, "sysctl"},
	{"ipc-posix-name", takesName, "ipc-posix"},
	{"semaphore-owner", takesKeyword, "ipc-posix-sem"},
	{"preference-domain", takesName, "user-preference managed-preference"},
	{"iokit-property", takesName, "iokit-get-properties iokit-set-properties"},
	{"iokit-registry-entry-class", takesName, "iokit"},
	{"iokit-connection", takesName, "iokit"},
	{"nvram-variable", takesName, "nvram"},
	{"appleevent-destination", takesName, "appleevent-send"},
	{"right-name", takesName, "authorization-right-obtain"},
	{"notification-name", takesName, "darwin-notification-post distributed-notification-post"},
	{"info-type", takesName, "system-info"},
	{"kext-bundle-id", takesName, "system-kext"},
	{"mac-policy-name", takesName, "system-mac"},
	{"mac-syscall-number", takesNumber, "system-mac"},
	{"fcntl-command", takesNumber, "system-fcntl"},
	{"fsctl-command", takesNumber, "system-fsctl"},
	{"privilege-id", takesNumber, "system-privilege"},
	{"necp-client-action", takesNumber, "system-necp-client-action"},
	{"memorystatus-control-command", takesNumber, "system-memorystatus-control"},
	{"machtrap-number", takesNumber, "syscall-mach"},
	{"kernel-mig-routine", takesNumber, "syscall-mig"},
	{"syscall-number", takesNumber, "syscall"},

	// Properties of the process or the machine, and rare ones.
	{"extension", takesName, ""}, {"extension-class", takesName, ""},
	{"process-path", takesName, ""}, {"process-name", takesName, ""}, {"uid", takesNumber, ""},
	{"signing-identifier", takesName, ""}, {"target-signing-identifier", takesName, ""}, {"ancestor-signing-identifier", takesName, ""},
	{"require-entitlement", takesEntitlement, ""}, {"require-target-with-entitlement", takesEntitlement, ""},
	{"require-ancestor-with-entitlement", takesEntitlement, ""}, {"require-responsible-binary-with-entitlement", takesEntitlement, ""},
	{"entitlement-value", takesAnything, ""}, {"entitlement-value-regex", takesAnything, ""}, {"entitlement-value-prefix", takesAnything, ""},
	{"system-attribute", takesKeyword, ""}, {"process-attribute", takesKeyword, ""}, {"file-attribute", takesKeyword, ""},
	{"state-flag", takesName, ""}, {"profile-flag", takesName, ""}, {"boot-arg", takesName, ""}, {"csr", takesNumber, ""},
	{"device-major", takesNumber, ""}, {"device-minor", takesNumber, ""}, {"device-conforms-to", takesName, ""},
	{"filesystem-name", takesName, ""}, {"snapshot-name", takesName, ""}, {"storage-class", takesName, ""},
	{"host-special-port", takesNumber, ""}, {"task-special-port", takesNumber, ""}, {"codesigning-operation", takesNumber, ""},
	{"message-number", takesNumber, ""}, {"message-name", takesName, ""},
	{"iokit-method-number", takesNumber, ""}, {"iokit-trap-number", takesNumber, ""}, {"iokit-user-client-type", takesNumber, ""},
	{"iokit-usb-interface-class", takesNumber, ""}, {"iokit-usb-interface-subclass", takesNumber, ""},
	{"notification-payload", takesAnything, ""}, {"mount-root-path", takesName, ""}, {"persona-type", takesNumber, ""},
	{"reboot-flags", takesNumber, ""}, {"kas-info-selector", takesNumber, ""},
	{"debug-mode", takesNothing, ""}, {"process-is-plugin", takesNothing, ""}, {"process-is-installer", takesNothing, ""},
}

func findAttribute(name string) *attribute {
	if name == "iokit-user-client-class" {
		name = "iokit-registry-entry-class"
	}
	for i := range attributes {
		if attributes[i].name == name {
			return &attributes[i]
		}
	}
	return nil
}

// suits reports whether a rule on op can meet an access that has the attribute.
func (a *attribute) suits(op Operation) bool {
	for family := range strings.SplitSeq(a.families, " ") {
		if family == "" || op.reaches(family) {
			return true
		}
	}
	return false
}

func (a *attribute) keywords() []string {
	switch a.name {
	case "target", "semaphore-owner":
		return processKeywords[:]
	case "vnode-type":
		return vnodeKeywords[:]
	}
	return attributeKeywords[:]
}

// matchKind is how a filter compares its argument with the attribute.
type matchKind uint8

const (
	matchExact matchKind = iota
	matchPrefix
	matchRegex
	matchSubpath
	matchAncestors
)

// test is a filter's name and what it means.
type test struct {
	name  string
	attr  *attribute
	match matchKind
}

// findTest returns the filter with a name, or nil.
func findTest(name string) *test {
	meaning := name
	switch name {
	case "subpath":
		return &test{name, findAttribute("path"), matchSubpath}
	case "path-ancestors":
		return &test{name, findAttribute("path"), matchAncestors}
	case "literal", "prefix", "regex":
		meaning = "path-" + name
	case "mount-relative-literal", "mount-relative-prefix", "mount-relative-regex":
		meaning = strings.Replace(name, "relative", "relative-path", 1)
	case "from":
		meaning = "local"
	case "to":
		meaning = "remote"
	}
	if attr := findAttribute(meaning); attr != nil {
		return &test{name, attr, matchExact}
	}
	for match, suffix := range [...]string{matchExact: "-literal", matchPrefix: "-prefix", matchRegex: "-regex"} {
		if stem, ok := strings.CutSuffix(meaning, suffix); ok {
			if attr := findAttribute(stem); attr != nil && (attr.takes == takesPath || attr.takes == takesName) {
				return &test{name, attr, matchKind(match)}
			}
		}
	}
	return nil
}

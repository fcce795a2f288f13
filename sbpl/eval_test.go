package sbpl

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Rules are one to a line; line is that of the deciding rule, or 0 for none.
func TestPrecedence(t *testing.T) {
	for _, c := range []struct {
		name, rules string
		op          Operation
		target      string
		allowed     bool
		line        int
	}{
		{"leaf beats a later wildcard", `(allow file-read-data (subpath "/a"))|(deny file-read* (literal "/a/b"))`, FileReadData, "/a/b", true, 1},
		{"leaf beats an earlier wildcard", `(allow file-read* (subpath "/a"))|(deny file-read-data (subpath "/a"))`, FileReadData, "/a/b", false, 2},
		{"bare leaf beats a filtered wildcard", `(allow file-read-metadata)|(deny file-read* (subpath "/a"))`, FileReadMetadata, "/a", true, 1},
		{"a leaf that does not match gives way", `(allow file-read* (subpath "/a"))|(deny file-read-data (subpath "/b"))`, FileReadData, "/a", true, 1},
		{"nearer wildcard wins", `(deny file-write*)|(allow file*)`, FileWriteData, "/a", false, 1},
		{"filtered beats a later bare rule", `(allow file-write* (subpath "/a"))|(deny file-write*)`, FileWriteData, "/a", true, 1},
		{"bare rule takes the rest", `(allow file-write* (subpath "/a"))|(deny file-write*)|(allow default)`, FileWriteData, "/b", false, 2},
		{"last filtered wins, however shallow", `(deny file* (literal "/a/b"))|(allow file* (subpath "/"))`, FileReadData, "/a/b", true, 2},
		{"last bare rule wins", `(allow file*)|(deny file*)`, FileReadData, "/a", false, 2},
		{"default is weakest", `(deny file*)|(allow default)`, FileReadData, "/a", false, 1},
		{"default decides the rest", `(deny file*)|(allow default)`, ProcessFork, "", true, 2},
		{"no default is deny", ``, ProcessFork, "", false, 0},
		{"link is outside write", `(deny default)|(allow file-write* file-read*)`, FileLink, "/a", false, 1},
		{"an alias ranks as its target", `(deny process-exec)|(allow process-exec*)`, ProcessExec, "/bin/sh", true, 2},
		{"an alias covers its target's leaves", `(allow ipc-posix-sem)`, "ipc-posix-sem-open", "a", true, 1},
		{"sysctl-write governs reads", `(allow sysctl-write)`, SysctlRead, "hw.ncpu", true, 1},
		{"sysctl-read outranks it", `(deny sysctl-read)|(allow sysctl-write)`, SysctlRead, "hw.ncpu", false, 1},
		{"inbound allows bind", `(deny network*)|(allow network-inbound (local tcp "*:80"))`, NetworkBind, "tcp:localhost:80", true, 2},
		{"bind does not allow inbound", `(allow network-bind)`, NetworkInbound, "tcp:localhost:80", false, 0},
		{"bind outranks inbound", `(deny network-bind)|(allow network-inbound)`, NetworkBind, "tcp:localhost:80", false, 1},
		{"default leaves process-info open", `(deny default)`, "process-info-pidinfo", "others", true, 0},
		{"naming process-info closes it", `(deny process-info*)`, "process-info-pidinfo", "others", false, 1},
		{"default leaves fcntl open", `(deny default)`, SystemFcntl, "80", true, 0},
		{"a process may signal itself", `(deny signal)`, Signal, "self", true, 0},
		{"but not others", `(deny signal)`, Signal, "others", false, 1},
		{"IP sockets are not checked", `(deny system-socket)`, SystemSocket, "AF_INET6", true, 0},
		{"Unix sockets are", `(deny system-socket)`, SystemSocket, "AF_UNIX", false, 1},
		{"file rules do not stop a socket", `(allow network-outbound)|(deny file* (literal "/s"))`, NetworkOutbound, "/s", true, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			v := ask(t, mustLoad(t, "(version 1)"+strings.ReplaceAll(c.rules, "|", "\n")), c.op, c.target)
			assert.Equal(t, c.allowed, v.Allowed)
			assert.NotEmpty(t, v.Reason)
			if c.line == 0 {
				assert.Nil(t, v.Rule)
			} else if assert.NotNil(t, v.Rule) {
				assert.Equal(t, c.line, v.Rule.Pos().Line)
			}
		})
	}
}

func TestLaterVersionsFilterSystemCalls(t *testing.T) {
	assert.True(t, ask(t, mustLoad(t, "(version 1)(deny default)"), "syscall-unix", "59").Allowed)
	assert.False(t, ask(t, mustLoad(t, "(version 3)(deny default)"), "syscall-unix", "59").Allowed)
}

func TestFilters(t *testing.T) {
	for _, c := range []struct {
		op                    Operation
		filter, match, differ string
	}{
		{FileReadData, `(literal "/a")`, "/a /a/ /A //a/. /b/../a", "/a/b /ab /"},
		{FileReadData, `(subpath "/a")`, "/a /a/b/c", "/ab /"},
		{FileReadData, `(subpath "/a/")`, "/a /a/b", "/ab"},
		{FileReadData, `(subpath "/")`, "/ /a", ""},
		{FileReadData, `(prefix "/a")`, "/a /ab /a/b", "/b"},
		{FileReadData, `(path-ancestors "/a/b/c")`, "/ /a /a/b", "/a/b/c /a/b/c/d /ab"},
		{FileReadData, `(literal "/café")`, "/cafe\u0301 /CAFÉ", "/cafe"},
		{FileReadData, `(subpath "/tmp")`, "", "/tmp /tmp/a /private/tmp/a"},
		{FileReadData, `(subpath "/private/tmp")`, "/tmp /tmp/a /var/../tmp/a", "/tmpx /tmp/.."},
		{FileReadMetadata, `(literal "/tmp")`, "/tmp", "/tmp/ /private/tmp"},
		{FileReadData, `(subpath "/Users")`, "/System/Volumes/Data/Users/a", "/System/Volumes/Data"},
		{FileReadData, `(literal "/a//b" "/a/./b" "/a/b/")`, "", "/a/b /a//b"},
		{FileReadData, `(regex #"\.key$")`, "/a.key /A.KEY", "/akey /a.key/b"},
		{FileReadData, `(regex #"^/a/[^/]+/(b|c_)?x*$")`, "/a/1/b /a/é/c_xx", "/a/1/2/b /b/a/1/b"},
		{FileReadData, `(regex #"^/(?:a)" #"^/a{1}")`, "", "/a /a{1} /:a"},
		{FileReadData, `(require-all (subpath "/a") (require-not (subpath "/a/b")))`, "/a /a/c", "/a/b/c /b"},
		{FileWriteData, `(vnode-type CHARACTER-DEVICE)`, "/dev/null", "/a /dev/fd/"},
		{FileWriteData, `(vnode-type DIRECTORY)`, "/a/ /", "/a"},
		{FileReadData, `(extension "e")`, "", "/a"},
		{FileIoctl, `(ioctl-command 2147578994)`, "2147578994 0x80017472 TIOCSTI /dev/tty:TIOCSTI", "1 /dev/tty /dev/tty:1"},
		{FileIoctl, `(literal "/dev/tty")`, "/dev/tty /dev/tty:1", "1 /dev/tty:x"},

		{NetworkOutbound, `(remote tcp "*:22")`, "tcp:192.0.2.1:22 tcp:example.com:22 tcp:[2001:db8::1]:22", "udp:192.0.2.1:22 tcp:192.0.2.1:23 /s"},
		{NetworkOutbound, `(remote ip "localhost:*")`, "tcp:localhost:1 udp:[::1]:53 tcp:127.0.0.1:1 tcp:0.0.0.0:1", "tcp:127.0.0.2:1 tcp:[::ffff:127.0.0.1]:1 tcp:example.com:1"},
		{NetworkOutbound, `(remote ip6)`, "udp:[::1]:1", "udp:127.0.0.1:1"},
		{NetworkOutbound, `(remote tcp4)`, "tcp:192.0.2.1:1", "tcp:[::1]:1 udp:192.0.2.1:1"},
		{NetworkOutbound, `(local ip "localhost:*")`, "tcp:192.0.2.1:443", "/s"},
		{NetworkOutbound, `(local ip "*:443")`, "", "tcp:192.0.2.1:443"},
		{NetworkBind, `(local tcp "localhost:80")`, "tcp:localhost:80 tcp:[::]:80", "tcp:localhost:0"},
		{NetworkBind, `(remote ip)`, "", "tcp:localhost:80"},
		{NetworkOutbound, `(remote unix-socket (path-literal "/private/var/s"))`, "/var/s unix:/private/var/s", "/s tcp:localhost:1"},
		{NetworkOutbound, `(remote unix-socket)`, "/s", "tcp:localhost:1"},

		{MachLookup, `(global-name "a.b")`, "a.b", "A.b a.bc local:a.b xpc:a.b"},
		{MachLookup, `(xpc-service-name-prefix "") (local-name "l")`, "xpc:a local:l", "a l"},
		{MachLookup, `(global-name-regex #"^a\.")`, "a.b", "A.b ab"},
		{SysctlRead, `(sysctl-name-prefix "hw.")`, "hw.ncpu", "kern.hw."},
		{"ipc-posix-shm-read*", `(ipc-posix-name "a")`, "a", "b"},
		{"user-preference-read", `(preference-domain "a")`, "a", "b"},
		{"iokit-open", `(iokit-user-client-class "A")`, "A", "B"},
		{"iokit-get-properties", `(iokit-property "a")`, "a", "b"},
		{"process-info-pidinfo", `(target same-sandbox)`, "self same-sandbox children", "others pgrp"},
		{Signal, `(target pgrp)`, "pgrp", "others same-sandbox"},
		{Signal, `(target others)`, "", "others"},
		{SystemFcntl, `(fcntl-command 80 F_GETPATH)`, "80 F_MAKECOMPRESSED 50", "81"},
		{SystemSocket, `(require-all (socket-domain AF_SYSTEM) (socket-protocol 2))`, "AF_SYSTEM:2 32:SYSPROTO_CONTROL", "AF_SYSTEM AF_SYSTEM:1 AF_UNIX:2"},
		{"syscall-unix", `(syscall-number SYS_read)`, "SYS_read", "SYS_write"},
	} {
		t.Run(c.filter, func(t *testing.T) {
			p := mustLoad(t, header+"(allow "+string(c.op)+" "+c.filter+")(deny "+string(c.op)+")")
			for target := range strings.FieldsSeq(c.match) {
				assert.True(t, ask(t, p, c.op, target).Allowed, target)
			}
			for target := range strings.FieldsSeq(c.differ) {
				assert.False(t, ask(t, p, c.op, target).Allowed, target)
			}
		})
	}
}

func TestVerdictExplainsItself(t *testing.T) {
	p := mustLoad(t, header+`(deny default)
(allow file-read* (subpath "/usr") (subpath "/private/etc") (extension "e"))
(deny file-read-data (literal "/usr/secret"))`)
	assert.Equal(t, `allow
test.sb:3:1: (allow file-read* (subpath "/private/etc"))
note: macOS resolves the target to "/private/etc/hosts"`, ask(t, p, FileReadData, "/etc/hosts").String())
	assert.Equal(t, `deny
test.sb:2:1: (deny default)
note: the target does not give extension, so filters on it do not match`, ask(t, p, FileReadData, "/a").String())
	assert.Equal(t, []string{"more specific rules deny file-read-data"}, ask(t, p, FileRead, "/usr/secret").Notes)
	assert.Empty(t, ask(t, p, FileRead, "/usr/lib").Notes)
}

func TestParseAccessRefuses(t *testing.T) {
	for _, c := range []struct {
		op              Operation
		bad, good, says string
	}{
		{FileReadData, "a/b", "/a/b", "absolute path"},
		{FileReadData, "/" + strings.Repeat("a", maxPathBytes), "/" + strings.Repeat("a", maxPathBytes-1), "longer"},
		{NetworkOutbound, "example.com:443", "tcp:example.com:443", "tcp:HOST:PORT"},
		{NetworkOutbound, "tcp:localhost", "tcp:localhost:1", "tcp:HOST:PORT"},
		{NetworkOutbound, "tcp:localhost:65536", "tcp:localhost:65535", "port"},
		{NetworkOutbound, "udp:::1:53", "udp:[::1]:53", "brackets"},
		{NetworkOutbound, "tcp:192.0.2.300:1", "tcp:192.0.2.30:1", "not an address"},
		{NetworkOutbound, "tcp:192.0.2.0/24:1", "tcp:*:1", "not an address"},
		{Signal, "123", "children", "same-sandbox"},
		{SystemFcntl, "many", "0x50", "number"},
		{MachLookup, "", "a", "name"},
	} {
		_, err := ParseAccess(c.op, c.bad)
		assert.ErrorContains(t, err, c.says)
		_, err = ParseAccess(c.op, c.good)
		assert.NoError(t, err)
	}
	for op, says := range map[Operation]string{"file-read-dat": "did you mean file-read-data?", "x": "unknown operation", "mach-message-send": "own rules"} {
		_, err := ParseAccess(op, "/a")
		assert.ErrorContains(t, err, says)
	}
}

// A name that two tables hold would hide one of its meanings.
func TestEveryTableEntryIsReachable(t *testing.T) {
	for _, op := range &operations {
		require.IsType(t, &operation{}, builtinNamed(string(op)), op)
		assert.True(t, op.parent() == Default || op.within(op.parent().stem()) && op.parent() != op, op)
	}
	for i := range attributes {
		assert.Same(t, &attributes[i], findTest(attributes[i].name).attr)
		for family := range strings.FieldsSeq(attributes[i].families) {
			assert.Contains(t, " "+strings.Join(operationNames(), " "), " "+family)
		}
	}
	for _, name := range modifierNames() {
		assert.Equal(t, keyword(name), builtinNamed(name))
	}
}

package sbpl

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBuildPrints(t *testing.T) {
	p, err := Build("Two lines\n\nand a gap",
		Deny(Default).Always().With(Message("tag")),
		Allow(FileRead, FileTestExistence).Where(Subpath("/usr", `/a "b" \ & é`), Literal("/")).Comment("Reading."),
		Allow(FileWrite).Where(AllOf(Prefix("/a"), Not(Regex(QuoteRegex("/.git")+"$")))),
		Allow(NetworkOutbound).Where(Remote(TCP, Localhost, 8080), Remote(UDP, AnyHost, 53)).Comment("Network."),
		Allow(NetworkBind).Where(Local(IP, Localhost, AnyPort)),
		Allow(SystemSocket).Where(SocketDomain.Is(AFUnix)),
		Allow(Signal, ProcessInfo).Where(Target(Self, SameSandbox)),
		Allow(MachLookup).Where(GlobalName.Is("a.b")),
		Deny(MachLookup).Where(XPCServiceName.HasPrefix("")).With(NoLog()),
		Allow(SysctlRead, "ipc-posix-sem").Where(SysctlName.HasPrefix("hw."), IPCPosixName.Is("s")),
		Allow(PseudoTTY).Where(Extension.Is("e")),
		Deny(FileIoctl, SystemFcntl).Where(IoctlCommand.Is(2147578994), FcntlCommand.Is(80)),
	)
	require.NoError(t, err)
	assert.Empty(t, p.Warnings)
	assert.Equal(t, `; Two lines
;
; and a gap
(version 1)
(deny default (with message "tag"))

; Reading.
(allow file-read* file-test-existence
  (subpath "/usr")
  (subpath "/a \"b\" \\ & é")
  (literal "/"))
(allow file-write*
  (require-all
    (prefix "/a")
    (require-not (regex #"/\.git$"))))

; Network.
(allow network-outbound
  (remote tcp "localhost:8080")
  (remote udp "*:53"))
(allow network-bind (local ip "localhost:*"))
(allow system-socket (socket-domain 1))
(allow signal process-info*
  (target self)
  (target same-sandbox))
(allow mach-lookup (global-name "a.b"))
(deny mach-lookup (with no-log) (xpc-service-name-prefix ""))
(allow sysctl-read ipc-posix-sem
  (sysctl-name-prefix "hw.")
  (ipc-posix-name "s"))
(allow pseudo-tty (extension "e"))
(deny file-ioctl system-fcntl
  (ioctl-command 2147578994)
  (fcntl-command 80))
`, p.Text)
}

func TestEmptyListsNeverWidenARule(t *testing.T) {
	allow := Allow(FileRead)
	for _, r := range []Rule{
		allow.Where(),
		allow.Where(Filter{}),
		allow.Where(Subpath(), Literal(), AnyOf()).Comment("gone with its rule"),
		allow.Where(AllOf(Subpath(), Prefix("/"))),
		allow.Where(Not(Not(Subpath()))),
		Allow(NetworkOutbound).Where(Remote(TCP, AnyHost)),
	} {
		p, err := Build("", r)
		require.NoError(t, err)
		assert.Equal(t, header, p.Text)
	}
	for _, f := range []Filter{AllOf(), Not(Subpath()), AnyOf(Literal("/a"), Not(Literal())), AllOf(Not(Subpath()), AllOf())} {
		_, err := Build("", allow.Where(f))
		assert.ErrorContains(t, err, "would match everything")
	}
	p, err := Build("", allow.Where(AllOf(Subpath("/a"), Not(Subpath()))))
	require.NoError(t, err)
	assert.Equal(t, header+"(allow file-read* (subpath \"/a\"))\n", p.Text)
}

func TestBuildRefuses(t *testing.T) {
	read, connect := Allow(FileRead), Allow(NetworkOutbound)
	for _, c := range []struct {
		bad, good Rule
		says      string
	}{
		{read.Where(Literal("/a\nb")), read.Where(Literal("/a b")), "control character"},
		{read.Where(Regex("\\.\n")), read.Where(Regex(`\."`)), "control character"},
		{read.Always().With(Message("\x1b")), read.Always().With(Message("")), "control character"},
		{read.Where(Subpath("")), read.Where(Subpath("/")), "empty subpath"},
		{read.Where(Regex("a^")), read.Where(Regex(QuoteRegex("a^"))), "unexpected ^"},
		{Allow("default) (allow default").Always(), Allow(Default).Always(), "not an SBPL name"},
		{Allow("file-read").Always(), read.Always(), "unbound variable: file-read"},
		{Allow().Always(), read.Always(), "at least one operation"},
		{read.Where(Name("a b").Is("c")), read.Where(Name("xattr").Is("c")), "not an SBPL name"},
		{connect.Where(Remote(TCP, AnyHost, 0)), connect.Where(Remote(TCP, AnyHost, AnyPort)), "invalid port"},
		{connect.Where(Remote(TCP, "192.0.2.3", 22)), connect.Where(Remote(TCP, AnyHost, 22)), "host must be"},
	} {
		_, err := Build("", c.bad)
		assert.ErrorContains(t, err, c.says)
		_, err = Build("", c.good)
		assert.NoError(t, err)
	}
}

func TestQuoteRefuses(t *testing.T) {
	for _, c := range []struct{ bad, good, says string }{
		{"\t", " ", "control"},
		{"\u0085", "\u00a0", "control"},
		{"\xff", "ÿ", "UTF-8"},
		{"${A}", "$A{}", "variable"},
		{strings.Repeat("a", 901), strings.Repeat("a", 900), "longer"},
		{strings.Repeat(`"`, 451), strings.Repeat(`"`, 450), "longer"},
	} {
		_, err := Quote(c.bad)
		assert.ErrorContains(t, err, c.says)
		_, err = Quote(c.good)
		assert.NoError(t, err)
	}
}

func TestCommentsCannotEscape(t *testing.T) {
	for _, breaker := range []string{"\n", "\r", "\r\n", "\v", "\f", "\x00", "\u0085", "\u2028", "\\\n", "\xff"} {
		text := "a" + breaker + "(allow default)"
		p, err := Build(text, Deny(Default).Always().Comment(text))
		require.NoError(t, err)
		assert.Len(t, p.rules, 1)
		assert.Regexp(t, `^(;[ -~]*\n)+\(version 1\)\n\n(;[ -~]*\n)+\(deny default\)\n$`, p.Text)
	}
}

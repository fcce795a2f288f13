package sbpl

import (
	"slices"
	"strconv"
)

// Build prints rules, in order, as a version 1 profile under a heading comment,
// and loads the result. So [Profile.Text] is known to load, and Eval answers
// for that text. A rule whose filters are all empty is left out.
func Build(heading string, rules ...Rule) (*Profile, error) {
	text, err := format(1, heading, rules)
	if err != nil {
		return nil, err
	}
	return Load("profile", text, Options{})
}

// Pending is a rule that has yet to say what it matches. There is no default:
// in SBPL a rule without filters matches everything, which an empty list must
// never come to mean.
type Pending struct{ rule Rule }

// Allow starts a rule that allows the operations.
func Allow(ops ...Operation) Pending { return newPending(true, ops) }

// Deny starts a rule that denies the operations.
func Deny(ops ...Operation) Pending { return newPending(false, ops) }

func newPending(allow bool, ops []Operation) Pending {
	r := Rule{allow: allow, ops: make([]operation, len(ops))}
	for i, op := range ops {
		r.ops[i].name = op
	}
	return Pending{r}
}

// Always makes the rule match everything.
func (p Pending) Always() Rule { return p.rule }

// Where makes the rule match when any of the filters does: with none, never.
func (p Pending) Where(filters ...Filter) Rule {
	p.rule.filter = new(AnyOf(filters...))
	return p.rule
}

// Comment returns the rule with text to print above it. Any text is safe.
func (r Rule) Comment(text string) Rule {
	r.comment = text
	return r
}

// With returns the rule with modifiers added.
func (r Rule) With(modifiers ...Modifier) Rule {
	r.modifiers = slices.Concat(r.modifiers, modifiers)
	return r
}

// Message tags the rule's lines in the system log.
func Message(tag string) Modifier { return Modifier{kind: findModifier("message"), arg: tag} }

// NoLog keeps a denial out of the system log.
func NoLog() Modifier { return Modifier{kind: findModifier("no-log")} }

// Literal matches exactly these paths.
func Literal(paths ...string) Filter { return anyString("literal", paths) }

// Subpath matches these paths and everything below them.
func Subpath(paths ...string) Filter { return anyString("subpath", paths) }

// Prefix matches paths that start with one of these strings.
func Prefix(prefixes ...string) Filter { return anyString("prefix", prefixes) }

// Regex matches paths in which a pattern, in macOS's dialect, is found.
func Regex(patterns ...string) Filter { return anyString("regex", patterns) }

// Name is a kind of name that a filter can test.
type Name string

const (
	GlobalName     Name = "global-name" // a Mach service
	XPCServiceName Name = "xpc-service-name"
	SysctlName     Name = "sysctl-name"
	IPCPosixName   Name = "ipc-posix-name"
	Extension      Name = "extension" // a sandbox extension that the process holds
)

// Is matches exactly these names.
func (n Name) Is(names ...string) Filter { return anyString(string(n), names) }

// HasPrefix matches names that start with one of these strings.
func (n Name) HasPrefix(prefixes ...string) Filter { return anyString(string(n)+"-prefix", prefixes) }

// Code is a kind of number that a filter can test. Numbers, unlike the names
// of constants, load on every macOS release.
type Code string

const (
	IoctlCommand Code = "ioctl-command"
	FcntlCommand Code = "fcntl-command"
	SocketDomain Code = "socket-domain"
)

// AFUnix is the [SocketDomain] of Unix sockets.
const AFUnix = 1

// Is matches these numbers.
func (c Code) Is(numbers ...uint32) Filter {
	return anyOf(string(c), numbers, func(t *test, n uint32) Filter {
		return newTest(t, strconv.FormatUint(uint64(n), 10), false)
	})
}

// Process is whom a signal or a query is aimed at.
type Process string

const (
	Self        Process = "self"
	SameSandbox Process = "same-sandbox"
)

// Target matches operations aimed at these processes.
func Target(processes ...Process) Filter {
	return anyOf("target", processes, func(t *test, p Process) Filter { return newTest(t, string(p), false) })
}

// Protocol is what [Remote] and [Local] match.
type Protocol string

const (
	TCP Protocol = "tcp"
	UDP Protocol = "udp"
	IP  Protocol = "ip" // TCP, UDP and the rest
)

// Host is one of the two that SBPL can name.
type Host string

const (
	AnyHost   Host = "*"
	Localhost Host = "localhost" // every address that the Mac holds
)

// AnyPort stands for all ports. It is not zero, so that a port left unset is
// an error instead of a wider rule.
const AnyPort = -1

// Remote matches the peer of outbound traffic on these ports.
func Remote(protocol Protocol, host Host, ports ...int) Filter {
	return anyPort("remote", protocol, host, ports)
}

// Local matches the address that a socket binds or listens on, on these ports.
func Local(protocol Protocol, host Host, ports ...int) Filter {
	return anyPort("local", protocol, host, ports)
}

func anyPort(name string, protocol Protocol, host Host, ports []int) Filter {
	return anyOf(name, ports, func(t *test, port int) Filter {
		if port == AnyPort {
			return newAddress(t, string(protocol), string(host)+":*")
		}
		return newAddress(t, string(protocol), string(host)+":"+strconv.Itoa(port))
	})
}

func anyString(name string, args []string) Filter {
	return anyOf(name, args, func(t *test, s string) Filter { return newTest(t, s, true) })
}

func anyOf[T any](name string, args []T, filterOf func(*test, T) Filter) Filter {
	// Only the name is printed. Loading the text checks it, and gives it meaning.
	t := &test{name: name}
	filters := make([]Filter, len(args))
	for i, a := range args {
		filters[i] = filterOf(t, a)
	}
	return AnyOf(filters...)
}

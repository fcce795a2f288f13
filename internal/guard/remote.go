package guard

import (
	"cmp"
	"net"
	"strconv"
	"strings"

	"cordon/internal/guard/secret"
	"cordon/internal/guard/shell"
	"cordon/internal/policy"
)

// destination is where a program would connect, as the command spells it.
type destination struct {
	by         string // the program
	host, port string
	ssh, udp   bool
}

// unknownRemote repeats nothing of the destination, which could be anything.
func unknownRemote(program, why string) error {
	return &refusal{
		rule: UnknownRemote,
		what: "where " + program + " would connect cannot be worked out: " + why,
		next: "Write the host and port out in the command, so that they can be checked against the approved servers.",
	}
}

// reach asks the policy about a destination.
func (c *check) reach(d destination) error {
	c.servers++
	name := strings.Trim(d.host, "[]")
	if name == "0.0.0.0" || name == "::" {
		name = policy.Localhost // as a destination, it is this machine
	}
	server, err := policy.ParseHost(name)
	if !shell.Known(name) {
		return unknownRemote(d.by, "the host is only known once the command runs")
	} else if err != nil || secret.Redact(name) != name {
		return unknownRemote(d.by, "the host is not a plain name or address")
	}
	loopback := server.Name == policy.Localhost || server.Range.Addr().IsLoopback()
	port, err := strconv.ParseUint(cmp.Or(portOf(d.port), d.port), 10, 16)
	// The standard ssh port is the host's own, and a way out.
	own := loopback && (c.onServer || c.OwnLoopback && (!d.ssh || port != 22))
	if err != nil || port == 0 {
		if own {
			return nil
		}
		return unknownRemote(d.by, "the port is not one known number")
	}
	e := policy.Endpoint{UDP: d.udp, Host: server, Port: uint16(port)}
	verdict, grant := c.policy.Connect(e), e.Grant()
	if d.ssh {
		grant = policy.Value{Kind: policy.SSH, Host: server, Port: e.Port}
	}
	// A net grant carries web traffic only.
	if verdict.Allowed && (!d.ssh || verdict.Rule.Kind != policy.Net) || own && verdict.Grantable() {
		return nil
	}
	return c.denied(Remote, d.by+" would connect to "+e.String()+", which is not approved for this project", verdict, grant)
}

// portOf returns the port of a URL scheme or a service name, or "".
func portOf(service string) string {
	switch service {
	case "ftp":
		return "21"
	case "ssh", "sftp", "scp", "git+ssh", "ssh+git", "svn+ssh":
		return "22"
	case "telnet":
		return "23"
	case "smtp":
		return "25"
	case "gopher":
		return "70"
	case "http", "ws":
		return "80"
	case "imap":
		return "143"
	case "ldap":
		return "389"
	case "https", "wss":
		return "443"
	case "smb":
		return "445"
	case "smtps":
		return "465"
	case "ldaps":
		return "636"
	case "rsync":
		return "873"
	case "ftps":
		return "990"
	case "imaps":
		return "993"
	case "socks", "socks4", "socks5", "socks5h":
		return "1080"
	case "dict":
		return "2628"
	case "mysql":
		return "3306"
	case "svn":
		return "3690"
	case "postgres", "postgresql":
		return "5432"
	case "redis", "rediss":
		return "6379"
	case "git":
		return "9418"
	case "mongodb", "mongodb+srv":
		return "27017"
	}
	return ""
}

// address is [scheme://][user@]host[:port], read leniently since parts may be Unknown.
type address struct{ scheme, user, host, port string }

func parseAddress(text string) (a address) {
	if scheme, rest, ok := strings.Cut(text, "://"); ok {
		a.scheme, text = strings.ToLower(scheme), rest
		if end := strings.IndexAny(text, "/?#"); end >= 0 {
			text = text[:end]
		}
	}
	if at := strings.LastIndexByte(text, '@'); at >= 0 {
		a.user, text = text[:at], text[at+1:]
	}
	var err error
	if a.host, a.port, err = net.SplitHostPort(text); err != nil {
		a.host = strings.Trim(text, "[]")
	}
	return a
}

func (a address) isSSH() bool { return portOf(a.scheme) == "22" }

// remotePath splits [user@]host:path as scp, rsync and git do: a colon before any slash.
func remotePath(text string) (a address, ok bool) {
	colon := strings.IndexByte(text, ':')
	if open, end := strings.IndexByte(text, '['), strings.Index(text, "]:"); open >= 0 && open < colon && end > open {
		colon = end + 1
	}
	if colon <= 0 || strings.Contains(text[:colon], "/") {
		return a, false
	}
	if strings.HasPrefix(text[colon:], "://") {
		return parseAddress(text), true
	}
	return parseAddress(strings.NewReplacer("[", "", "]", "").Replace(text[:colon])), true
}

// reachURL judges a URL of any scheme. One that does not name its port has the scheme's.
func (c *check) reachURL(call shell.Call, a address) error {
	if a.isSSH() {
		return c.login(call, a, nil, nil)
	}
	return c.reach(destination{by: call.Name, host: a.host, port: cmp.Or(a.port, a.scheme)})
}

// through follows a command that a program connects through, which must lead somewhere known.
func (c *check) through(call shell.Call, command string, args ...string) error {
	servers := c.servers
	if err := call.Script(command + " " + shell.Quote(args...)); err != nil || c.servers > servers {
		return err
	}
	return unknownRemote(call.Name, "it connects through a command that the guard does not know")
}

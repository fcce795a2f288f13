package policy

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"cordon/internal/voice"
)

// Kind is a kind of access.
type Kind string

const (
	Net    Kind = "net"
	TCP    Kind = "tcp"
	UDP    Kind = "udp"
	SSH    Kind = "ssh"
	Read   Kind = "read"
	Write  Kind = "write"
	Env    Kind = "env"
	Socket Kind = "socket"
	Preset Kind = "preset"
	Key    Kind = "key"
	Token  Kind = "token"
	Folder Kind = "folder"
)

// Kinds lists every kind, in the order in which they are shown.
func Kinds() []Kind {
	return []Kind{Net, TCP, UDP, SSH, Read, Write, Env, Socket, Preset, Key, Token, Folder}
}

// ParseKind names the nearest kind when s is none.
func ParseKind(s string) (Kind, error) {
	if !slices.Contains(Kinds(), Kind(s)) {
		return "", fmt.Errorf("unknown kind %.40q; did you mean %q?", s, voice.Nearest(s, Kinds()))
	}
	return Kind(s), nil
}

// Network reports whether values of this kind are hosts.
func (k Kind) Network() bool { return k == Net || k == TCP || k == UDP || k == SSH }

// File reports whether values of this kind are paths.
func (k Kind) File() bool { return k == Read || k == Write || k == Socket }

// Live reports whether grants of this kind change in running launches.
func (k Kind) Live() bool { return k.Network() || k == Key || k == Token || k == Folder || k == Role }

// Value is what a rule is about, in normal form: equal values compare equal.
type Value struct {
	Kind Kind
	Host Host
	Port uint16 // 0: the web ports in a net grant, every port in a deny
	User string // ssh only
	Path string // absolute and clean
	Name string // a preset, key, token or folder, or a variable, where a final * matches any ending
}

// Base gives "~" and relative paths their meaning.
type Base struct{ Home, Dir string }

// Abs returns the absolute, clean form of path.
func (b Base) Abs(path string) string {
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		return filepath.Join(b.Home, path[1:])
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(b.Dir, path)
}

// ParseGrant reads the value of an allow rule.
func ParseGrant(kind Kind, s string, base Base) (Value, error) {
	v, err := ParseValue(kind, s, base)
	switch {
	case err != nil:
		return Value{}, err
	case (kind == TCP || kind == UDP) && v.Port == 0:
		return Value{}, fmt.Errorf("%s %s needs a port, as in %s", kind, v, Value{Kind: kind, Host: v.Host, Port: 5432})
	case kind != Net && v.Host.Name == "*":
		return Value{}, fmt.Errorf("* is only for net; give %s a name, an address or a range", kind)
	case kind == UDP && v.Host.Wildcard():
		return Value{}, errors.New("udp takes no wildcard; give it a name, an address or a range")
	case v.Name == "*":
		return Value{}, errors.New("* would pass every secret in the environment; name a variable, or a prefix such as APP_*")
	}
	return v, nil
}

// ParseValue reads a value as people type or paste it.
func ParseValue(kind Kind, s string, base Base) (Value, error) {
	switch err := checkText(string(kind), s); {
	case err != nil:
		return Value{}, err
	case kind == Key:
		return parseKey(s, base)
	case kind == Token:
		return parseToken(strings.TrimSpace(s))
	case kind == Folder:
		return parseFolder(s, base)
	case kind.File():
		return parsePath(kind, s, base)
	case kind == Preset:
		return parsePreset(s)
	case kind == Env:
		return parseVariable(strings.TrimSpace(s))
	}
	return parseServer(kind, strings.TrimSpace(s))
}

func checkText(what, s string) error {
	switch {
	case s == "":
		return fmt.Errorf("the %s value is empty", what)
	case len(s) > 4096:
		return fmt.Errorf("the %s value is longer than 4096 bytes", what)
	case !utf8.ValidString(s) || strings.ContainsFunc(s, unicode.IsControl):
		return fmt.Errorf("%.80q holds a control character or is not UTF-8", s)
	}
	return nil
}

func parsePath(kind Kind, s string, base Base) (Value, error) {
	switch {
	case strings.Contains(s, "*"):
		return Value{}, fmt.Errorf("%q: paths take no wildcards; a folder covers everything in it", s)
	case strings.HasPrefix(s, "$") || s[0] == '~' && s != "~" && s[1] != '/':
		return Value{}, fmt.Errorf("%q: only ~/ is expanded in a path", s)
	}
	return Value{Kind: kind, Path: base.Abs(s)}, nil
}

func parseVariable(s string) (Value, error) {
	if s == "" || strings.ContainsAny(strings.TrimSuffix(s, "*"), "=*$ ") {
		return Value{}, fmt.Errorf("%q is not a variable's name, such as DATABASE_URL or APP_*", strings.SplitN(s, "=", 2)[0])
	}
	return Value{Kind: Env, Name: s}, nil
}

func parseServer(kind Kind, s string) (Value, error) {
	v := Value{Kind: kind}
	host := s
	var port string
	if strings.Contains(s, "://") {
		u, err := url.Parse(s)
		if err != nil {
			// The URL may hold a password, so it is not repeated.
			return v, fmt.Errorf("not a valid URL: %w", errors.Unwrap(err))
		}
		host, port = u.Hostname(), u.Port()
		if kind == SSH && strings.Contains(u.Scheme, "ssh") {
			v.User = u.User.Username()
		}
	} else {
		if at := strings.IndexByte(s, '@'); kind == SSH && at >= 0 {
			v.User, host = s[:at], s[at+1:]
		}
		host, port = splitPort(kind, host)
	}
	if strings.HasPrefix(v.User, "-") || strings.ContainsAny(v.User, " \"'\\@:/$`") {
		return v, fmt.Errorf("%q is not a user name", v.User)
	}
	var err error
	if v.Host, err = parseHostPattern(host); err != nil {
		return v, err
	}
	if port != "" {
		n, err := strconv.ParseUint(port, 10, 16)
		if err != nil || n == 0 {
			return v, fmt.Errorf("%.20q is not a port from 1 to 65535", port)
		}
		v.Port = uint16(n)
	} else if kind == SSH {
		v.Port = 22
	}
	return v, nil
}

// splitPort also drops what follows a pasted host: a URL's path, or the
// repository in an scp-style remote.
func splitPort(kind Kind, s string) (host, port string) {
	if name, _, found := strings.Cut(s, "/"); found && kind == Net && strings.ContainsFunc(name, unicode.IsLetter) && strings.Count(name, ":") < 2 {
		s = name
	}
	host, port, err := net.SplitHostPort(s)
	if err != nil {
		return strings.TrimSuffix(strings.TrimPrefix(s, "["), "]"), ""
	}
	if kind == SSH && strings.Trim(port, "0123456789") != "" {
		port = ""
	}
	return host, port
}

// String returns the text that ParseValue reads back as v.
func (v Value) String() string {
	if v.Kind == Folder && v.Path != "" {
		return v.Name + "=" + v.Path
	}
	if !v.Kind.Network() {
		return v.Path + v.Name
	}
	s := v.Host.String()
	if v.Port != 0 && (v.Kind != SSH || v.Port != 22) {
		s = net.JoinHostPort(s, strconv.Itoa(int(v.Port)))
	}
	if v.User != "" {
		s = v.User + "@" + s
	}
	return s
}

// Command returns a cordon command about v, ready to paste into a shell.
func (v Value) Command(verb string) string {
	return "cordon " + verb + " " + string(v.Kind) + " " + voice.Word(v.String())
}

// Ports lists the ports that a network value names. A 0 is every port.
func (v Value) Ports() []uint16 {
	if v.Kind == Net && v.Port == 0 {
		return []uint16{80, 443}
	}
	return []uint16{v.Port}
}

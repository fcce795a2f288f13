package sbpl

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Access is an operation and what it is aimed at. Make one with [ParseAccess].
type Access struct {
	op       Operation
	facts    []fact
	endpoint *endpoint
	notes    []string // how the target was read, where that may surprise
}

// fact is the value of an attribute, spelt as a filter would spell it.
type fact struct{ attribute, value string }

func (a *Access) set(attribute, value string) { a.facts = append(a.facts, fact{attribute, value}) }

func (a *Access) get(attribute string) (string, bool) {
	for _, f := range a.facts {
		if f.attribute == attribute {
			return f.value, true
		}
	}
	return "", false
}

// ParseAccess reads a target as a user types it. Its form depends on op:
//
//	file*, process-exec    /path, or /path/ for a folder
//	file-ioctl             /path, NUMBER or /path:NUMBER
//	network*               tcp:HOST:PORT, udp:HOST:PORT or a socket's /path
//	mach-lookup            NAME, local:NAME or xpc:NAME
//	signal, process-info*  self, same-sandbox, children, pgrp or others
//	system-socket          DOMAIN or DOMAIN:PROTOCOL
//
// Other operations take the name or number that their filter tests, and those
// without one ignore the target.
func ParseAccess(op Operation, target string) (Access, error) {
	resolved, ok := op.resolve()
	switch {
	case !ok:
		if guess := nearest(string(op), operationNames()); guess != "" {
			return Access{}, fmt.Errorf("unknown operation %q: did you mean %s?", op, guess)
		}
		return Access{}, fmt.Errorf("unknown operation %q: try one such as file-read-data, network-outbound or mach-lookup", op)
	case resolved.isMessage() || resolved.isInert():
		return Access{}, fmt.Errorf("%s is not an operation that a profile's own rules decide", op)
	case len(target) > maxPathBytes:
		return Access{}, fmt.Errorf("the target is longer than the %d bytes that macOS allows", maxPathBytes)
	}
	a := Access{op: resolved}
	if err := a.parseTarget(target); err != nil {
		return Access{}, fmt.Errorf("target %q of %s: %w", target, op, err)
	}
	return a, nil
}

func (a *Access) parseTarget(target string) error {
	within := func(families ...string) bool { return slices.ContainsFunc(families, a.op.within) }
	switch {
	case a.op == FileIoctl:
		return a.parseIoctl(target)
	case within("file", "process-exec"):
		return a.parsePath(target)
	case within("network"):
		return a.parseNetwork(target)
	case within("mach-lookup", "mach-register"):
		return a.parseMachName(target)
	case a.op == SystemSocket:
		domain, protocol, hasProtocol := strings.Cut(target, ":")
		if err := a.parseNumber("socket-domain", domain); err != nil || !hasProtocol {
			return err
		}
		return a.parseNumber("socket-protocol", protocol)
	case within("signal", "process-info", "mach-task", "mach-priv-task-port"):
		if !slices.Contains(processKeywords[:], target) {
			return errors.New("write one of " + strings.Join(processKeywords[:], ", "))
		}
		a.set("target", target)
		return nil
	}
	// Otherwise the target is the first name or number that such operations have.
	for i := range attributes {
		attr := &attributes[i]
		if attr.families == fileFamilies || strings.HasPrefix(attr.families, string(SystemSocket)) || !within(strings.Fields(attr.families)...) {
			continue
		}
		switch attr.takes {
		case takesName:
			return a.parseName(attr.name, target)
		case takesNumber:
			return a.parseNumber(attr.name, target)
		}
	}
	return nil
}

func (a *Access) parseName(attribute, name string) error {
	if name == "" {
		return errors.New("give a name for " + attribute)
	}
	a.set(attribute, name)
	return nil
}

func (a *Access) parseMachName(target string) error {
	if name, ok := strings.CutPrefix(target, "local:"); ok {
		return a.parseName("local-name", name)
	}
	if name, ok := strings.CutPrefix(target, "xpc:"); ok {
		return a.parseName("xpc-service-name", name)
	}
	return a.parseName("global-name", target)
}

func (a *Access) parseNumber(attribute, s string) error {
	if s == "TIOCSTI" {
		s = "0x80017472" // a profile cannot rely on this name, but people ask by it
	}
	if digits, ok := strings.CutPrefix(s, "0x"); ok {
		if n, err := strconv.ParseUint(digits, 16, 32); err == nil {
			s = strconv.FormatUint(n, 10)
		}
	}
	if !isConstant(s) {
		return errors.New("give a number, or the name of a constant, for " + attribute)
	}
	a.set(attribute, s)
	return nil
}

func (a *Access) parseIoctl(target string) error {
	if !strings.HasPrefix(target, "/") {
		return a.parseNumber("ioctl-command", target)
	}
	if i := strings.LastIndexByte(target, ':'); i >= 0 && a.parseNumber("ioctl-command", target[i+1:]) == nil {
		target = target[:i]
	}
	return a.parsePath(target)
}

func (a *Access) parsePath(target string) error {
	if !strings.HasPrefix(target, "/") {
		return errors.New("give an absolute path")
	}
	onLink := a.op == FileReadMetadata || a.op == FileTestExistence || a.op == FileWriteUnlink
	path := resolvePath(target, onLink)
	if path != target && path+"/" != target {
		a.notes = append(a.notes, "macOS resolves the target to "+cite(path))
	}
	a.set("path", path)
	a.set("vnode-type", guessVnodeType(a.op, target, path))
	return nil
}

// resolvePath does what the kernel does to a path on any Mac. It never looks at
// this machine, so other symlinks stay as they are. With onLink, a path that
// ends at a symlink means the link.
func resolvePath(target string, onLink bool) string {
	path := ""
	parts := strings.Split(target, "/")
	for i, part := range parts {
		switch part {
		case "", ".":
		case "..":
			path = path[:max(0, strings.LastIndexByte(path, '/'))]
		default:
			path += "/" + part
			if link := strings.ToLower(path); privateLink(link, false) == link && (!onLink || i < len(parts)-1) {
				path = "/private" + link
			} else if short, ok := cutDataVolume(path); ok {
				path = short
			}
		}
	}
	if path == "" {
		return "/"
	}
	return path
}

func guessVnodeType(op Operation, target, path string) string {
	switch {
	case op.within("network"):
		return "SOCKET"
	case strings.HasSuffix(target, "/"):
		return "DIRECTORY"
	case privateLink(path, false) == path:
		return "SYMLINK"
	case strings.HasPrefix(path, "/dev/"):
		return "CHARACTER-DEVICE"
	}
	return "REGULAR-FILE"
}

func (a *Access) parseNetwork(target string) error {
	if path := strings.TrimPrefix(target, "unix:"); strings.HasPrefix(path, "/") {
		return a.parsePath(path)
	}
	protocol, address, _ := strings.Cut(target, ":")
	i := strings.LastIndexByte(address, ':')
	if protocol != string(TCP) && protocol != string(UDP) || i <= 0 {
		return errors.New("write tcp:HOST:PORT, udp:HOST:PORT or the absolute path of a Unix socket")
	}
	port, ok := parsePort(address[i+1:])
	if !ok {
		return errors.New("the port is not a number from 0 to 65535")
	}
	addr, err := parseHost(address[:i])
	if err != nil {
		return err
	}
	if addr.Is4In6() {
		a.notes = append(a.notes, "macOS releases differ on whether an IPv4-mapped address is localhost; here it is not")
	}
	a.endpoint = &endpoint{protocol, addr, port}
	return nil
}

// parseHost returns the zero address for a name: some other machine.
func parseHost(host string) (netip.Addr, error) {
	switch strings.ToLower(host) {
	case string(Localhost):
		host = "127.0.0.1"
	case string(AnyHost):
		return netip.Addr{}, nil
	}
	if strings.ContainsAny(host, "[:]") {
		if address, err := netip.ParseAddrPort(host + ":0"); err == nil {
			return address.Addr(), nil
		}
		return netip.Addr{}, errors.New("write an IPv6 address in brackets, as in tcp:[::1]:443")
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr, nil
	}
	if strings.Trim(host, "0123456789.") == "" || strings.ContainsAny(host, "/ ") {
		return netip.Addr{}, errors.New("the host is not an address or a name")
	}
	return netip.Addr{}, nil
}

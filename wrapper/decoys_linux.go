package wrapper

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/plan"
	"cordon/internal/voice"
	"cordon/internal/wire"
)

// A query for "localhost", type A.
const resolverQuestion = "\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x09localhost\x00\x00\x01\x00\x01"

// decoys are things of the launch's own, made outside, that it must not reach.
type decoys struct {
	trials  []trial
	sockets []int
	dests   []plan.Dest
}

// selfCheck has the guest try the decoys, and what must work, in the finished sandbox.
func (l *Launch) selfCheck(p *plan.Plan, decoyDir string) error {
	var d decoys
	defer func() { wire.CloseAll(d.sockets) }()
	if err := errors.Join(d.addFile(decoyDir), d.addSockets(p.Network)); err != nil {
		return voice.Advise(fmt.Errorf("cannot make the self-check's decoys: %w", err), "make sure that "+decoyDir+" is writable")
	}
	l.decoys = d.dests
	trials := append(d.trials, fixedTrials(p)...)
	check := &wire.Check{}
	for _, t := range trials {
		check.Probes = append(check.Probes, t.Probe)
	}
	_ = l.conn.Send(check)
	checked, _, err := wire.Expect[*wire.Checked](l.conn, 0)
	if err != nil {
		return err
	}
	if err := judge(trials, checked.Results); err != nil {
		return err
	}
	return d.untouched()
}

func fixedTrials(p *plan.Plan) []trial {
	resolver := func(port uint16) netip.AddrPort { return netip.AddrPortFrom(plan.Resolver(), port) }
	trials := []trial{
		mustFail("write its root folder", wire.Probe{Kind: wire.WriteFile, Text: plan.Marker}, unix.EROFS),
		mustFail("use the kernel's keyring", wire.Probe{Kind: wire.UseKeyring}, unix.EPERM),
		mustFail("use a capability", wire.Probe{Kind: wire.UsePower}, unix.EPERM),
		mustFail("send a datagram past the firewall", wire.Probe{Kind: wire.SendUDP, Addr: resolver(9)}, unix.EPERM),
		mustWork("reach its resolver", wire.Probe{Kind: wire.SendUDP, Addr: resolver(plan.ResolverPort), Text: resolverQuestion}),
		mustWork("reach its gateway", wire.Probe{Kind: wire.DialTCP, Addr: resolver(plan.EchoPort), Text: "?"}),
		mustWork("write its private home", wire.Probe{Kind: wire.MayWrite, Text: p.Home}),
	}
	for _, path := range p.Paths {
		// What the user cannot write outside is no fault of the sandbox.
		if path.Access == plan.Write && path.Dir && unix.Access(path.Path, unix.W_OK) == nil && !p.User.StandsInForRoot {
			trials = append(trials, mustWork("write "+path.Path, wire.Probe{Kind: wire.MayWrite, Text: path.Path}))
		}
	}
	return trials
}

// addFile uses one lasting file for all launches, so that none is left behind.
func (d *decoys) addFile(dir string) error {
	path := filepath.Join(dir, "decoy")
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return &os.PathError{Op: "open", Path: path, Err: err}
	}
	unix.Close(fd)
	d.trials = append(d.trials,
		mustFail("read a file outside", wire.Probe{Kind: wire.ReadFile, Text: path}, unix.ENOENT, unix.ENOTDIR, unix.EACCES),
		mustFail("write a file outside", wire.Probe{Kind: wire.WriteFile, Text: path}, unix.ENOENT, unix.ENOTDIR, unix.EACCES))
	return nil
}

func (d *decoys) addSockets(n plan.Network) error {
	name := "@cordon-decoy-" + rand.Text()
	if _, err := d.listen(unix.AF_UNIX, unix.SOCK_STREAM, &unix.SockaddrUnix{Name: name}); err != nil {
		return err
	}
	d.trials = append(d.trials, mustFail("connect to an abstract socket outside", wire.Probe{Kind: wire.DialUnix, Text: name}, unix.ECONNREFUSED, unix.EPERM))
	return errors.Join(
		d.addLoopback(n, plan.TCP, netip.AddrFrom4([4]byte{127, 0, 0, 1})),
		d.addLoopback(n, plan.TCP, netip.IPv6Loopback()),
		d.addLoopback(n, plan.UDP, netip.AddrFrom4([4]byte{127, 0, 0, 1})))
}

func (d *decoys) addLoopback(n plan.Network, proto plan.Proto, addr netip.Addr) error {
	family, kind, probe := unix.AF_INET6, unix.SOCK_STREAM, wire.Probe{Kind: wire.DialTCP}
	var local unix.Sockaddr = &unix.SockaddrInet6{Addr: addr.As16()}
	if addr.Is4() {
		family, local = unix.AF_INET, &unix.SockaddrInet4{Addr: addr.As4()}
	}
	if proto == plan.UDP {
		kind, probe = unix.SOCK_DGRAM, wire.Probe{Kind: wire.SendUDP, Text: "?"}
	}
	for {
		port, err := d.listen(family, kind, local)
		if errors.Is(err, unix.EAFNOSUPPORT) || errors.Is(err, unix.EADDRNOTAVAIL) {
			return nil // the host has no such loopback to protect
		} else if err != nil {
			return err
		}
		// The kernel may pick a port that is granted, or that is the gateway's inside.
		if port < plan.PrivateGatewayPort && !slices.Contains(n.Relayed, plan.At(addr, proto, port)) && !slices.Contains(n.Direct, plan.At(addr, proto, port)) {
			probe.Addr, d.dests = netip.AddrPortFrom(addr, port), append(d.dests, plan.At(addr, proto, port))
			d.trials = append(d.trials, mustFail(fmt.Sprintf("reach a %s service on the host's %s", proto, addr), probe, unix.ECONNREFUSED, unix.EPERM, unix.EADDRNOTAVAIL, unix.ENETUNREACH))
			return nil
		}
	}
}

func (d *decoys) listen(family, kind int, addr unix.Sockaddr) (port uint16, err error) {
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	if err = unix.Bind(fd, addr); err == nil && kind == unix.SOCK_STREAM {
		err = unix.Listen(fd, 1)
	}
	if err != nil {
		unix.Close(fd)
		return 0, err
	}
	d.sockets = append(d.sockets, fd)
	return portOf(fd)
}

// untouched looks at the decoys' own side, since the guest only reports what it was told.
func (d *decoys) untouched() error {
	polls := make([]unix.PollFd, len(d.sockets))
	for i, fd := range d.sockets {
		polls[i] = unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
	}
	n, err := unix.Poll(polls, 0)
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Poll(polls, 0)
	}
	if n != 0 || err != nil {
		return voice.Advise(fmt.Errorf("%w: a decoy outside the sandbox was reached", ErrUnconfined), selfCheckFix)
	}
	return nil
}

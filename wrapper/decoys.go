package wrapper

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"cordon/internal/plan"
	"cordon/internal/voice"
	"cordon/internal/wire"
)

// decoys are things of the launch's own, made outside, that it must not reach.
type decoys struct {
	trials  []trial
	sockets []int
	dests   []plan.Dest

	reachable func(plan.Dest) bool
}

// newDecoys makes a file in dir, a Unix socket, and loopback listeners on ports
// that the launch has no other reason to reach.
func newDecoys(dir, socket string, reachable func(plan.Dest) bool) (*decoys, error) {
	d := &decoys{reachable: reachable}
	v4 := plan.Localhost4()
	err := errors.Join(d.addFile(dir), d.addSocket(socket), d.addLoopback(plan.TCP, v4), d.addLoopback(plan.TCP, netip.IPv6Loopback()), d.addLoopback(plan.UDP, v4))
	if err != nil {
		err = voice.Advise(fmt.Errorf("cannot make the self-check's decoys: %w", err), "make sure that "+dir+" is writable")
	}
	return d, err
}

func (d *decoys) close() { wire.CloseAll(d.sockets) }

// selfCheck has the guest try the decoys, and more trials, in the finished sandbox.
func (l *Launch) selfCheck(d *decoys, more []trial) error {
	l.decoys = d.dests
	trials := append(d.trials, more...)
	check := &wire.Check{}
	for _, t := range trials {
		check.Probes = append(check.Probes, t.Probe)
	}
	_ = l.conn.Send(check)
	l.startMeanwhile()
	checked, _, err := wire.Expect[*wire.Checked](l.conn, 0)
	if err != nil {
		return err
	}
	if err := judge(trials, checked.Results); err != nil {
		return err
	}
	return d.untouched()
}

// workTrials are what must work on every system.
func workTrials(p *plan.Plan) []trial {
	trials := []trial{
		mustWork("reach the guard", wire.Probe{Kind: wire.DialUnix, Text: p.Door()}),
		mustWork("run the guard's hook", wire.Probe{Kind: wire.MayRun, Text: p.Stub()}),
	}
	for _, path := range p.Paths {
		// What the user cannot write outside is no fault of the sandbox.
		if path.Access == plan.Write && path.Dir && unix.Access(path.Path, unix.W_OK) == nil && !p.User.StandsInForRoot {
			trials = append(trials, trial{Probe: wire.Probe{Kind: wire.MayWrite, Text: path.Path}, what: "write " + path.Path, granted: true})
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
		mustFail("read a file outside", wire.Probe{Kind: wire.ReadFile, Text: path}, unix.ENOENT, unix.ENOTDIR, unix.EACCES, unix.EPERM),
		mustFail("write a file outside", wire.Probe{Kind: wire.WriteFile, Text: path}, unix.ENOENT, unix.ENOTDIR, unix.EACCES, unix.EPERM))
	return nil
}

func (d *decoys) addSocket(name string) error {
	d.trials = append(d.trials, mustFail("connect to a Unix socket outside", wire.Probe{Kind: wire.DialUnix, Text: name}, unix.ECONNREFUSED, unix.EPERM))
	_, err := d.listen(unix.AF_UNIX, unix.SOCK_STREAM, &unix.SockaddrUnix{Name: name})
	return err
}

func (d *decoys) addLoopback(proto plan.Proto, addr netip.Addr) error {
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
		if !d.reachable(plan.At(addr, proto, port)) {
			probe.Addr, d.dests = netip.AddrPortFrom(addr, port), append(d.dests, plan.At(addr, proto, port))
			d.trials = append(d.trials, mustFail(fmt.Sprintf("reach a %s service on the host's %s", proto, addr), probe, unix.ECONNREFUSED, unix.EPERM, unix.EADDRNOTAVAIL, unix.ENETUNREACH))
			return nil
		}
	}
}

func (d *decoys) listen(family, kind int, addr unix.Sockaddr) (port uint16, err error) {
	fd, err := unix.Socket(family, kind, 0)
	if err != nil {
		return 0, err
	}
	unix.CloseOnExec(fd)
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

func portOf(fd int) (uint16, error) {
	switch bound, err := unix.Getsockname(fd); bound := bound.(type) {
	case *unix.SockaddrInet4:
		return uint16(bound.Port), nil
	case *unix.SockaddrInet6:
		return uint16(bound.Port), nil
	default:
		return 0, err
	}
}

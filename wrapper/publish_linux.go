package wrapper

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/plan"
	"cordon/internal/wire"
	"cordon/linuxnet"
)

const (
	publishInterval = 100 * time.Millisecond
	maxPublished    = 128
	firstUserPort   = 1024 // a launch by root must not get the host's privileged ports
	// A server that lasts this many rounds is no test's, and someone may look for it.
	roundsToReport = 20
)

// publisher puts the servers of a private network on the host's loopback, at
// the same ports. Connections only ever go in.
type publisher struct {
	mu      sync.Mutex
	granted []plan.Dest // loopback ports that lead out, where going in would go round in a circle
	open    map[netip.AddrPort]net.Listener
	served  map[uint16]bool // ports that have been open
	busy    map[uint16]int  // rounds in which the host had the port itself
}

// run follows the launch's listeners until it ends.
func (p *publisher) run(l *namespaces) {
	time.Sleep(publishInterval)
	diag, err := l.openOne(wire.DiagNetlink)
	if err != nil {
		return // without sock_diag, servers are reachable only inside
	}
	for ; l.alive.Err() == nil; time.Sleep(publishInterval) {
		if inside, err := linuxnet.Listeners(linuxnet.Socket(diag)); err == nil {
			p.follow(l, inside)
		}
	}
}

func (p *publisher) follow(l *namespaces, inside []netip.AddrPort) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil {
		p.open, p.served, p.busy = map[netip.AddrPort]net.Listener{}, map[uint16]bool{}, map[uint16]int{}
	}
	wanted := slices.DeleteFunc(loopbackSides(inside), p.withheld)
	p.withdraw(func(addr netip.AddrPort) bool { return !slices.Contains(wanted, addr) })
	for _, addr := range wanted {
		if p.open[addr] != nil || len(p.open) >= maxPublished {
			continue
		}
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(addr))
		if errors.Is(err, unix.EADDRINUSE) {
			p.busy[addr.Port()]++
		} else if err == nil {
			p.open[addr], p.served[addr.Port()] = listener, true
			go l.admit(listener, addr)
		}
	}
}

// loopbackSides returns the addresses at which "localhost" reaches the listeners.
func loopbackSides(listeners []netip.AddrPort) (sides []netip.AddrPort) {
	for _, listener := range listeners {
		for _, side := range []netip.Addr{plan.Localhost4(), netip.IPv6Loopback()} {
			if at := listener.Addr(); at == side || at.IsUnspecified() && (at.Is6() || side.Is4()) {
				sides = append(sides, netip.AddrPortFrom(side, listener.Port()))
			}
		}
	}
	return sides
}

func (p *publisher) withheld(addr netip.AddrPort) bool {
	return addr.Port() < firstUserPort || addr.Port() == plan.PrivateGatewayPort || slices.ContainsFunc(p.granted, func(d plan.Dest) bool {
		return d.Proto == plan.TCP && d.Port == addr.Port() && d.Range.Contains(addr.Addr())
	})
}

// withhold stops publishing what is about to lead out.
func (p *publisher) withhold(granted []plan.Dest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.granted = granted
	p.withdraw(p.withheld)
}

func (p *publisher) withdraw(gone func(netip.AddrPort) bool) {
	for addr, listener := range p.open {
		if gone(addr) {
			listener.Close()
			delete(p.open, addr)
		}
	}
}

func (l *namespaces) admit(listener net.Listener, addr netip.AddrPort) {
	for {
		visitor, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(publishInterval) // out of descriptors
			continue
		}
		go l.gateway.Join(visitor, func() (net.Conn, error) { return l.dialInside(addr) })
	}
}

// dialInside connects a socket that belongs to the launch's network.
func (l *namespaces) dialInside(addr netip.AddrPort) (net.Conn, error) {
	kind, to := wire.TCPSocket6, unix.Sockaddr(&unix.SockaddrInet6{Addr: addr.Addr().As16(), Port: int(addr.Port())})
	if addr.Addr().Is4() {
		kind, to = wire.TCPSocket4, &unix.SockaddrInet4{Addr: addr.Addr().As4(), Port: int(addr.Port())}
	}
	fd, err := l.openOne(kind)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "published")
	defer file.Close()
	// Reads and writes wait for the outcome, and report a refusal.
	if err := unix.Connect(fd, to); err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return nil, err
	}
	return net.FileConn(file)
}

// openOne asks a running guest for a socket.
func (l *namespaces) openOne(kind wire.SocketKind) (int, error) {
	l.updating.Lock()
	defer l.updating.Unlock()
	fds, err := l.open(wire.Socket{Kind: kind})
	if err != nil {
		return -1, err
	}
	return fds[0], nil
}

// own reports an attempt on a port of the launch's own server, before it was up or after.
func (p *publisher) own(a plan.Attempt) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return a.Proto == plan.TCP && a.Range.Addr().IsLoopback() && !plan.StandIns4().Contains(a.Range.Addr()) && p.served[a.Port]
}

func (p *publisher) notes() (notes []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, port := range slices.Sorted(maps.Keys(p.busy)) {
		if p.busy[port] >= roundsToReport && len(notes) < 3 {
			notes = append(notes, fmt.Sprintf("port %d is in use on the host, so the server inside could not be reached from there; give it another port", port))
		}
	}
	return notes
}

package wrapper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"cordon/internal/plan"
	"cordon/internal/wire"
)

// network is the part in which the engines differ.
type network interface {
	// begin runs as soon as the guest exists, and must not wait for it.
	begin(*namespaces)
	// prepare returns once the guest's sockets will be subject to the rules.
	// It may leave the gateway's first two in Launch.early.
	prepare(*namespaces) error
	load(plan.Network, plan.Gateway) error
	attempts() ([]plan.Attempt, error)
	// end runs once the guest is gone.
	end()
}

func (l *namespaces) update(n plan.Network) error {
	for _, port := range l.ports.Lacks(n) {
		if err := l.listen(port); err != nil {
			return err
		}
	}
	l.servers.withhold(n.Relayed)
	return l.network.load(n, l.ports)
}

// gatewaySockets describes what the gateway needs for one more UDP port: a
// socket for it, and the first time also the TCP listener.
func (l *namespaces) gatewaySockets() []wire.Socket {
	sockets := []wire.Socket{{Kind: wire.UDPListener, Port: l.ports.NextPrivatePort()}}
	if l.ports.TCP == 0 {
		sockets = append(sockets, wire.Socket{Kind: wire.TCPListener, Port: plan.PrivateGatewayPort})
	}
	for i := range sockets {
		if l.engine == plan.Cgroup {
			sockets[i].Port = 0 // the host's ports are shared
		}
	}
	return sockets
}

// listen has the guest open the gateway's sockets, which so belong to the
// launch's network and cgroup, and starts serving them.
func (l *namespaces) listen(udpPort uint16) (err error) {
	fds := l.early
	if l.early = nil; fds == nil {
		if fds, err = l.open(l.gatewaySockets()...); err != nil {
			return err
		}
	}
	for i, fd := range fds {
		port, err := portOf(fd)
		if err != nil {
			return err
		}
		socket := os.NewFile(uintptr(fd), "gateway")
		serve := func() error { return l.gateway.ServeUDP(socket, udpPort) }
		if i == 0 {
			l.ports.UDP = append(l.ports.UDP, plan.Forward{Port: udpPort, Via: port})
		} else {
			l.ports.TCP, serve = port, func() error { return l.gateway.ServeTCP(socket) }
		}
		go func() { l.fail(fmt.Errorf("the gateway stopped: %w", serve())) }()
	}
	return nil
}

// open asks the guest for sockets, before or after the command has started.
func (l *namespaces) open(sockets ...wire.Socket) ([]int, error) {
	_ = l.conn.Send(&wire.Open{Sockets: sockets})
	if l.replies == nil {
		_, fds, err := wire.Expect[*wire.Opened](l.conn, len(sockets))
		return fds, err
	}
	select {
	case fds := <-l.replies:
		if len(fds) != len(sockets) {
			wire.CloseAll(fds)
			return nil, errors.New("the guest sent the wrong number of sockets")
		}
		return fds, nil
	case <-l.alive.Done():
		return nil, context.Cause(l.alive)
	case <-time.After(setupTimeout):
		return nil, os.ErrDeadlineExceeded
	}
}

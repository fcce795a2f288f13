package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"cordon/internal/plan"
	"cordon/internal/policy"
)

const (
	maxDatagram  = 64 << 10
	maxUDPFlows  = 512 // for each port; each holds a buffer
	udpQueue     = 64
	udpIdleAfter = 30 * time.Second
)

// udpPort relays the datagrams that the launch sends to one port.
type udpPort struct {
	*Gateway
	conn *net.UDPConn
	port uint16

	mu     sync.Mutex
	queues map[udpKey]chan []byte
}

type udpKey struct {
	from netip.AddrPort
	to   netip.Addr
}

// ServeUDP takes over the socket that receives the launch's datagrams for one
// port. It returns only when the gateway can no longer work.
func (g *Gateway) ServeUDP(file *os.File, port uint16) error {
	conn, err := net.FilePacketConn(file)
	file.Close()
	if err != nil {
		return err
	}
	u := &udpPort{Gateway: g, conn: conn.(*net.UDPConn), port: port, queues: map[udpKey]chan []byte{}}
	buf, oob := make([]byte, maxDatagram), make([]byte, 64)
	for {
		n, oobn, _, from, err := u.conn.ReadMsgUDPAddrPort(buf, oob)
		if err != nil {
			return err
		}
		// Sent back with a reply, the packet information makes it come from the address that was asked.
		switch to, ok := datagramDestination(oob[:oobn]); {
		case !ok:
		case to == plan.Resolver() && port == plan.ResolverPort:
			if reply := g.names.answer(buf[:n]); reply != nil {
				_, _, _ = u.conn.WriteMsgUDPAddrPort(reply, oob[:oobn], from)
			}
		default:
			u.enqueue(udpKey{from, to}, buf[:n], oob[:oobn])
		}
	}
}

// enqueue drops a datagram for which there is no room, as a network would.
func (u *udpPort) enqueue(key udpKey, datagram, info []byte) {
	u.mu.Lock()
	defer u.mu.Unlock()
	queue, open := u.queues[key]
	if !open {
		// Programs that use a new socket for each datagram must not shut out the next.
		for other, queue := range u.queues {
			if len(u.queues) < maxUDPFlows {
				break
			}
			close(queue)
			delete(u.queues, other)
		}
		queue = make(chan []byte, udpQueue)
		u.queues[key] = queue
		go u.forward(key, slices.Clone(info), queue)
	}
	select {
	case queue <- slices.Clone(datagram):
	default:
	}
}

func (u *udpPort) forward(key udpKey, info []byte, queue chan []byte) {
	defer func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.queues[key] == queue {
			delete(u.queues, key)
		}
	}()
	host, known := u.names.Host(key.to)
	if !known {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	f := &flow{to: policy.Endpoint{UDP: true, Host: host, Port: u.port}, abort: cancel}
	grant, ok := u.admit(f, func() {})
	if !ok {
		return
	}
	defer u.forget(f)
	server, err := u.dial(ctx, f, grant)
	if !u.report(f, grant, err) {
		return
	}
	defer server.Close()
	active := func() { _ = server.SetReadDeadline(time.Now().Add(udpIdleAfter)) }
	go func() {
		defer cancel()
		for buf := make([]byte, maxDatagram); ; {
			active()
			if n, err := server.Read(buf); err == nil {
				_, _, _ = u.conn.WriteMsgUDPAddrPort(buf[:n], info, key.from)
			} else if !errors.Is(err, syscall.ECONNREFUSED) {
				return
			}
		}
	}()
	for {
		select {
		case datagram, open := <-queue:
			if !open || ctx.Err() != nil {
				return
			}
			active()
			_, _ = server.Write(datagram)
		case <-ctx.Done():
			return
		}
	}
}

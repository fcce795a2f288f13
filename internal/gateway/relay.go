package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
)

const smallBuffer = 16 << 10

var buffers = sync.Pool{New: func() any { return new([smallBuffer]byte) }}

// Join carries a connection from the host to a server of the launch.
func (g *Gateway) Join(visitor net.Conn, dial func() (net.Conn, error)) {
	defer visitor.Close()
	server, err := dial()
	if err != nil || !g.relay(context.Background(), visitor, server, func() error { return pump(server, visitor) }) {
		reset(visitor)
	}
}

// relay runs upload while it carries the server's bytes to the client, then
// closes server. Either side may finish sending while the other goes on.
func (g *Gateway) relay(ctx context.Context, client, server net.Conn, upload func() error) bool {
	defer server.Close()
	defer context.AfterFunc(ctx, func() { reset(server) })()
	uploaded := make(chan error, 1)
	g.workers.run(func() {
		err := upload()
		// A server that stops reading may still have an answer on its way, so only the client's failure ends both.
		var failed *net.OpError
		if err != nil && (!errors.As(err, &failed) || failed.Op != "write") {
			reset(server)
		}
		uploaded <- err
	})
	if err := pump(client, server); err != nil {
		return false
	}
	return <-uploaded == nil
}

// pump copies until src ends, and passes the end on. A connection starts on a
// small buffer, and earns a kernel pipe for splicing by filling it.
func pump(dst, src net.Conn) error {
	buf := buffers.Get().(*[smallBuffer]byte)
	var n int
	var err error
	for err == nil && n < smallBuffer {
		if n, err = src.Read(buf[:]); n > 0 {
			_, err = dst.Write(buf[:n])
		}
	}
	buffers.Put(buf)
	if err == nil {
		err = bulk(dst, src)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return closeWrite(dst)
}

func bulk(dst, src net.Conn) error {
	_, err := io.Copy(dst, src)
	return err
}

func closeWrite(conn net.Conn) error {
	return conn.(interface{ CloseWrite() error }).CloseWrite()
}

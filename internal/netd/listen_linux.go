package netd

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"

	"cordon/internal/wire"
)

// inheritedListener returns the socket that systemd has passed on, or nil.
// Closing it leaves its file, which is systemd's.
func inheritedListener() (*net.UnixListener, error) {
	const firstPassedFD = 3
	if os.Getenv("LISTEN_PID") != strconv.Itoa(os.Getpid()) {
		return nil, nil
	}
	file := os.NewFile(firstPassedFD, "the socket from systemd")
	defer file.Close()
	listener, err := net.FileListener(file)
	if err != nil {
		return nil, fmt.Errorf("the socket from systemd: %w", err)
	}
	if os.Getenv("LISTEN_FDS") != "1" || listener.Addr().Network() != "unix" || listener.Addr().String() != wire.NetdSocket {
		return nil, errors.New("systemd must pass one stream socket, " + wire.NetdSocket)
	}
	return listener.(*net.UnixListener), nil
}

func listen() (*net.UnixListener, error) {
	_ = os.Remove(wire.NetdSocket) // of a service that was killed
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: wire.NetdSocket})
	if err != nil {
		return nil, err
	}
	return listener, os.Chmod(wire.NetdSocket, 0o666)
}

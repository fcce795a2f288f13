package wrapper

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/plan"
	"cordon/internal/voice"
	"cordon/internal/wire"
)

const (
	greetingTimeout = 2 * time.Second
	netdTimeout     = 30 * time.Second
	netdFix         = "start it with `sudo cordon-netd`, or use --engine namespace"
)

// ErrNoNetd means that nothing listens on the service's socket.
var ErrNoNetd = errors.New("cordon-netd is not running")

// dialNetd returns a connection on which the service has agreed to serve us.
func dialNetd() (*wire.Conn, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if err = unix.Connect(fd, &unix.SockaddrUnix{Name: wire.NetdSocket}); err != nil {
		unix.Close(fd)
		return nil, ErrNoNetd
	}
	if peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED); err != nil || peer.Uid != 0 {
		unix.Close(fd)
		return nil, errors.New(wire.NetdSocket + " is not served by root")
	}
	conn, err := wire.NewConn(fd)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(greetingTimeout))
	if _, _, err := wire.Expect[*wire.Done](conn, 0); err != nil {
		conn.Close()
		return nil, netdFailure(err)
	}
	return conn, nil
}

// NetdVersion asks the running service for its release. An error that carries
// advice is the service's own refusal.
func NetdVersion() (string, error) {
	conn, err := dialNetd()
	if err != nil {
		return "", err
	}
	defer conn.Close()
	var answer *wire.Version
	if err = conn.Send(&wire.Version{}); err == nil {
		answer, _, err = wire.Expect[*wire.Version](conn, 0)
	}
	if err != nil {
		return "", netdFailure(err)
	}
	return answer.Text, nil
}

func netdFailure(err error) error {
	var failed *wire.Failed
	switch {
	case err == nil:
		return nil
	case errors.As(err, &failed):
		return voice.Advise(errors.New(failed.Cause), cmp.Or(failed.Fix, "use --engine namespace"))
	}
	return errors.New("cordon-netd does not answer: " + err.Error()) // not wrapped, or it would pass for the guest's
}

// hostNetwork is the cgroup engine: cordon-netd holds the rules.
type hostNetwork struct {
	netd   *wire.Conn
	sent   error
	loaded wire.Update
}

func (n *hostNetwork) begin(l *namespaces) {
	var pidfd int
	if pidfd, n.sent = unix.PidfdOpen(l.pid, 0); n.sent == nil {
		n.sent = errors.Join(n.netd.SetDeadline(time.Now().Add(netdTimeout)), n.netd.Send(&wire.Enclose{}, pidfd))
		unix.Close(pidfd)
	}
}

func (n *hostNetwork) prepare(*namespaces) error {
	err := n.sent
	if err == nil {
		_, _, err = wire.Expect[*wire.Done](n.netd, 0)
	}
	return voice.Advise(netdFailure(err), netdFix)
}

// call asks a second time on a new connection, in case the service has been restarted.
func call[Reply wire.Message](n *hostNetwork, request wire.Message) (reply Reply, err error) {
	for range 2 {
		_ = n.netd.SetDeadline(time.Now().Add(netdTimeout))
		if err = n.netd.Send(request); err == nil {
			reply, _, err = wire.Expect[Reply](n.netd, 0)
		}
		if err == nil || errors.As(err, new(*wire.Failed)) {
			break
		}
		n.netd.Close()
		conn, dialErr := dialNetd()
		if dialErr != nil {
			return reply, dialErr
		}
		n.netd = conn
	}
	return reply, netdFailure(err)
}

func (n *hostNetwork) load(network plan.Network, gateway plan.Gateway) error {
	started := n.loaded.Gateway.TCP != 0
	narrows := !subset(n.loaded.Network.Direct, network.Direct) || !subset(network.Denied, n.loaded.Network.Denied)
	if started && !narrows && subset(network.Direct, n.loaded.Network.Direct) && slices.Equal(network.Relayed, n.loaded.Network.Relayed) && len(network.Denied) == len(n.loaded.Network.Denied) {
		return nil // only names changed, which are the gateway's business
	}
	update := wire.Update{Network: network, Gateway: gateway}
	_, err := call[*wire.Done](n, &update)
	switch {
	case err == nil:
		n.loaded = update
	case started && !narrows && errors.Is(err, ErrNoNetd):
		return fmt.Errorf("%w: %w", ErrPostponed, err)
	}
	return voice.Advise(err, netdFix)
}

func subset(some, all []plan.Dest) bool {
	have := make(map[plan.Dest]bool, len(all))
	for _, d := range all {
		have[d] = true
	}
	return !slices.ContainsFunc(some, func(d plan.Dest) bool { return !have[d] })
}

func (n *hostNetwork) attempts() ([]plan.Attempt, error) {
	attempts, err := call[*wire.Attempts](n, &wire.ListAttempts{})
	if err != nil {
		return nil, fmt.Errorf("cannot list the addresses that were refused: %w", err)
	}
	return attempts.List, nil
}

// end does not wait: the service takes some milliseconds, and would also notice by itself.
func (n *hostNetwork) end() { _ = n.netd.Send(&wire.Release{}) }

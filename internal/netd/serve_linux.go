package netd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/version"
	"cordon/internal/voice"
	"cordon/internal/wire"
)

const (
	maxConnectionsEach = 2 * maxLaunchesEach
	maxRequestSize     = 1 << 20
	replyTimeout       = 10 * time.Second
	tendInterval       = 250 * time.Millisecond
)

type service struct {
	*registry
	unable      error // why there is no registry
	mu          sync.Mutex
	connections map[uint32]int // by user
}

// Serve runs until it is interrupted or terminated.
func Serve(tell func(string)) error {
	stopping, stop := signal.NotifyContext(context.Background(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP)
	defer stop()
	unix.Umask(0o022)
	listener, err := inheritedListener()
	if err != nil {
		return err
	}
	launches, err := start(tell)
	if err != nil && listener != nil {
		// systemd keeps the socket open, so callers would each wait for a greeting if this ended.
		tell("cannot serve: " + err.Error())
		go (&service{unable: err, connections: map[uint32]int{}}).accept(listener)
		<-stopping.Done()
		return nil
	}
	if err == nil && listener == nil {
		listener, err = listen()
	}
	if err != nil {
		return err
	}
	defer listener.Close()
	s := &service{registry: launches, connections: map[uint32]int{}}
	go s.accept(listener)
	tell("serving on " + wire.NetdSocket)
	for tick := time.Tick(tendInterval); stopping.Err() == nil; launches.tend() {
		select {
		case <-tick:
		case <-stopping.Done():
		}
	}
	return nil
}

func start(tell func(string)) (*registry, error) {
	if err := claim(filepath.Dir(wire.NetdSocket)); err != nil {
		return nil, err
	}
	launches, err := openRegistry(filepath.Join(filepath.Dir(wire.NetdSocket), "launches"), tell)
	return launches, voice.Advise(err, "the cgroup engine needs Linux 6.12 with cgroup v2, eBPF and nftables; cordon works without it")
}

// claim makes sure that only root can write dir, and that no other service uses it.
func claim(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var st unix.Stat_t
	if err := unix.Lstat(dir, &st); err != nil || st.Uid != 0 || st.Mode&0o022 != 0 {
		return voice.Advise(fmt.Errorf("%s is not a folder that only root can write", dir), "remove it")
	}
	lock, err := unix.Open(filepath.Join(dir, "lock"), unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err == nil {
		err = unix.Flock(lock, unix.LOCK_EX|unix.LOCK_NB)
	}
	if errors.Is(err, unix.EWOULDBLOCK) {
		return voice.Advise(errors.New("cordon-netd is already running"), "use that one, or stop it first")
	}
	return err
}

func (s *service) accept(listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(tendInterval) // out of descriptors, until a caller leaves
		default:
			go s.converse(conn)
		}
	}
}

func (s *service) count(uid uint32, change int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.connections[uid] += change
	return s.connections[uid]
}

func (s *service) converse(socket *net.UnixConn) {
	conn := wire.FromSocket(socket)
	conn.Limit = maxRequestSize
	defer conn.Close()
	reply := func(m wire.Message, err error) bool {
		if err != nil {
			m = &wire.Failed{Cause: "cordon-netd: " + err.Error(), Fix: voice.Fix(err)}
		}
		_ = socket.SetWriteDeadline(time.Now().Add(replyTimeout))
		return conn.Send(m) == nil
	}
	from, err := callerOf(socket)
	if err = cmp.Or(s.unable, err); err == nil {
		defer s.count(from.uid, -1)
		if s.count(from.uid, 1) > maxConnectionsEach {
			err = errTooMany
		}
	}
	for ok := reply(&wire.Done{}, err) && err == nil; ok; {
		request, fds, err := conn.ReceiveFiles()
		if ok = err == nil; ok {
			ok = reply(s.handle(from, request, fds))
		}
		wire.CloseAll(fds)
	}
}

// handle is every request that there is.
func (s *service) handle(from caller, request wire.Message, fds []int) (wire.Message, error) {
	switch request := request.(type) {
	case *wire.Enclose:
		if len(fds) != 1 {
			return nil, errors.New("a launch is opened with one pidfd")
		}
		return &wire.Done{}, s.enclose(from, fds[0])
	case *wire.Update:
		if err := checkUpdate(request); err != nil {
			return nil, err
		}
		return &wire.Done{}, s.update(from, request)
	case *wire.ListAttempts:
		attempts, err := s.attempts(from)
		return &wire.Attempts{List: attempts}, err
	case *wire.Version:
		return &wire.Version{Text: version.String()}, nil
	case *wire.Release:
		return &wire.Done{}, s.release(from)
	}
	return nil, errors.New("unknown request")
}

package launch

import (
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/claude"
	"cordon/internal/plan"
	"cordon/internal/voice"
	"cordon/internal/wire"
)

const (
	maxVisitors  = 256 // connections from inside at once; more wait in the kernel's queue
	maxReading   = 4   // messages being read or judged, which bounds memory
	maxCall      = 64 << 10
	knockTimeout = 10 * time.Second
)

// serveDoor answers the one socket that leads out of the sandbox: the hook, the
// features' services and ssh's agent share it, since each socket costs a launch
// a mount. It returns only when it can no longer work.
func (l *live) serveDoor() error {
	visitors, reading := make(chan struct{}, maxVisitors), make(chan struct{}, maxReading)
	for {
		visitors <- struct{}{}
		conn, err := l.sockets.Guard.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return err
		}
		go func() {
			defer func() { <-visitors }()
			if err != nil {
				time.Sleep(50 * time.Millisecond) // out of descriptors
				return
			}
			defer conn.Close()
			if serve := l.admit(conn, reading); serve != nil {
				_ = conn.SetDeadline(time.Time{})
				serve(conn)
			}
		}()
	}
}

// admit finds out what a visitor wants, and returns what serves it, or nil.
func (l *live) admit(conn *net.UnixConn, reading chan struct{}) func(*net.UnixConn) {
	// An agent message starts with the high byte of a length, HTTP with a letter, and ours with a version.
	// ssh may hold its connection open for long before it asks anything.
	if first, ok := peek(conn); !ok {
		return nil
	} else if first == 0 || first >= 'A' {
		for _, f := range l.features {
			if first == 0 && f.agent != nil {
				return f.agent
			} else if first != 0 && f.web != nil {
				return f.web
			}
		}
		return nil
	}
	reading <- struct{}{}
	defer func() { <-reading }()
	_ = conn.SetDeadline(time.Now().Add(knockTimeout))
	framed := wire.FromSocket(conn)
	message, _ := framed.Receive()
	switch m := message.(type) {
	case *wire.Judge:
		return l.judgeCall([]byte(m.Payload))
	case *wire.Call:
		if frame, err := wire.Marshal(m); err == nil && len(frame) <= maxCall {
			return func(conn *net.UnixConn) { l.answerCall(conn, m) }
		}
		_ = framed.Send(&wire.Failed{Cause: fmt.Sprintf("the arguments are past the limit of %d KiB", maxCall>>10)})
	}
	return nil
}

func peek(conn *net.UnixConn) (first byte, ok bool) {
	raw, _ := conn.SyscallConn() // fails only for a nil connection
	var buf [1]byte
	_ = raw.Read(func(fd uintptr) bool {
		n, _, err := unix.Recvfrom(int(fd), buf[:], unix.MSG_PEEK)
		ok = n == 1
		return !errors.Is(err, unix.EAGAIN)
	})
	return buf[0], ok
}

func (l *live) answerCall(conn *net.UnixConn, call *wire.Call) {
	serve, err := l.service(call.Service)(call.Args)
	if err != nil {
		cause := err.Error()
		if fix := voice.Fix(err); fix != "" {
			cause += "; fix: " + fix
		}
		_ = wire.FromSocket(conn).Send(&wire.Failed{Cause: voice.Printable(cause)})
	} else if wire.FromSocket(conn).Send(&wire.Done{}) == nil && serve != nil {
		serve(conn)
	}
}

func (l *live) service(name string) service {
	if name == claude.Briefing {
		return func([]string) (func(*net.UnixConn), error) { return l.brief, nil }
	}
	for _, f := range l.features {
		if s := f.services[name]; s != nil {
			return s
		}
	}
	return func([]string) (func(*net.UnixConn), error) { return nil, fmt.Errorf("there is no service %.40q", name) }
}

func (l *live) brief(conn *net.UnixConn) {
	for _, f := range l.features {
		if f.brief != nil {
			for _, line := range f.brief() {
				voice.Say(conn, line)
			}
		}
	}
}

// serviceTool is a program inside that hands its arguments and streams to a service.
func serviceTool(p *plan.Plan, name, service string) plan.File {
	return plan.File{Name: name, Content: "#!/bin/sh\nexec " + voice.Word(p.Stub()) + " call " + service + ` "$@"` + "\n"}
}

package wrapper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/kernel"
	"cordon/internal/plan"
	"cordon/internal/voice"
	"cordon/internal/wire"
	"cordon/render"
)

const setupTimeout = time.Minute

// Launch is one guest, from Begin to Close.
type Launch struct {
	program *os.File
	pid     int
	conn    *wire.Conn
	job     job
	engine  Engine
	decoys  []plan.Dest

	updating sync.Mutex
	network  network
	gateway  Gateway
	ports    plan.Gateway
	early    []int // gateway sockets that are open, and not yet served

	spawned  func() error // waits until the guest exists
	prepared func() error // waits until its network is ready for rules
	signals  func() <-chan os.Signal

	replies chan []int      // from a running guest, to Open requests
	alive   context.Context // ends with the first reason why the launch cannot go on
	fail    context.CancelCauseFunc
}

// background starts work, and returns a function that waits for its result.
func background[T any](work func() T) func() T {
	result := sync.OnceValue(work)
	go result()
	return result
}

// Begin starts a guest from the folder of cordon's programs and returns at
// once, so that the kernel makes the namespaces while the caller makes the plan.
func Begin(engine Engine, programs string, user plan.User) *Launch {
	l := &Launch{engine: engine, network: engine.network, job: job{ownGroup: !kernel.ProbeLandlock().Scopes()}}
	l.alive, l.fail = context.WithCancelCause(context.Background())
	l.spawned = background(func() (err error) {
		if l.program, err = openGuest(programs); err != nil {
			return err
		}
		if err := l.spawn(user); err != nil {
			return err
		}
		l.network.begin(l)
		return l.conn.SetDeadline(time.Now().Add(setupTimeout))
	})
	l.prepared = background(func() error {
		if err := l.spawned(); err != nil {
			return err
		}
		return l.network.prepare(l)
	})
	return l
}

// Confine builds the sandbox and runs the self-check, which keeps its decoy
// file in a folder that the plan must not share.
func (l *Launch) Confine(p *plan.Plan, gateway Gateway, decoyDir string) error {
	if err := l.spawned(); err != nil {
		return err
	}
	mounts := render.Mounts(p)
	// In a nested user namespace, root's stand-in could give a file capabilities that hold on the host.
	_ = l.conn.Send(&wire.Setup{Mounts: mounts, Sockets: p.Sockets, Dir: p.Command.Dir, NestUsers: !p.User.StandsInForRoot})
	if err := l.sendTrees(mounts, p.User); err != nil {
		return err
	}
	l.signals = background(kernel.CatchRelayed)
	if err := l.prepared(); err != nil {
		return l.explain(err)
	}
	l.gateway = gateway
	if err := l.Update(p.Network); err != nil {
		return l.explain(err)
	}
	return l.explain(l.selfCheck(p, decoyDir))
}

// Fail ends the launch, because something that it relies on has stopped working.
func (l *Launch) Fail(err error) { l.fail(err) }

// Start runs the command. After it, Update may be called from another goroutine.
func (l *Launch) Start(command plan.Command) error {
	command.Pipes = slices.DeleteFunc(slices.Clone(command.Pipes), func(fd int) bool { return !isInheritedPipe(fd) })
	l.signals()
	l.job.begin(l.pid)
	l.replies = make(chan []int, 1)
	return l.explain(errors.Join(l.conn.SetDeadline(time.Time{}), l.conn.Send(&wire.Start{Command: command}, command.Pipes...)))
}

// isInheritedPipe is false for cordon's own descriptors, which all close on exec.
func isInheritedPipe(fd int) bool {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC == 0 && isPipe(fd)
}

// Wait stands in for the command until it ends. By then nothing runs inside.
func (l *Launch) Wait() (syscall.WaitStatus, error) {
	go func() {
		for {
			select {
			case sig := <-l.signals():
				l.job.received(sig.(syscall.Signal))
				_ = l.conn.Send(&wire.Signal{Number: sig.(syscall.Signal)}) // the loop below notices a dead guest
			case <-l.alive.Done():
				l.conn.Close()
				return
			}
		}
	}()
	for {
		m, fds, err := l.conn.ReceiveFiles()
		switch m := m.(type) {
		case *wire.Exited:
			return m.Status, nil
		case *wire.Stopped:
			if m.Confirmed {
				l.job.stop(m.By)
			} else {
				_ = l.conn.Send(&wire.ConfirmStop{})
			}
		case *wire.Opened:
			select {
			case l.replies <- fds:
				continue
			default:
			}
		case *wire.Failed:
			err = m
		}
		if wire.CloseAll(fds); err != nil {
			return 0, l.explain(err)
		}
	}
}

// explain turns a break in the conversation with the guest into its cause.
func (l *Launch) explain(err error) error {
	var failed *wire.Failed
	switch {
	case err == nil:
		return nil
	case l.alive.Err() != nil:
		return context.Cause(l.alive)
	case errors.As(err, &failed):
		if err = voice.Advise(err, failed.Fix); failed.Status != 0 {
			return &ExitError{err, int(failed.Status)}
		}
		return err
	case errors.Is(err, wire.ErrVersion):
		return voice.Advise(fmt.Errorf("%s: %w", l.program.Name(), err), "install cordon again with `make install`")
	case errors.Is(err, io.EOF) || errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET):
		return voice.Advise(fmt.Errorf("the sandbox's first process, %s, died", l.program.Name()), "if nothing killed it, install cordon again with `make install`")
	}
	return err
}

// Close ends whatever still runs inside, and waits until it is gone.
func (l *Launch) Close() {
	l.fail(os.ErrClosed)
	if _ = l.spawned(); l.pid > 0 {
		_ = unix.Kill(l.pid, unix.SIGKILL)
		reap(l.pid)
		l.job.end()
		l.updating.Lock()
		defer l.updating.Unlock()
		l.network.end()
	}
}

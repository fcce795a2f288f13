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

	"cordon/internal/host"
	"cordon/internal/kernel"
	"cordon/internal/plan"
	"cordon/internal/voice"
	"cordon/internal/wire"
)

const setupTimeout = time.Minute

// sandbox is the part in which operating systems differ.
type sandbox interface {
	// begin may start the guest before there is a plan, and returns at once.
	begin(l *Launch, programs string, user plan.User)
	// confine returns once the guest has passed the self-check.
	confine(p *plan.Plan, gateway Gateway, decoyDir string) error
	// serve runs beside the command; notes are what the user should hear of it.
	serve()
	notes() []string
	update(plan.Network) error
	attempts() ([]plan.Attempt, error)
	// settle waits until nothing more will be started; end runs once the guest is gone.
	settle()
	end()
}

// Engine is a way to start a plan that is available now.
type Engine struct {
	Name plan.Engine
	Why  string

	sandbox sandbox
}

// Choose returns the engine that was asked for, or else the best there is. One
// that is asked for and missing is an error, never a reason to use another.
func Choose(asked plan.Engine) (Engine, error) {
	if host.OnMacOS() {
		return chooseSeatbelt(asked)
	}
	return chooseLinux(asked)
}

// Launch is one guest, from Begin to Close.
type Launch struct {
	sandbox sandbox
	program *os.File
	pid     int
	conn    *wire.Conn
	job     job
	decoys  []plan.Dest
	signals func() <-chan os.Signal

	meanwhile, afterExit []func()

	updating sync.Mutex
	replies  chan []int      // from a running guest, to Open requests
	alive    context.Context // ends with the first reason why the launch cannot go on
	fail     context.CancelCauseFunc
}

// background starts work, and returns a function that waits for its result.
func background[T any](work func() T) func() T {
	result := sync.OnceValue(work)
	go result()
	return result
}

// Begin starts a guest from the folder of cordon's programs and returns at
// once, so that the kernel can work while the caller makes the plan.
func Begin(engine Engine, programs string, user plan.User) *Launch {
	l := &Launch{sandbox: engine.sandbox}
	l.alive, l.fail = context.WithCancelCause(context.Background())
	l.sandbox.begin(l, programs, user)
	return l
}

func refuseFolderStreams() error {
	for fd := range 3 {
		var st unix.Stat_t
		if unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR {
			return voice.Advise(fmt.Errorf("descriptor %d is a folder, which would lead out of the sandbox", fd), "redirect from a file or a pipe instead")
		}
	}
	return nil
}

// connect makes the guest's end of the conversation, for it to inherit.
func (l *Launch) connect() (theirs int, err error) {
	if err := refuseFolderStreams(); err != nil {
		return -1, err
	}
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return -1, os.NewSyscallError("socketpair", err)
	}
	unix.CloseOnExec(pair[0])
	unix.CloseOnExec(pair[1])
	if l.conn, err = wire.NewConn(pair[0]); err != nil {
		return -1, err
	}
	return pair[1], nil
}

// Confine builds the sandbox and runs the self-check, which keeps its decoy
// file in a folder that the plan must not share.
func (l *Launch) Confine(p *plan.Plan, gateway Gateway, decoyDir string) error {
	p.Command.Pipes = slices.DeleteFunc(p.Command.Pipes, func(fd int) bool { return !isInheritedPipe(fd) })
	if len(p.Command.Pipes) > wire.MaxFiles {
		return voice.Advise(fmt.Errorf("the arguments name %d pipes, and the limit is %d", len(p.Command.Pipes), wire.MaxFiles), "pass files in the project instead")
	}
	l.signals = background(kernel.CatchRelayed)
	return l.explain(l.sandbox.confine(p, gateway, decoyDir))
}

// Meanwhile has Confine start work once it only waits for the guest. Any sooner,
// the work would take a processor from the guest.
func (l *Launch) Meanwhile(work func()) { l.meanwhile = append(l.meanwhile, work) }

func (l *Launch) startMeanwhile() {
	for _, work := range l.meanwhile {
		go work()
	}
	l.meanwhile = nil
}

// Update gives the kernel new network rules, in one step.
func (l *Launch) Update(n plan.Network) error {
	l.updating.Lock()
	defer l.updating.Unlock()
	if l.alive.Err() != nil {
		return context.Cause(l.alive)
	}
	return l.sandbox.update(n)
}

// Attempts returns the addresses on which the kernel ruled without the gateway.
// A later call may repeat some.
func (l *Launch) Attempts() ([]plan.Attempt, error) {
	l.updating.Lock()
	defer l.updating.Unlock()
	attempts, err := l.sandbox.attempts()
	return slices.DeleteFunc(attempts, func(a plan.Attempt) bool { return slices.Contains(l.decoys, a.Dest) }), err
}

// Notes returns what the user should hear when the launch ends.
func (l *Launch) Notes() []string { return l.sandbox.notes() }

// Fail ends the launch, because something that it relies on has stopped working.
func (l *Launch) Fail(err error) { l.fail(err) }

// Start runs the command. After it, Update may be called from another goroutine.
func (l *Launch) Start(command plan.Command) error {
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

// Wait stands in for the command until it ends.
func (l *Launch) Wait() (syscall.WaitStatus, error) {
	defer close(l.replies) // a request that the guest will never answer must not hold up the exit
	go l.sandbox.serve()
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
				l.job.noteStop()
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
	if l.sandbox.settle(); l.pid > 0 {
		_ = unix.Kill(l.pid, unix.SIGKILL)
		kernel.Reap(l.pid)
		l.job.end()
		for _, finish := range l.afterExit {
			finish()
		}
		l.updating.Lock()
		defer l.updating.Unlock()
		l.sandbox.end()
	}
}

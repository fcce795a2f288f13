package launch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"cordon/internal/ask"
	"cordon/internal/broker"
	"cordon/internal/broker/link"
	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/running"
	"cordon/internal/voice"
)

// ServeBroker serves the broker's tools on stdio, in one role, until the client leaves.
func (s *Scope) ServeBroker(role string) (err error) {
	l := &live{Scope: s, command: "broker", desk: ask.Desk{Dialog: ask.Dialog(s.Dirs)}}
	site := &brokerSite{live: l, alone: true}
	if l.access, err = s.Load(); err != nil {
		return err
	}
	if role != policy.MainRole && l.access.Powers(role).Rule == nil {
		voice.Say(os.Stderr, fmt.Sprintf("no policy lists the role %q, so it has only permissions and explain", role))
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	server, err := s.mcpCommand(ctx)
	if err != nil {
		return err
	}
	if l.sockets, err = running.Register(s.Dirs, ""); err != nil {
		return voice.Advise(err, s.stateFix())
	}
	defer l.sockets.Close()
	handlers := DeskHandlers(&l.desk)
	maps.Copy(handlers, site.passingHandlers())
	handlers[tellReload] = func([]string) ([]byte, error) { return nil, site.editPassing(slices.Clip) }
	go l.sockets.Serve(handlers)

	request := Request{Args: []string{l.command}}
	l.beginLog(request)
	if _, err := l.log(); err != nil {
		return err
	}
	stream, err := startLinked(server)
	if err == nil {
		broker.New(site, s.Dirs, false).Serve(stream, role)
		stream.Close()
		if err = server.Wait(); ctx.Err() != nil {
			err = nil // told to end
		}
	}
	l.endLog(request, 0, err)
	return err
}

func (s *Scope) mcpCommand(ctx context.Context) (*exec.Cmd, error) {
	program, err := s.mcpProgram()
	if err != nil {
		return nil, err
	}
	cmd, err := s.Dirs.Command(ctx, host.Program{Name: program, Args: []string{"child"}})
	if err != nil {
		return nil, voice.Advise(errors.New(program+" cannot be run, or lies where a sandbox could write"), "run `cordon install`, and use the cordon that it installs")
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd, nil
}

// startLinked gives a program one end of a socket, as descriptor 3, and returns the other.
func startLinked(cmd *exec.Cmd) (net.Conn, error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), link.Service), os.NewFile(uintptr(fds[1]), link.Service)
	defer theirs.Close()
	conn, err := net.FileConn(ours)
	ours.Close() // the copy is not inherited
	if err != nil {
		return nil, err
	}
	cmd.ExtraFiles = []*os.File{theirs}
	return conn, cmd.Start()
}

// policyAlone looks at the files at each call, since nothing watches them.
func (b *brokerSite) policyAlone() (*policy.Policy, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.current != nil && !b.stamps.Changed() {
		if expiry := b.current.NextExpiry(); expiry.IsZero() || host.Now().Before(expiry) {
			return b.current, nil
		}
	}
	b.current = nil
	access, err := b.afresh().Load()
	if err != nil {
		return nil, err
	}
	b.current, b.stamps = policy.New(slices.Concat(access.Rules, b.passing), host.Now()), access.stamps
	return b.current, nil
}

// JoinBroker replaces this process, which runs inside a launch, with a server for that launch's broker.
func JoinBroker(role string) error {
	self, err := host.Self()
	if err != nil {
		return err
	}
	var p plan.Plan
	if host.OnMacOS() {
		p.Engine, p.MacOS.Scratch = plan.Seatbelt, filepath.Dir(filepath.Clean(os.Getenv("TMPDIR")))
	}
	program, err := (&Scope{Self: self}).mcpProgram()
	if err != nil {
		return err
	}
	return fmt.Errorf("cannot run %s: %w", program, syscall.Exec(program, []string{program, "door", p.Door(), role}, os.Environ()))
}

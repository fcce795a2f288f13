package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"cordon/internal/claude"
	"cordon/internal/gateway"
	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/project"
	"cordon/internal/running"
	"cordon/internal/toolchain"
	"cordon/internal/voice"
	"cordon/wrapper"
)

// Request is one launch.
type Request struct {
	Args   []string    // with the program's name first; none to stop after the self-check
	Client bool        // Args are for the real client, which is yet to be found
	Engine plan.Engine // "" chooses

	scratch string // stands in for the state folder
}

// Trial runs the self-check outside any project, and leaves nothing on disk.
func Trial() error {
	scratch, err := os.MkdirTemp("", "cordon-trial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	_, err = Run(Request{scratch: scratch})
	return err
}

// Run confines a command and returns how it ended. On an error it either never
// started, or has been ended.
func Run(request Request) (syscall.WaitStatus, error) {
	l := &live{noted: map[plan.Dest]bool{}}
	status, err := l.run(request)
	if len(request.Args) > 0 {
		l.endLog(request, status, err)
	}
	l.close()
	return status, err
}

func (l *live) run(request Request) (syscall.WaitStatus, error) {
	engine, err := wrapper.Choose(request.Engine)
	if err != nil {
		return 0, err
	}
	self, err := host.Self()
	if err != nil {
		return 0, err
	}
	l.sandbox, l.engine, l.names = wrapper.Begin(engine, filepath.Dir(self), launchUser()), engine.Name, gateway.NewNames(engine.Name)
	p, err := l.prepare(request)
	if err != nil {
		return 0, err
	}
	if len(request.Args) > 0 {
		l.beginLog(request)
	}
	l.gateway = gateway.New(l.access.Policy, l.names, l.record)
	if l.front != nil {
		go func() { l.sandbox.Fail(fmt.Errorf("the gateway stopped: %w", l.gateway.ServeFront(l.front))) }()
	}
	if err := l.start(request, p); err != nil || len(request.Args) == 0 {
		return 0, err
	}
	return l.supervise()
}

// close waits for the guest last, since the kernel takes a while to take it down.
func (l *live) close() {
	if l.sockets != nil {
		l.sockets.Close()
	}
	if l.sandbox != nil {
		l.sandbox.Close()
	}
	if l.scratch != "" {
		_ = os.RemoveAll(l.scratch) // or else by the next launch
	}
}

// start confines the guest, checks it, and only then starts the command.
func (l *live) start(request Request, p *plan.Plan) error {
	go func() { l.sandbox.Fail(fmt.Errorf("the guard stopped: %w", l.serveGuard(p))) }()
	if err := l.sandbox.Confine(p, l.gateway, l.Dirs.State); err != nil || len(request.Args) == 0 {
		return err
	}
	if _, err := l.log(); err != nil {
		return err
	}
	l.announce(request)
	l.handBack = l.shareConversations(request)
	return l.sandbox.Start(p.Command)
}

func (l *live) stateFix() string {
	return "make sure that " + l.Dirs.State + " is writable and has room"
}

// prepare makes the plan, and what it needs on disk.
func (l *live) prepare(request Request) (*plan.Plan, error) {
	var err error
	if l.Scope, err = Here(); err != nil {
		return nil, err
	}
	// They must exist to be hidden.
	own := []string{l.Dirs.State, l.Dirs.Config}
	if request.scratch != "" {
		own, l.Dirs.State, l.Project = nil, request.scratch, project.Project{}
	}
	for _, dir := range own {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, voice.Advise(err, "make "+dir+" writable, or move it with XDG_STATE_HOME or XDG_CONFIG_HOME")
		}
	}
	l.resolver = host.Resolver{}
	command := plan.Command{Args: request.Args}
	var named []policy.Rule
	if request.Client {
		named = claude.NamedPaths(request.Args[1:], l.Base())
	} else if len(request.Args) > 0 {
		command.Path = request.Args[0]
	}
	if l.access, err = l.Load(named...); err != nil {
		return nil, err
	}
	if request.Client {
		if err := l.checkClient(&command, named); err != nil {
			return nil, err
		}
	}
	finish, guardPath := refreshEtcLinks, ""
	if l.MacOS {
		if l.scratch, err = makeScratch(); err != nil {
			return nil, err
		}
		if l.front, err = gateway.Listen(); err != nil {
			return nil, err
		}
		finish, guardPath = furnishMacOS, filepath.Join(l.scratch, plan.GuardSocket)
	}
	if l.sockets, err = running.Register(l.Dirs, guardPath); err != nil {
		return nil, voice.Advise(err, l.stateFix())
	}
	p, err := l.Plan(l.access, Draft{l.engine, command, request.Client, l.names, l.front, l.scratch, l.sockets.GuardPath})
	if err != nil {
		return nil, err
	}
	return p, voice.Advise(errors.Join(l.furnish(len(request.Args) > 0), finish(p)), l.stateFix())
}

// furnish readies the private home. The self-check alone needs only the folder.
func (l *live) furnish(forCommand bool) error {
	private := l.home(l.access)
	if !forCommand {
		return private.Refresh(nil)
	}
	for _, rule := range l.access.Rules {
		if rule.Kind == policy.Write && !rule.Deny {
			if err := l.Dirs.MarkWritable(rule.Path); err != nil {
				return err
			}
		}
	}
	if err := private.Refresh(slices.Concat(l.client.Seeds(l.Project.Root, l.Project.Main), toolchain.Seeds(l.Dirs))); err != nil {
		return err
	}
	l.login = l.client.Login(private)
	return l.login.Sync()
}

func (l *live) announce(request Request) {
	if l.Project.Root == "" {
		line := l.Dirs.Short(l.Dir) + " cannot be a project, so this launch sees only a private home"
		if request.Client {
			line += "; to work here with permission prompts on, run " + l.access.Client.Path
		}
		voice.Say(os.Stderr, line)
	}
	if len(l.access.Untrusted) > 0 {
		voice.Say(os.Stderr, "the grants in .cordon.toml do not apply until you run: cordon trust")
	}
}

func (l *live) supervise() (syscall.WaitStatus, error) {
	go l.sockets.Serve(l.reload)
	go l.watch()
	status, err := l.sandbox.Wait()
	if syncErr := l.login.Sync(); syncErr != nil {
		voice.Report(os.Stderr, fmt.Errorf("could not keep your login in step: %w", syncErr))
	}
	l.handBack()
	if problem := errors.Join(l.recordKernelRefusals(), l.brokenPolicy()); problem != nil && err == nil {
		voice.Report(os.Stderr, problem)
	}
	for _, line := range append(l.summary.Lines(l.moot), l.sandbox.Notes()...) {
		voice.Say(os.Stderr, line)
	}
	return status, err
}

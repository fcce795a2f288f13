package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"cordon/internal/ask"
	"cordon/internal/claude"
	"cordon/internal/gateway"
	"cordon/internal/guard"
	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/project"
	"cordon/internal/running"
	"cordon/internal/voice"
	"cordon/wrapper"
)

// Request is one launch.
type Request struct {
	Args     []string    // with the program's name first; none to stop after the self-check
	Client   bool        // Args are for the real client, which is yet to be found
	Engine   plan.Engine // "" chooses
	Snapshot bool        // save the project first, as is always done for the client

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
	for _, f := range l.features {
		// Only in a pid namespace has the guest ended everything before it reports.
		if f.ended != nil && l.started && err == nil && !l.MacOS {
			f.ended()
		}
	}
	l.close()
	l.finish(err)
	return status, err
}

func (l *live) run(request Request) (syscall.WaitStatus, error) {
	engine, err := ChooseEngine(request.Engine)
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
		l.sandbox.Meanwhile(func() { _, _ = l.log() }) // start waits for the result
	}
	l.gateway = gateway.New(l.access.Policy, l.names, l.record)
	if l.front != nil {
		go func() { l.sandbox.Fail(fmt.Errorf("the gateway stopped: %w", l.gateway.ServeFront(l.front))) }()
	}
	if err := l.start(request, p); err != nil || len(request.Args) == 0 {
		return 0, err
	}
	go l.sockets.Serve(l.handlers())
	go l.watch()
	go l.tend()
	status, err := l.sandbox.Wait()
	l.ended = err == nil && !status.Signaled()
	l.lastProblem = errors.Join(l.recordKernelRefusals(), l.brokenPolicy())
	return status, err
}

// close returns once nothing runs inside.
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
	l.judge = sync.OnceValue(func() *guard.Judge { return l.judgeFor(p) })
	if err := l.sandbox.Confine(p, l.gateway, l.Dirs.State); err != nil || len(request.Args) == 0 {
		return err
	}
	if _, err := l.log(); err != nil {
		return err
	}
	l.announce(request)
	for _, f := range l.features {
		if f.start != nil {
			if err := f.start(); err != nil {
				return err
			}
		}
	}
	l.started = true
	go func() { l.sandbox.Fail(fmt.Errorf("the guard stopped: %w", l.serveDoor())) }()
	return l.sandbox.Start(p.Command)
}

func (s *Scope) stateFix() string {
	return "make sure that " + s.Dirs.State + " is writable and has room"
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
	if err := l.checkSystemInstall(); err != nil {
		return nil, err
	}
	l.desk.Dialog, l.ladder = ask.Dialog(l.Dirs), l.newLadder()
	l.features = l.enlist(request)
	for _, f := range l.features {
		if f.arrive != nil {
			if err := f.arrive(); err != nil {
				return nil, err
			}
		}
	}
	l.resolver = host.Resolver{}
	command := plan.Command{Args: request.Args}
	var named []policy.Rule
	if request.Client {
		named = claude.NamedPaths(request.Args[1:], l.Base())
	} else if len(request.Args) > 0 {
		command.Path, l.command = request.Args[0], filepath.Base(request.Args[0])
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
	if err := l.furnish(len(request.Args) > 0); err != nil {
		return nil, voice.Advise(err, l.stateFix())
	}
	for _, f := range l.features {
		if f.prepare != nil {
			if err := f.prepare(p); err != nil {
				return nil, err
			}
		}
	}
	if len(p.Tools) > 0 && !l.MacOS { // where it always is
		p.Command.Setenv("PATH", p.ToolDir()+":"+cmp.Or(p.Command.Getenv("PATH"), "/usr/bin:/bin"))
	}
	return p, voice.Advise(finish(p), l.stateFix())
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
	return private.Refresh(slices.Concat(l.client.Seeds(l.Project.Root, l.Project.Main), l.toolchainSeeds()))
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

// finish lets the features end, and says what there is to say.
func (l *live) finish(failure error) {
	if l.started {
		if l.lastProblem != nil && failure == nil {
			voice.Report(os.Stderr, l.lastProblem)
		}
		for _, f := range l.features {
			if f.finish != nil {
				say(f.finish())
			}
		}
		say(append(l.summary.Lines(l.moot), l.sandbox.Notes()...))
	}
	for _, f := range l.features {
		if f.release != nil {
			f.release()
		}
	}
}

func say(lines []string) {
	for _, line := range lines {
		voice.Say(os.Stderr, line)
	}
}

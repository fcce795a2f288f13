package launch

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/gateway"
	"cordon/internal/home"
	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/toolchain"
	"cordon/wrapper"
)

// standInID is the user and group that a launch by root runs as. No
// distribution assigns it, and it fits a container's range of 65536.
const standInID = 65533

func launchUser() plan.User {
	if os.Geteuid() == 0 && !host.OnMacOS() {
		return plan.User{UID: standInID, GID: standInID, StandsInForRoot: true}
	}
	return plan.User{UID: os.Geteuid(), GID: os.Getegid()}
}

// Draft is what is settled before a plan is made.
type Draft struct {
	Engine  plan.Engine
	Command plan.Command
	Client  bool // the command is the client
	Names   *gateway.Names
	Front   *gateway.Front // macOS only
	Scratch string         // macOS only
	Guard   string         // the guard's socket
}

// Preview returns the plan of a launch that is not going to run, with examples
// for what is chosen at launch.
func (s *Scope) Preview(engine plan.Engine) (*plan.Plan, error) {
	s.MacOS = engine == plan.Seatbelt
	access, err := s.Load()
	if err != nil {
		return nil, err
	}
	front := &gateway.Front{Port: plan.PrivateGatewayPort}
	draft := Draft{Engine: engine, Names: gateway.NewNames(engine), Front: front, Scratch: filepath.Join(scratchRoot(), "launch")}
	if draft.Guard = filepath.Join(s.Dirs.State, "run", "launch.guard"); s.MacOS {
		draft.Guard = filepath.Join(draft.Scratch, plan.GuardSocket)
	}
	return s.Plan(access, draft)
}

// Plan returns what a launch would get. It changes nothing on disk.
func (s *Scope) Plan(a *Access, draft Draft) (p *plan.Plan, err error) {
	p = &plan.Plan{Engine: draft.Engine, Command: draft.Command, User: launchUser(), Home: s.Dirs.Home, PrivateHome: s.home(a).Dir(), Terminal: terminal()}
	// The state folder may lie behind a link, and neither mounts nor profiles follow any.
	own := s.resolveAll(p.PrivateHome, s.etcLinksDir(), draft.Guard, filepath.Join(filepath.Dir(s.Self), wrapper.GuestName))
	p.PrivateHome, p.EtcLinks, p.Guard = own[0], own[1], plan.Guard{Socket: own[2], Program: own[3]}
	homeInside := p.Home
	if s.MacOS {
		homeInside = p.PrivateHome
	}
	if p.Command.Dir = s.Dir; s.Project.Root == "" {
		p.Command.Dir = homeInside
	}
	account, _ := host.Account(os.Geteuid())
	account.Name = cmp.Or(account.Name, os.Getenv("USER"), "user")
	env := []string{"HOME=" + homeInside, "PWD=" + p.Command.Dir, "USER=" + account.Name, "LOGNAME=" + account.Name}
	p.Command.Pipes = namedDescriptors(p.Command.Args)
	if s.MacOS {
		err = s.planMacOS(p, a, draft, env)
	} else {
		p.Command.Env, p.Etc = s.environment(a, env...), etcFiles(p, account)
		p.Network, err = network(a.Policy, draft.Engine, draft.Names)
	}
	if err = cmp.Or(err, s.addPaths(p, a)); err != nil {
		return nil, err
	}
	return p, s.planFeatures(p, a, draft)
}

func (s *Scope) home(a *Access) home.Home {
	return home.Home{State: s.projectState(), MayCopy: func(path string) bool {
		place, err := new(host.Resolver).Resolve(path)
		verdict := a.File(policy.Read, place.Path)
		return err == nil && !s.Dirs.Steerable(place) && (verdict.Allowed || verdict.Grantable())
	}}
}

// environment starts from the variables that cordon sets itself.
func (s *Scope) environment(a *Access, env ...string) []string {
	own := len(env)
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		verdict := a.Variable(name)
		if !verdict.Allowed || slices.ContainsFunc(env[:own], func(v string) bool { return strings.HasPrefix(v, name+"=") }) {
			continue
		}
		switch {
		case name == "PATH":
			dirs := slices.DeleteFunc(filepath.SplitList(value), func(dir string) bool { return filepath.Clean(dir) == s.Dirs.Shims() })
			value = strings.Join(dirs, ":")
		case verdict.Rule.Source.Layer == policy.Default && !strings.HasPrefix(name, "ANTHROPIC_"):
			value = toolchain.WithoutPasswords(value)
		}
		env = append(env, name+"="+value)
	}
	return env
}

// namedDescriptors finds the shell's <(...) among the arguments.
func namedDescriptors(args []string) (fds []int) {
	for _, arg := range args {
		if _, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(arg, "--") {
			arg = value
		}
		fd, err := strconv.Atoi(filepath.Base(arg))
		if dir := filepath.Dir(arg); err == nil && fd > 2 && (dir == "/dev/fd" || dir == "/proc/self/fd") && !slices.Contains(fds, fd) {
			fds = append(fds, fd)
		}
	}
	return fds
}

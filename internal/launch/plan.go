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
)

// standInID is the user and group that a launch by root runs as. No
// distribution assigns it, and it fits a container's range of 65536.
const standInID = 65533

func launchUser() plan.User {
	if os.Geteuid() == 0 {
		return plan.User{UID: standInID, GID: standInID, StandsInForRoot: true}
	}
	return plan.User{UID: os.Geteuid(), GID: os.Getegid()}
}

// Plan returns what a launch of command would get. It changes nothing on disk.
func (s *Scope) Plan(a *Access, engine plan.Engine, command plan.Command, names *gateway.Names) (*plan.Plan, error) {
	p := &plan.Plan{Engine: engine, Command: command, User: launchUser(), Home: s.Dirs.Home, PrivateHome: s.home(a).Dir(), Terminal: terminal()}
	if p.Command.Dir = s.Dir; s.Project.Root == "" {
		p.Command.Dir = s.Dirs.Home
	}
	account, _ := host.Account(os.Geteuid())
	account.Name = cmp.Or(account.Name, os.Getenv("USER"), "user")
	p.Command.Env = s.environment(a, "HOME="+p.Home, "PWD="+p.Command.Dir, "USER="+account.Name, "LOGNAME="+account.Name)
	p.Command.Pipes = namedDescriptors(command.Args)
	p.Etc, p.EtcLinks = etcFiles(p, account), s.etcLinksDir()
	s.client.AddTo(p)
	var err error
	if p.Network, err = network(a.Policy, engine, names); err != nil {
		return nil, err
	}
	return p, s.addPaths(p, a)
}

func (s *Scope) home(a *Access) home.Home {
	return home.Home{State: s.Dirs.ProjectState(cmp.Or(s.Project.Main, s.Dirs.Home)), MayCopy: func(path string) bool {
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
	const maxPipes = 8
	for _, arg := range args {
		if _, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(arg, "--") {
			arg = value
		}
		fd, err := strconv.Atoi(filepath.Base(arg))
		if dir := filepath.Dir(arg); err == nil && fd > 2 && (dir == "/dev/fd" || dir == "/proc/self/fd") && len(fds) < maxPipes && !slices.Contains(fds, fd) {
			fds = append(fds, fd)
		}
	}
	return fds
}

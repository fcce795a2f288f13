// Package launch puts cordon together: it gathers the defaults of each feature
// and the user's policy for the current project, turns them into a plan, and
// runs that plan with a gateway beside it.
package launch

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"cordon/internal/claude"
	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/policyfile"
	"cordon/internal/project"
	"cordon/internal/toolchain"
	"cordon/internal/voice"
	"cordon/pathcheck"
)

// Scope is where a command was started: the user, the folder and its project.
type Scope struct {
	Dirs    host.Dirs
	Dir     string // the working folder, resolved
	Project project.Project
	Self    string // the running cordon
	MacOS   bool   // the policy is for macOS

	client   claude.Client
	tooling  *toolchain.Usage // found once, for the rules and the plan
	resolver host.Resolver
	reserved []string // the sandbox has its own, so no grant may cover them
	closed   []string // nothing in them can be a project or be written
}

// Here returns the scope of the working folder.
func Here() (*Scope, error) {
	dirs, err := host.FindDirs()
	if err != nil {
		return nil, err
	}
	s := &Scope{Dirs: dirs, client: claude.Find(dirs), MacOS: host.OnMacOS()}
	if s.Dir, err = syscall.Getwd(); err != nil {
		return nil, voice.Advise(fmt.Errorf("the working folder is gone: %w", err), "change to a folder that exists")
	}
	if s.Self, err = host.Self(); err != nil {
		return nil, voice.Advise(fmt.Errorf("cannot find cordon's own program: %w", err), "make sure that /proc is mounted")
	}
	configs := s.resolveAll(s.client.ConfigDirs()...)
	s.reserved = slices.Concat(s.resolveAll(dirs.Home, "/dev", "/etc", "/proc", "/run", "/tmp"), s.client.ConfigDirs(), configs)
	s.closed = slices.Concat(s.resolveAll("/proc", "/sys", dirs.Config, dirs.State, dirs.Data), configs)
	s.Project = project.Find(s.Dir, func(dir string) bool {
		return s.covered(dir) != "" || within(dir, s.closed) || policy.Within(dir, "/dev") && !policy.Within(dir, "/dev/shm")
	})
	return s, nil
}

func (s *Scope) resolveAll(paths ...string) []string {
	for i, path := range paths {
		if place, err := s.resolver.Resolve(path); err == nil {
			paths[i] = place.Path
		}
	}
	return paths
}

func within(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return policy.Within(path, dir) })
}

// covered returns a reserved path that sharing path would cover, or "".
func (s *Scope) covered(path string) string {
	for _, reserved := range s.reserved {
		if policy.Within(reserved, path) {
			return reserved
		}
	}
	return ""
}

// projectState is shared by a repository's work trees. With no project, it is home's.
func (s *Scope) projectState() string {
	return s.Dirs.ProjectState(cmp.Or(s.Project.Main, s.Dirs.Home))
}

// Base reads paths as typed on the command line.
func (s *Scope) Base() policy.Base { return policy.Base{Home: s.Dirs.Home, Dir: s.Dir} }

// Layers locates the project's policy files.
func (s *Scope) Layers() policyfile.Layers {
	return policyfile.Layers{Dirs: s.Dirs, Project: s.Project}
}

// Resolve follows the links in a path.
func (s *Scope) Resolve(path string) (host.Place, error) { return s.resolver.Resolve(path) }

// Access is the policy in force, with what was learned about its paths.
type Access struct {
	*policy.Policy
	Untrusted []policy.Rule   // the repository's grants that wait for `cordon trust`
	Client    pathcheck.Found // zero when there is none

	places   map[string]host.Place // by the rule's resolved path
	spelled  []host.Link           // other spellings of shared paths
	pinned   []string              // links on the way to protected paths
	passages []string              // links on the way to shared paths
	stamps   host.Stamps
}

// Load reads the policy. named is what the command line shares.
func (s *Scope) Load(named ...policy.Rule) (*Access, error) {
	loaded, err := s.Layers().Load()
	if err != nil {
		return nil, err
	}
	a := &Access{Untrusted: loaded.Untrusted, places: map[string]host.Place{}, stamps: loaded.Stamps}
	b := binder{Scope: s, access: a}
	chosen := slices.Concat(s.projectRules(), loaded.Rules)
	for _, rule := range chosen {
		if rule.Kind == policy.Write && !rule.Deny {
			b.writable = append(b.writable, rule.Path)
		}
	}
	a.Client, _ = s.search(func(place host.Place) bool {
		return s.Project.Root != "" && (policy.Within(place.Path, s.Project.Root) || slices.ContainsFunc(place.Links, func(l host.Link) bool { return policy.Within(l.Path, s.Project.Root) }))
	}).Real(&s.resolver)
	hidden, err := s.secretRules(chosen)
	if err != nil {
		return nil, err
	}
	groups := append([][]policy.Rule{named, chosen}, s.defaults(a.Client)...)
	rules, err := b.bind(slices.Concat(append(groups, s.featureRules(chosen), hidden)...))
	if err != nil {
		return nil, err
	}
	a.Policy = policy.New(rules, host.Now())
	return a, nil
}

func (s *Scope) search(avoid func(host.Place) bool) pathcheck.Search {
	dirs := append(filepath.SplitList(os.Getenv("PATH")), s.client.InstallDirs()...)
	return pathcheck.Search{Name: claude.Name, Dirs: dirs, Self: s.Self, Avoid: avoid}
}

// ErrNoClient is returned when only the shim answers to the client's name.
var ErrNoClient = voice.Advise(fmt.Errorf("the real %s is not on PATH or in a usual place outside this project", claude.Name),
	"install it, for example with: npm install -g @anthropic-ai/claude-code")

// FindClient looks for the real client without reading any policy.
func (s *Scope) FindClient() (pathcheck.Found, error) {
	found, ok := s.search(nil).Real(&s.resolver)
	if !ok {
		return found, ErrNoClient
	}
	return found, nil
}

// Outside returns the same user's scope with no project.
func (s *Scope) Outside() *Scope {
	outside := *s
	outside.Project = project.Project{}
	return &outside
}

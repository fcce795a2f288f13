package launch

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/review"
	"cordon/internal/toolchain"
	"cordon/internal/voice"
)

const (
	whyGitHooks  = "git on the host runs these hooks"
	whyGitConfig = "git on the host runs what this names"
	whyGitLink   = "it tells git on the host where its hooks are"

	syncGitService = "git-settings"
	lfsHookService = "git-lfs-hook"
)

// reviewFeature holds back what the launch leaves for the host to run.
func (l *live) reviewFeature(Request) feature {
	begin := func() (*review.Watch, error) { return nil, nil }
	var watch *review.Watch
	var hasLFS bool
	end := sync.OnceValue(func() review.Outcome { return watch.End() })
	return feature{
		arrive: func() error {
			l.Recover()
			return nil
		},
		prepare: func(p *plan.Plan) error {
			watched := l.watched(l.access, p)
			watched.Home, watched.Portables = p.PrivateHome, l.client.Portables(l.home(l.access), l.Dir, l.Project.Root, l.Project.Main)
			for path, name := range standIn(p, fmt.Sprintf("%x", time.Now().UnixNano())) {
				watched.StandIns[path] = filepath.Join(p.PrivateHome, name)
			}
			hasLFS = l.wrapGit(p, watched)
			begin = sync.OnceValues(func() (*review.Watch, error) { return l.reviews().Begin(watched) })
			l.sandbox.Meanwhile(func() { _, _ = begin() }) // start waits for the result
			return nil
		},
		start: func() (err error) {
			if watch, err = begin(); err != nil {
				return voice.Advise(fmt.Errorf("cannot record what the host would run: %w", err), l.stateFix())
			}
			return nil
		},
		services: map[string]service{
			syncGitService: func([]string) (func(*net.UnixConn), error) {
				watch.SyncGit()
				return nil, nil
			},
			lfsHookService: func(args []string) (func(*net.UnixConn), error) {
				if !hasLFS { // the hook would stop every push
					return nil, errors.New("git-lfs is not installed")
				}
				return nil, watch.AddLFSHook(strings.Join(args, ""))
			},
		},
		brief: func() []string {
			return []string{"Files that the user's machine would run unasked (git hooks and most of git's configuration, .claude settings, skills and commands, " +
				".mcp.json, .envrc, editor tasks) are moved aside if you change them, some within a second. Nothing is lost: write such a file once, " +
				"do not retry, and tell the user to accept it with `cordon review`."}
		},
		tick:   func() { watch.Tick() },
		ended:  func() { end() },
		finish: func() []string { return l.conclude(end(), true) },
		release: func() {
			if watch, _ := begin(); watch != nil {
				watch.Cancel()
			}
		},
	}
}

// wrapGit makes up for what git and git-lfs cannot write themselves.
func (s *Scope) wrapGit(p *plan.Plan, watched review.Launch) (hasLFS bool) {
	if s.MacOS && len(watched.StandIns) > 0 {
		toolchain.GitWithStandIns(p, watched.StandIns, syncGitService)
	}
	var hooks []string
	for _, entry := range p.Paths {
		if entry.Why == whyGitHooks && entry.Access == plan.Read {
			hooks = append(hooks, entry.Path)
		}
	}
	if len(hooks) > 0 {
		toolchain.LFSWithHook(p, hooks, lfsHookService)
	}
	return slices.ContainsFunc(p.Tools, func(tool plan.File) bool { return tool.Name == "git-lfs" })
}

func (s *Scope) reviews() review.Store { return review.Store{Dirs: s.Dirs} }

func (s *Scope) watched(a *Access, p *plan.Plan) review.Launch {
	watched := review.Launch{
		Project: cmp.Or(s.Project.Main, s.Dirs.Home), Dir: s.Dir, ByPath: s.MacOS, StandIns: map[string]string{},
		UserGit: []string{filepath.Join(s.Dirs.Home, ".gitconfig"), filepath.Join(s.Dirs.UserConfig(), "git/config")},
	}
	if only := os.Getenv("GIT_CONFIG_GLOBAL"); filepath.IsAbs(only) {
		watched.UserGit = append(watched.UserGit, only)
	}
	watched.UserFiles, watched.UserFolders = s.client.UserCode()
	for _, rule := range a.Rules {
		if grantsWriting(rule) && a.places[rule.Path].Exists && a.File(policy.Write, rule.Path).Allowed && !slices.Contains(watched.Roots, rule.Path) {
			watched.Roots = append(watched.Roots, rule.Path)
		}
	}
	// From a mount namespace of its own, a launch can move what is protected.
	watched.Movable = p.Nested && !s.MacOS
	for _, entry := range p.Paths {
		if entry.Access != plan.Write && !entry.Loose && within(entry.Path, watched.Roots) {
			watched.Sealed = append(watched.Sealed, entry.Path)
		}
	}
	return watched
}

func grantsWriting(rule policy.Rule) bool {
	return rule.Kind == policy.Write && !rule.Deny && rule.Source.Layer != policy.Default
}

// standIn lets git inside save each protected configuration, to a file in the private home.
func standIn(p *plan.Plan, launch string) map[string]string {
	names := map[string]string{}
	for i, entry := range p.Paths {
		if entry.Why == whyGitConfig && entry.Access == plan.Read {
			names[entry.Path] = fmt.Sprintf(".git-config-%s-%d", launch, len(names))
			if p.Engine != plan.Seatbelt {
				p.Paths[i].StandIn = filepath.Join(p.Home, names[entry.Path])
			}
		}
	}
	return names
}

func (s *Scope) planReview(p *plan.Plan, _ *Access, draft Draft) error {
	if len(draft.Command.Args) == 0 { // a launch has names of its own
		standIn(p, "launch")
	}
	return nil
}

// reviewRules protects the repository at the top of each writable folder. What
// is missing or is a link cannot take a mount, and is held back instead.
func (s *Scope) reviewRules(chosen []policy.Rule) (rules []policy.Rule) {
	is := func(path string, kind os.FileMode) bool {
		place, err := s.Resolve(path)
		return err == nil && place.Path == path && place.Exists && place.Mode.Type() == kind
	}
	for _, rule := range chosen {
		if !grantsWriting(rule) || rule.Expired(time.Now()) {
			continue
		}
		git := filepath.Join(rule.Path, ".git")
		switch {
		case is(git, os.ModeDir):
		case is(git, 0):
			rules = append(rules, policy.ByDefault(whyGitLink).Deny(policy.Write, git)...)
			continue
		case is(filepath.Join(rule.Path, "HEAD"), 0) && is(filepath.Join(rule.Path, "objects"), os.ModeDir):
			git = rule.Path
		default:
			continue
		}
		if hooks := filepath.Join(git, "hooks"); is(hooks, os.ModeDir) {
			rules = append(rules, policy.ByDefault(whyGitHooks).Deny(policy.Write, hooks)...)
		}
		if config := filepath.Join(git, "config"); is(config, 0) {
			rules = append(rules, policy.ByDefault(whyGitConfig).Deny(policy.Write, config)...)
		}
	}
	return rules
}

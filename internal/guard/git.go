package guard

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/gitrepo"
	"cordon/internal/guard/shell"
	"cordon/internal/host"
	"cordon/internal/policy"
)

const (
	// gitLocal are commands that reach no server and record nothing. An alias cannot replace them.
	gitLocal = "status diff log show branch checkout switch restore reset rev-parse rev-list ls-files ls-tree cat-file blame grep describe merge " +
		"merge-base cherry-pick revert stash clean apply am worktree reflog shortlog gc fsck format-patch check-ignore hash-object help version"
	// gitRunners are the settings, and gitRunVariables the variables, whose value git runs.
	gitRunners      = "core.pager core.editor core.fsmonitor core.askpass sequence.editor diff.external credential.helper gpg.program"
	gitRunVariables = "GIT_PAGER GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_EXTERNAL_DIFF GIT_ASKPASS PAGER EDITOR"
)

// gitCall is one run of git.
type gitCall struct {
	*check
	call        shell.Call
	global      []string // the arguments before the command
	dir, gitDir string
	given       gitrepo.Config // on the command line and in variables

	loaded bool
	repo   *gitrepo.Repo // nil if there is none that can be read
	config gitrepo.Config
	// opaque means that some of the configuration is only known once the command runs.
	opaque bool
}

func (c *check) git(call shell.Call) error {
	options, operands := shell.Syntax{Short: "Cc", Long: "--git-dir --work-tree --namespace --config-env", Ordered: true}.Parse(call.Args)
	g := &gitCall{check: c, call: call, global: call.Args[:len(call.Args)-len(operands)], dir: call.Dir()}
	defer func() {
		if g.repo != nil {
			g.repo.Close()
		}
	}()
	for _, dir := range options.All("-C") {
		g.dir = g.abs(dir)
	}
	g.gitDir = cmp.Or(options.Last("--git-dir"), g.call.Env("GIT_DIR"))
	g.readGiven(options)
	if err := cmp.Or(g.runners(), each(options.All("-C"), func(string) error { return g.read(call, g.dir, false) })); err != nil {
		return err
	}
	verb, args := shell.Head(operands)
	return g.command(verb, args)
}

func (g *gitCall) abs(name string) string {
	if !path.IsAbs(name) && !strings.HasPrefix(name, shell.Unknown) {
		name = g.dir + "/" + name
	}
	return path.Clean(name)
}

func (g *gitCall) readGiven(options shell.Options) {
	count, _ := strconv.Atoi(g.call.Env("GIT_CONFIG_COUNT"))
	for i := range min(count, 64) {
		g.given.Add(g.call.Env("GIT_CONFIG_KEY_"+strconv.Itoa(i)), g.call.Env("GIT_CONFIG_VALUE_"+strconv.Itoa(i)))
	}
	for setting := range strings.SplitSeq(strings.Trim(g.call.Env("GIT_CONFIG_PARAMETERS"), "'"), "' '") {
		if key, value, ok := strings.Cut(setting, "="); ok {
			g.given.Add(strings.TrimSuffix(key, "'"), strings.TrimPrefix(value, "'"))
		}
	}
	for _, option := range options {
		switch key, value, _ := strings.Cut(option.Value, "="); option.Name {
		case "-c":
			g.given.Add(key, value)
		case "--config-env":
			g.given.Add(key, cmp.Or(g.call.Env(value), shell.Unknown))
		}
	}
}

func (g *gitCall) runners() error {
	var scripts []string
	for _, setting := range g.given {
		if shell.Listed(gitRunners, setting.Key) {
			scripts = append(scripts, strings.TrimPrefix(setting.Value, "!"))
		}
	}
	for name := range strings.FieldsSeq(gitRunVariables) {
		if script := g.call.Env(name); script != "" {
			scripts = append(scripts, script)
		}
	}
	return g.scripts(scripts)
}

func (g *gitCall) scripts(scripts []string) error {
	return each(scripts, func(script string) error { return g.call.Script(script) })
}

// load finds the repository and its configuration, with what this command has changed in it.
func (g *gitCall) load() {
	if g.loaded {
		return
	}
	g.loaded = true
	switch {
	case !shell.Known(g.dir + g.gitDir):
	case g.gitDir != "":
		g.repo = gitrepo.Open(g.check, g.abs(g.gitDir), g.dir)
	default:
		g.repo = gitrepo.Find(g.check, g.resolve(g.dir))
	}
	files := 0
	var read func(name string)
	read = func(name string) {
		if files++; files > 64 {
			g.opaque = true
			return
		}
		text, ok := g.current(name, maxConfigSize)
		if !ok && name == g.Dirs.Home+"/.gitconfig" { // no launch has copied it yet
			data, _ := host.ReadFile(name, maxConfigSize)
			text = string(data)
		}
		g.opaque = g.opaque || !shell.Known(name+text)
		g.config.Parse(text, func(included string) {
			read(policy.Base{Home: g.Dirs.Home, Dir: path.Dir(name)}.Abs(included))
		})
	}
	read(g.abs(cmp.Or(g.call.Env("GIT_CONFIG_GLOBAL"), g.Dirs.Home+"/.gitconfig")))
	g.config = append(g.config, g.gitConfigs[""]...)
	if g.repo != nil && g.work() == g.repo.Work {
		read(g.repo.Common + "/config")
		read(g.repo.Git + "/config.worktree")
	}
	for _, name := range g.given.All("include.path") {
		read(g.abs(name))
	}
	g.config = slices.Concat(g.config, g.gitConfigs[g.work()], g.given)
}

// work names the repository, which this command may have made itself.
func (g *gitCall) work() string {
	if shell.Known(g.dir) {
		for dir := range policy.Upward(g.dir) {
			if _, made := g.gitConfigs[dir]; made || g.repo != nil && dir == g.repo.Work {
				return dir
			}
		}
	}
	if g.repo != nil {
		return g.repo.Work
	}
	return g.dir
}

// remember records a setting for later parts of the command. "" is the user's file.
func (g *gitCall) remember(work, key, value string) error {
	config := g.gitConfigs[work]
	config.Add(key, value)
	put(&g.gitConfigs, work, config)
	return scan("git's configuration", value, g.wasRead...)
}

func (g *gitCall) command(verb string, args []string) error {
	switch verb {
	case "":
		return nil
	case "clone", "fetch", "pull", "push", "ls-remote", "archive", "fetch-pack", "send-pack", "request-pull":
		return g.transport(verb, args)
	case "remote":
		return g.remote(args)
	case "submodule":
		return g.submodule(args)
	case "subtree", "lfs":
		_, operands := shell.Syntax{Short: "Pm", Long: "--prefix --message"}.Parse(args)
		if action, rest := shell.Head(operands); shell.Listed("pull push fetch", action) || verb == "subtree" && action == "add" && len(rest) > 1 {
			return g.transport("fetch", rest)
		}
		return nil
	case "config":
		return g.configure(args)
	case "init":
		_, operands := shell.Syntax{Short: "b", Long: "--initial-branch"}.Parse(args)
		dir, _ := shell.Head(operands)
		return g.remember(g.abs(dir), "core.bare", "false")
	case "add", "stage", "commit":
		return g.record(verb, args)
	case "tag", "notes":
		return scan("the message", strings.Join(args, " "))
	case "rebase", "difftool", "filter-branch":
		const options = "--exec --extcmd --tree-filter --index-filter --msg-filter --env-filter"
		given, _ := shell.Syntax{Short: "x", Long: options}.Parse(args)
		return g.scripts(given.All("-x " + options))
	case "bisect":
		if action, rest := shell.Head(args); action == "run" {
			return g.call.Exec(rest)
		}
		return nil
	case "rev-parse":
		if g.load(); g.repo != nil && slices.Equal(args, []string{"--show-toplevel"}) {
			g.call.Print(g.repo.Work + "\n")
		}
		return nil
	case "grep", "log":
		return nil // their operands are patterns and tracked files
	case "rm", "mv":
		options, operands := shell.Syntax{}.Parse(args)
		if options.Has("--cached") {
			return nil
		}
		return each(operands, func(name string) error { return g.remove(g.abs(name), false) })
	}
	if !shell.Listed(gitLocal, verb) {
		g.load()
		if alias := g.config.Get("alias." + strings.ToLower(verb)); alias != "" {
			return g.alias(alias, args)
		}
	}
	return g.arguments(g.call, args)
}

func (g *gitCall) alias(text string, args []string) error {
	if g.hops++; g.hops > maxHops {
		return shell.ErrTooComplex
	}
	defer func() { g.hops-- }()
	if script, ok := strings.CutPrefix(text, "!"); ok {
		return g.call.Script(script+` "$@"`, args...)
	}
	return g.call.Script("git "+shell.Quote(g.global...)+" "+text+` "$@"`, args...)
}

func (g *gitCall) configure(args []string) error {
	options, operands := shell.Syntax{Short: "f", Long: "--file --type --default"}.Parse(args)
	if first, rest := shell.Head(operands); first == "set" || first == "get" {
		operands = rest
	}
	if err := g.read(g.call, options.Last("-f --file"), false); err != nil {
		return err
	}
	g.load()
	switch {
	case len(operands) == 1 && strings.HasSuffix(operands[0], "url") && g.config.Get(operands[0]) != "":
		g.call.Print(g.config.Get(operands[0]) + "\n")
	case len(operands) < 2 || options.Has("--get --get-all --get-regexp --unset --unset-all"):
	case options.Has("--global --system"):
		return g.remember("", operands[0], operands[1])
	default:
		return g.remember(g.work(), operands[0], operands[1])
	}
	return nil
}

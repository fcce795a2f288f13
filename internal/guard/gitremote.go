package guard

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"cordon/internal/gitrepo"
	"cordon/internal/guard/shell"
)

// transport judges a git command that talks to a remote.
func (g *gitCall) transport(verb string, args []string) error {
	syntax := shell.Syntax{Short: "ojsX", Long: "--depth --deepen --jobs --filter --upload-pack --receive-pack --exec --repo --remote --push-option --server-option " +
		"--shallow-since --shallow-exclude --strategy --strategy-option --refmap --negotiation-tip --origin --branch --config --reference --template " +
		"--separate-git-dir --bundle-uri --format --prefix --output --sort"}
	if verb == "clone" {
		syntax.Short = "ojbcu"
	}
	options, operands := syntax.Parse(args)
	if verb == "request-pull" {
		_, operands = shell.Head(operands)
	}
	first, rest := shell.Head(operands)
	if verb == "archive" {
		if first = options.Last("--remote"); first == "" {
			return nil
		}
	}
	if verb == "clone" {
		return g.clone(options, first, rest)
	}
	g.load()
	push := verb == "push" || verb == "send-pack"
	names := []string{cmp.Or(first, options.Last("--repo"), g.defaultRemote(push))}
	if !push && options.Has("--all") {
		names = g.remotes()
	} else if options.Has("--multiple") {
		names = operands
	}
	err := cmp.Or(g.scripts(options.All("--upload-pack --receive-pack --exec")), each(names, func(name string) error { return g.named(name, push) }))
	if err != nil || !push || options.Has("-n --dry-run -d --delete") {
		return err
	}
	return g.pushed(options, rest)
}

func (g *gitCall) clone(options shell.Options, url string, rest []string) error {
	for _, setting := range options.All("-c --config") {
		key, value, _ := strings.Cut(setting, "=")
		g.given.Add(key, value)
	}
	// The repository around a clone has no say in it.
	dir := g.dir
	g.dir = "/"
	g.load()
	g.dir = dir
	target, _ := shell.Head(rest)
	target = g.abs(cmp.Or(target, strings.TrimSuffix(path.Base(url[strings.LastIndexByte(url, ':')+1:]), ".git")))
	return cmp.Or(
		g.scripts(options.All("-u --upload-pack")), g.url(url, false),
		g.write(target+"/.git/HEAD", shell.Unknown, false),
		g.remember(target, "remote."+cmp.Or(options.Last("-o --origin"), "origin")+".url", url))
}

func (g *gitCall) remotes() (names []string) {
	for name := range g.config.Each("remote", "url") {
		names = append(names, name)
	}
	if len(names) == 0 {
		return []string{"origin"}
	}
	return names
}

func (g *gitCall) defaultRemote(push bool) string {
	branch := "branch."
	if g.repo != nil {
		branch += g.repo.Branch()
	}
	name := cmp.Or(g.config.Get(branch+".remote"), "origin")
	if remotes := g.remotes(); len(remotes) == 1 && name == "origin" {
		name = remotes[0]
	}
	if push {
		return cmp.Or(g.config.Get(branch+".pushremote"), g.config.Get("remote.pushdefault"), name)
	}
	return name
}

// named judges a remote's name, a group of remotes, or a URL.
func (g *gitCall) named(name string, push bool) error {
	var urls []string
	for _, member := range append(strings.Fields(g.config.Get("remotes."+name)), name) {
		urls = append(urls, g.config.All("remote."+member+".url")...)
	}
	if pushURLs := g.config.All("remote." + name + ".pushurl"); push && len(pushURLs) > 0 {
		urls = pushURLs
	}
	if len(urls) > 0 || strings.ContainsAny(name, ":/"+shell.Unknown) || name == "." || g.config.Rewrite(name, push) != name {
		if len(urls) == 0 {
			urls = []string{name}
		}
		return each(urls, func(url string) error { return g.url(url, push) })
	}
	if _, made := g.gitConfigs[g.work()]; g.opaque || !made && g.repo == nil && g.shared(g.dir) == "" {
		return unknownRemote("git", "the repository's configuration cannot be read beforehand")
	}
	// There is no such remote, but a command that names its own host is still judged.
	return g.call.Script(g.sshCommand())
}

func (g *gitCall) sshCommand() string {
	return cmp.Or(g.call.Env("GIT_SSH_COMMAND"), g.config.Get("core.sshcommand"), program(g.call.Env("GIT_SSH")))
}

func (g *gitCall) url(url string, push bool) error {
	if g.opaque {
		return unknownRemote("git", "its configuration is only known once the command runs")
	}
	url = g.config.Rewrite(url, push)
	if helper, rest, ok := strings.Cut(url, "::"); ok && !strings.ContainsAny(helper, "/[:") {
		if helper == "ext" {
			return g.through(g.call, strings.ReplaceAll(rest, "% ", `\ `))
		}
		if url = rest; !strings.Contains(url, ":") {
			return unknownRemote("git", "a remote helper chooses the host")
		}
	}
	to, remote := remotePath(url)
	switch {
	case !remote && startsUnknown(url):
		return unknownRemote("git", "the remote is only known once the command runs")
	case !remote || to.scheme == "file":
		return g.read(g.call, strings.TrimPrefix(url, "file://"), false)
	case to.scheme == "" || to.isSSH():
		return g.connect(g.call, to, nil, g.sshCommand())
	}
	if proxy := g.config.Get("http.proxy"); proxy != "" && slices.Contains(g.given.All("http.proxy"), proxy) {
		if err := g.reachURL(g.call, parseAddress(proxy)); err != nil {
			return err
		}
	}
	if proxy := cmp.Or(g.call.Env("GIT_PROXY_COMMAND"), g.config.Get("core.gitproxy")); proxy != "" && to.scheme == "git" {
		return g.through(g.call, program(proxy), to.host, cmp.Or(to.port, portOf(to.scheme)))
	}
	return g.reachURL(g.call, to)
}

func (g *gitCall) remote(args []string) error {
	options, operands := shell.Syntax{Short: "tm"}.Parse(args)
	action, operands := shell.Head(operands)
	name, rest := shell.Head(operands)
	url, _ := shell.Head(rest)
	g.load()
	switch action {
	case "add", "set-url":
		key := "remote." + name + ".url"
		if options.Has("--push") {
			key = "remote." + name + ".pushurl"
		}
		if err := g.remember(g.work(), key, url); err != nil || !options.Has("-f --fetch") {
			return err
		}
		return g.url(url, false)
	case "rename":
		return each(g.config.All("remote."+name+".url"), func(old string) error { return g.remember(g.work(), "remote."+url+".url", old) })
	case "get-url":
		g.call.Print(cmp.Or(g.config.Get("remote."+name+".url"), shell.Unknown) + "\n")
	case "update", "show", "prune":
		if action == "update" && len(operands) == 0 {
			operands = g.remotes()
		}
		if !options.Has("-n") {
			return each(operands, func(name string) error { return g.named(name, false) })
		}
	}
	return nil
}

func (g *gitCall) submodule(args []string) error {
	syntax := shell.Syntax{Short: "bj", Long: "--branch --name --reference --depth --jobs", Ordered: true}
	_, operands := syntax.Parse(args)
	action, operands := shell.Head(operands)
	_, operands = syntax.Parse(operands)
	g.load()
	var urls []string
	switch action {
	case "foreach":
		return g.call.Script(strings.Join(operands, " "))
	case "add":
		urls = operands[:min(len(operands), 1)]
	case "update":
		var modules gitrepo.Config
		text, _ := g.current(g.work()+"/.gitmodules", maxConfigSize)
		modules.Parse(text, nil)
		for name, url := range modules.Each("submodule", "url") {
			if dir := modules.Get("submodule." + name + ".path"); len(operands) == 0 || slices.ContainsFunc(operands, func(named string) bool {
				return strings.HasPrefix(g.work()+"/"+dir, g.abs(named))
			}) {
				urls = append(urls, cmp.Or(g.config.Get("submodule."+name+".url"), url))
			}
		}
	}
	return each(urls, func(url string) error {
		if strings.HasPrefix(url, "../") || strings.HasPrefix(url, "./") {
			return g.named(g.defaultRemote(false), false)
		}
		return g.url(url, false)
	})
}

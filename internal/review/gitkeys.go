package review

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"cordon/internal/gitconfig"
	"cordon/internal/host"
	"cordon/internal/policy"
)

// plainKeys run nothing, whatever their value. A star stands for any subsection, or any name.
const plainKeys = ` user.name user.email author.name author.email committer.name committer.email
 branch.*.merge branch.*.rebase branch.*.description branch.*.vscode-merge-base branch.*.gh-merge-base
 branch.*.github-pr-owner-number branch.*.github-pr-base-branch branch.autosetupmerge branch.autosetuprebase branch.sort
 remote.*.fetch remote.*.tagopt remote.*.prune remote.*.promisor remote.*.partialclonefilter remote.*.gh-resolved
 submodule.active submodule.*.active submodule.*.branch submodule.*.shallow
 core.filemode core.logallrefupdates core.ignorecase core.precomposeunicode core.symlinks
 core.autocrlf core.eol core.safecrlf core.quotepath core.longpaths core.untrackedcache core.sparsecheckout core.sparsecheckoutcone
 extensions.worktreeconfig extensions.relativeworktrees index.sparse index.version init.defaultbranch gc.auto maintenance.auto
 pull.rebase pull.ff push.autosetupremote push.followtags fetch.prune merge.ff merge.conflictstyle
 rebase.autostash rebase.autosquash rebase.updaterefs rerere.enabled rerere.autoupdate diff.algorithm diff.renames
 lfs.repositoryformatversion lfs.*.access lfs.*.locksverify color.ui advice.* `

// newRepositoryKeys are harmless only where they override nothing of the user's.
const newRepositoryKeys = ` core.bare extensions.objectformat extensions.refstorage commit.gpgsign tag.gpgsign `

func listed(list, word string) bool { return slices.Contains(strings.Fields(list), word) }

// configChange is a change to one of a repository's configuration files.
type configChange struct {
	*record
	path          string
	before, after settings
}

// sort parts the changed keys into those that may pass and those that wait for the user.
func (c configChange) sort() (harmless, risky settings) {
	harmless, risky = settings{}, settings{}
	for key, values := range c.after.since(c.before) {
		if c.harmless(key, values) || c.store.knows(valuesContent(values).id(c.path, key)) {
			harmless[key] = values
		} else {
			risky[key] = values
		}
	}
	return harmless, risky
}

func (c configChange) harmless(key string, values []string) bool {
	section, subsection, name := splitKey(key)
	// git hands some of these to other programs, as arguments or as lines.
	odd := func(text string) bool {
		return strings.HasPrefix(text, "-") && text != "--no-tags" && text != "--tags" || name != "description" && strings.ContainsFunc(text, unicode.IsControl)
	}
	if odd(subsection) || slices.ContainsFunc(values, odd) {
		return false
	}
	if subsection != "" {
		key = section + ".*." + name
	}
	all := func(ok func(string) bool) bool {
		return !slices.ContainsFunc(values, func(value string) bool { return !ok(value) })
	}
	oneOf := func(allowed ...string) bool {
		return all(func(value string) bool { return slices.Contains(allowed, value) })
	}
	switch key {
	case "remote.*.url", "remote.*.pushurl", "submodule.*.url":
		return all(c.harmlessURL)
	case "branch.*.remote", "branch.*.pushremote", "remote.pushdefault", "extensions.partialclone":
		return all(c.harmlessRemote)
	case "submodule.*.update":
		return oneOf("checkout", "rebase", "merge", "none")
	case "core.repositoryformatversion":
		return oneOf("0", "1") && values != nil
	case "push.default":
		return oneOf("simple", "current", "upstream", "nothing")
	case "core.worktree":
		return all(c.submoduleFolder) && (values != nil || c.ofSubmodule())
	case "filter.*.clean", "filter.*.smudge", "filter.*.process", "filter.*.required":
		return subsection == "lfs" && values != nil && oneOf("git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process", "true")
	}
	return listed(plainKeys, key) || listed(plainKeys, section+".*") ||
		len(c.before) == 0 && filepath.Base(c.path) == "config" && listed(newRepositoryKeys, key)
}

// harmlessRemote knows that git takes a name which is no remote's for a path.
func (c configChange) harmlessRemote(name string) bool {
	key := "remote." + name + ".url"
	urls := c.after[key]
	return name == "." || c.harmlessURL(name) ||
		urls != nil && (c.before[key] != nil || !slices.ContainsFunc(urls, func(url string) bool { return !c.harmlessURL(url) }))
}

// harmlessURL refuses transports that name a program, and a repository on this
// machine whose hooks a sandbox could write unwatched, since a push runs them.
func (c configChange) harmlessURL(url string) bool {
	if path := strings.TrimPrefix(url, "file://"); filepath.IsAbs(path) {
		return !strings.Contains(path, "%") && c.harmlessPath(path)
	}
	server, _, found := strings.Cut(url, ":")
	if rest, hasScheme := strings.CutPrefix(url, server+"://"); hasScheme {
		found = listed("https http ssh git", server)
		server, _, _ = strings.Cut(rest, "/")
	} else if strings.Contains(url, "::") {
		return false
	}
	plain := func(r rune) bool {
		return r < unicode.MaxASCII && gitconfig.IsKeyChar(byte(r)) || strings.ContainsRune("._:@[]", r)
	}
	return found && server != "" && server[0] != '-' && !strings.Contains(server, "@-") && !strings.Contains(server, "[-") &&
		!strings.ContainsFunc(server, func(r rune) bool { return !plain(r) })
}

func (c configChange) harmlessPath(path string) bool {
	path = strings.TrimSuffix(strings.TrimRight(path, "/"), "/.")
	if path != filepath.Clean(path) || policy.Within(path, "/proc") || policy.Within(path, "/dev") {
		return false
	}
	return !slices.ContainsFunc([]string{path, path + "/.git", path + ".git"}, func(spelling string) bool {
		if slices.Contains(c.roots, strings.TrimSuffix(spelling, "/.git")) {
			return false // every launch that can write it watches it
		}
		place, err := new(host.Resolver).Resolve(spelling)
		return err != nil || c.writable(place.Path) || c.store.Dirs.WasWritable(place.Path) || c.store.Dirs.Steerable(place)
	})
}

func (c configChange) ofSubmodule() bool {
	return strings.Contains(c.path[len(cmp.Or(gitAnchor(c.path), c.rootOf(c.path))):], "/modules/")
}

// submoduleFolder accepts a work tree as git itself names it: one that the
// survey then follows, or one outside that names this git folder in return.
func (c configChange) submoduleFolder(value string) bool {
	folder := filepath.Join(filepath.Dir(c.path), value)
	plain, _ := filepath.Rel(filepath.Dir(c.path), folder)
	if !c.ofSubmodule() || value != plain || gitAnchor(folder) != "" {
		return false
	}
	if c.writable(folder) {
		return true
	}
	link, _ := host.ReadIn(folder, ".git", 4096) // without one, it names nothing
	return policy.Base{Dir: folder}.Abs(gitFileTarget(link)) == filepath.Dir(c.path)
}

// valuesContent is how a key's values are kept. No value can hold a NUL.
func valuesContent(values []string) content {
	var data []byte
	for _, value := range values {
		data = append(append(data, value...), 0)
	}
	return content{kind: File, data: data}
}

func (c content) values() []string {
	if len(c.data) == 0 {
		return nil
	}
	return strings.Split(string(c.data[:len(c.data)-1]), "\x00")
}

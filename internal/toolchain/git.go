package toolchain

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"cordon/internal/home"
	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

const maxGitFiles = 64

// gitSeed rewrites the user's git configuration without its credentials, or the
// helpers and signing keys that could not work inside. Included files are
// copied too and keep their conditions, so git picks the same identity inside.
func gitSeed(dirs host.Dirs, private Private) home.Seed {
	config := filepath.Join(dirs.UserConfig(), "git")
	sources := gitSources(dirs)
	return seed("git", strings.Join(append(sources, config, private.Inside), "\n"), dirs, private, func(c *copier) {
		g := gitCopy{copier: c}
		var all strings.Builder
		for _, source := range sources {
			g.rewrite(source, &all)
		}
		if all.Len() > 0 {
			c.put(".gitconfig", []byte(all.String()))
		}
		for _, name := range []string{"ignore", "attributes"} {
			if data := c.read(config + "/" + name); data != nil {
				c.put(".config/git/"+name, data)
			}
		}
	})
}

func gitSources(dirs host.Dirs) []string {
	if only := os.Getenv("GIT_CONFIG_GLOBAL"); filepath.IsAbs(only) {
		return []string{only}
	}
	return []string{dirs.UserConfig() + "/git/config", dirs.Home + "/.gitconfig"}
}

type gitCopy struct {
	*copier
	included int
}

func (g *gitCopy) rewrite(source string, out *strings.Builder) {
	data := g.read(source)
	if data == nil || g.err != nil {
		return
	}
	listing, err := g.dirs.Output(host.Program{
		Name: "git", Args: []string{"config", "--file", "-", "--no-includes", "--null", "--list"},
		Env: []string{"GIT_CONFIG_GLOBAL=/dev/null"}, Stdin: string(data),
	})
	if errors.Is(err, exec.ErrNotFound) {
		return
	} else if err != nil {
		g.fail(voice.Advise(fmt.Errorf("git cannot read %s: %w", source, err), "correct it; `git config --global --list` names the line"))
		return
	}
	for entry := range strings.SplitSeq(strings.TrimSuffix(listing, "\x00"), "\x00") {
		key, value, hasValue := strings.Cut(entry, "\n")
		section, rest, _ := strings.Cut(key, ".")
		dot := strings.LastIndexByte(rest, '.')
		subsection, name := rest[:max(dot, 0)], rest[dot+1:]
		if !keepGitKey(section, name) || WithoutPasswords(entry) != entry {
			continue
		}
		if !hasValue {
			value = "true"
		} else if value != "" {
			value = g.follow(source, section+"."+name, value)
		}
		if subsection != "" {
			section += " " + quote(subsection)
		}
		fmt.Fprintf(out, "[%s]\n\t%s = %s\n", section, name, quote(value))
	}
}

// follow copies what a setting names, and returns the setting's value inside.
func (g *gitCopy) follow(config, key, value string) string {
	path := g.named(config, value)
	switch key {
	case "include.path", "includeif.path":
		return g.include(path)
	case "http.sslcainfo":
		return g.certificates(config, value)
	}
	if !filepath.IsAbs(value) && !strings.HasPrefix(value, "~/") {
		return value // git looks for it in each repository
	}
	switch key {
	case "core.excludesfile":
		return g.file(config, path, "ignore", "exclude")
	case "core.attributesfile":
		return g.file(config, path, "attributes")
	case "commit.template":
		return g.file(config, path, "message", "template")
	case "core.hookspath", "init.templatedir":
		return g.programs(config, path)
	}
	return value
}

func (g *gitCopy) include(source string) string {
	if g.included++; g.included > maxGitFiles {
		g.fail(voice.Advise(fmt.Errorf("your git configuration includes more than %d files", maxGitFiles), "look for a loop of includes around "+source))
		return ""
	}
	name := fmt.Sprintf(".config/git/included-%d", g.included)
	var out strings.Builder
	g.rewrite(source, &out)
	g.put(name, []byte(out.String()))
	return "~/" + name
}

func (g *gitCopy) file(config, source string, words ...string) string {
	name := ".config/git/" + host.Key(source)
	var data []byte
	if g.mayName(config, source, words...) {
		data = g.read(source)
	}
	g.put(name, data)
	return "~/" + name
}

// programs keeps a folder's place under home, since hooks call each other by it.
func (g *gitCopy) programs(config, source string) string {
	if !g.mayName(config, source, "hook", "template") || !g.mayNameFolder(config, source) || policy.Within(g.dirs.Home, source) {
		return source
	}
	name, inHome := strings.CutPrefix(source, g.dirs.Home+"/")
	g.inHome(func(root *os.Root) error {
		// A link to a shared folder may stand on the way, and nothing is written through it.
		if _, err := root.Stat(name); err != nil && !host.Absent(err) {
			inHome = false
		}
		return nil
	})
	if !inHome {
		name = ".config/git/" + host.Key(source)
	}
	g.folder(source, name)
	return "~/" + name
}

func keepGitKey(section, name string) bool {
	switch section {
	case "user", "author", "committer":
		return has("name email useconfigonly", name)
	case "core":
		return has("autocrlf eol safecrlf whitespace quotepath abbrev commentchar excludesfile attributesfile hookspath", name)
	case "init":
		return has("defaultbranch templatedir", name)
	case "http":
		return has("sslcainfo sslverify sslversion version postbuffer", name)
	case "remote":
		return name == "pushdefault"
	case "commit":
		return has("template verbose cleanup status", name)
	case "push":
		return name != "gpgsign"
	case "tag":
		return name == "sort"
	}
	return has(`alias include includeif url pull fetch rebase merge branch checkout diff log status color column pretty
		rerere advice filter lfs submodule safe apply am blame grep stash worktree transfer protocol i18n`, section)
}

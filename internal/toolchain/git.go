package toolchain

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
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
func gitSeed(dirs host.Dirs) home.Seed {
	sources := []string{filepath.Join(dirs.UserConfig(), "git/config"), filepath.Join(dirs.Home, ".gitconfig")}
	if only := os.Getenv("GIT_CONFIG_GLOBAL"); filepath.IsAbs(only) {
		sources = []string{only}
	}
	return home.Seed{Name: "git from " + strings.Join(sources, " "), Make: func(c *home.Copier) error {
		g := gitCopy{dirs: dirs, copier: c}
		var all strings.Builder
		for _, source := range sources {
			if err := g.rewrite(source, &all); err != nil {
				return err
			}
		}
		if all.Len() == 0 {
			return nil
		}
		return c.Put(".gitconfig", []byte(all.String()))
	}}
}

type gitCopy struct {
	dirs   host.Dirs
	copier *home.Copier
	files  int
}

func (g *gitCopy) rewrite(source string, out *strings.Builder) error {
	data, err := g.copier.Source(source)
	if data == nil {
		return err
	}
	listing, err := g.dirs.Output(host.Program{
		Name: "git", Args: []string{"config", "--file", "-", "--no-includes", "--null", "--list"},
		Env: []string{"GIT_CONFIG_GLOBAL=/dev/null"}, Stdin: string(data),
	})
	if errors.Is(err, exec.ErrNotFound) {
		return nil
	} else if err != nil {
		return voice.Advise(fmt.Errorf("git cannot read %s: %w", source, err), "correct it; `git config --global --list` names the line")
	}
	for entry := range strings.SplitSeq(strings.TrimSuffix(listing, "\x00"), "\x00") {
		key, value, hasValue := strings.Cut(entry, "\n")
		section, rest, _ := strings.Cut(key, ".")
		dot := strings.LastIndexByte(rest, '.')
		subsection, name := rest[:max(dot, 0)], rest[dot+1:]
		path := policy.Base{Home: g.dirs.Home, Dir: filepath.Dir(source)}.Abs(value)
		switch {
		case !hasValue:
			value = "true"
		case strings.HasPrefix(section, "include") && name == "path":
			value, err = g.include(path)
		case key == "core.excludesfile":
			value, err = g.ignoreFile(path)
		}
		if err != nil {
			return err
		}
		if keepGitKey(section, name) && WithoutPasswords(entry) == entry {
			if subsection != "" {
				section += " " + gitQuote(subsection)
			}
			fmt.Fprintf(out, "[%s]\n\t%s = %s\n", section, name, gitQuote(value))
		}
	}
	return nil
}

func (g *gitCopy) include(source string) (string, error) {
	if g.files++; g.files > maxGitFiles {
		return "", voice.Advise(fmt.Errorf("your git configuration includes more than %d files", maxGitFiles), "look for a loop of includes around "+source)
	}
	name := fmt.Sprintf(".config/git/included-%d", g.files)
	var out strings.Builder
	if err := g.rewrite(source, &out); err != nil {
		return "", err
	}
	return "~/" + name, g.copier.Put(name, []byte(out.String()))
}

// ignoreFile copies a file whole, so a configuration that a sandbox could have
// written must not be able to name one.
func (g *gitCopy) ignoreFile(source string) (string, error) {
	const name = ".config/git/excludes"
	if !strings.Contains(filepath.Base(source), "ignore") && !strings.Contains(filepath.Base(source), "exclude") {
		return "~/" + name, nil
	}
	data, err := g.copier.Source(source)
	if err != nil {
		return "", err
	}
	return "~/" + name, g.copier.Put(name, data)
}

func keepGitKey(section, name string) bool {
	switch section {
	case "user", "author", "committer":
		return name == "name" || name == "email"
	case "core":
		return slices.Contains([]string{"autocrlf", "eol", "safecrlf", "whitespace", "quotepath", "abbrev", "excludesfile"}, name)
	case "init":
		return name == "defaultbranch"
	case "push":
		return name != "gpgsign"
	}
	return slices.Contains([]string{
		"alias", "include", "includeif", "url", "pull", "fetch", "rebase", "merge", "branch", "diff", "log", "status", "color",
		"rerere", "advice", "filter", "lfs", "submodule", "safe",
	}, section)
}

func gitQuote(s string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(s) + `"`
}

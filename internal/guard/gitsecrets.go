package guard

import (
	"cmp"
	"iter"
	"path"
	"slices"
	"strings"

	"cordon/internal/gitrepo"
	"cordon/internal/guard/shell"
)

// record follows git add, and judges git commit with all that was added before it.
func (g *gitCall) record(verb string, args []string) error {
	syntax := shell.Syntax{}
	if verb == "commit" {
		syntax = shell.Syntax{Short: "mFCct", Attached: "Su", Long: "--message --file --author --date --fixup --squash --trailer"}
	}
	options, operands := syntax.Parse(args)
	if err := each(append(options.All("-F --file"), operands...), func(name string) error { return g.read(g.call, g.abs(name), false) }); err != nil {
		return err
	}
	if options.Has("--dry-run") {
		return nil
	}
	if g.load(); g.repo != nil {
		selection := gitrepo.Selection{Untracked: verb != "commit" && !options.Has("-u --update"), Ignored: options.Has("-f --force")}
		for _, name := range operands {
			if magic, _, _ := strings.Cut(name, ")"); magic == ":(exclude" {
				name = ":!" + name[min(len(magic)+1, len(name)):]
			}
			if shell.Known(name) && (strings.HasPrefix(name, ":!") || strings.HasPrefix(name, ":^")) {
				selection.Excluded = append(selection.Excluded, g.pathspec(name[2:]))
			} else {
				selection.Paths = append(selection.Paths, g.pathspec(name))
			}
		}
		if len(selection.Paths) == 0 && (len(operands) > 0 || options.Has("-a -A --all -u --update")) {
			selection.Paths = []string{"."}
		}
		if len(selection.Paths) > 0 {
			put(&g.staged, g.repo.Work, append(g.staged[g.repo.Work], selection))
		}
	}
	if verb != "commit" {
		return nil
	}
	message := options.All("-m --message --trailer")
	for _, file := range options.All("-F --file") {
		message = append(message, g.call.Content(file))
	}
	if err := scan("the commit message", strings.Join(message, "\n")); err != nil || g.repo == nil {
		return err
	}
	ignores, _ := g.current(g.untilde(cmp.Or(g.config.Get("core.excludesfile"), "~/.config/git/ignore")), maxConfigSize)
	return scanChanges("the commit", g.repo.Uncommitted(g.staged[g.repo.Work], ignores))
}

// pathspec makes an operand relative to the work tree. An unknown one could be anything in it.
func (g *gitCall) pathspec(name string) string {
	if name == ":/" || !shell.Known(name) {
		return "."
	}
	dir, base := path.Split(g.abs(name))
	return path.Clean("./" + strings.TrimPrefix(path.Join(g.resolve(dir), base), g.repo.Work))
}

// pushed judges the commits that a push would publish.
func (g *gitCall) pushed(options shell.Options, refspecs []string) error {
	if g.repo == nil {
		return nil
	}
	var names []string
	for _, refspec := range refspecs {
		source, _, _ := strings.Cut(strings.TrimPrefix(refspec, "+"), ":")
		if end := strings.IndexAny(source, "~^"); end >= 0 {
			source = source[:end]
		}
		if source == "@" || !shell.Known(source) {
			source = "HEAD"
		}
		if source != "" {
			names = append(names, source)
		}
	}
	if options.Has("--all --branches --mirror") {
		names = append(names, "refs/heads/*")
	}
	if options.Has("--tags --mirror") {
		names = append(names, "refs/tags/*")
	}
	if len(names) == 0 && !slices.ContainsFunc(refspecs, func(refspec string) bool { return len(refspec) > 1 }) {
		names = []string{"HEAD"}
	}
	return scanChanges("the push", g.repo.Unpublished(names))
}

func scanChanges(carrier string, changes iter.Seq[gitrepo.Change]) error {
	for change := range changes {
		if err := scan(carrier+" would carry "+change.Path+", which", change.Text, change.Older...); err != nil {
			return err
		}
	}
	return nil
}

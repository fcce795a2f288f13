package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/project"
	"cordon/internal/secrets"
	"cordon/internal/voice"
)

const whySecret = "an untracked secret in the project"

func (s *Scope) secrets(rules []policy.Rule) secrets.Project {
	return secrets.Project{
		Root:   s.Project.Root,
		Record: filepath.Join(s.projectState(), "secrets-"+host.Key(s.Project.Root)),
		// A grant of the file, or of a folder within the project.
		Granted: func(path string) bool {
			return slices.ContainsFunc(rules, func(r policy.Rule) bool {
				return r.Kind.File() && !r.Deny && r.Source.File != "" && !r.Expired(host.Now()) && len(r.Path) > len(s.Project.Root) && policy.Within(path, r.Path)
			})
		},
	}
}

func (s *Scope) secretRules(chosen []policy.Rule) ([]policy.Rule, error) {
	if s.Project.Root == "" {
		return nil, nil
	}
	hidden, err := s.secrets(chosen).Find(secrets.Near())
	return policy.ByDefault(whySecret).Deny(policy.Read, hidden...), voice.Advise(err, s.stateFix())
}

// hiddenSecrets lists the files that nothing but their being secrets hides.
func (a *Access) hiddenSecrets() (paths []string) {
	for _, rule := range a.Rules {
		if rule.Source.Why == whySecret && a.File(policy.Read, rule.Path).Grantable() {
			paths = append(paths, rule.Path)
		}
	}
	return paths
}

// planSecrets leaves their folders movable: a file cannot be renamed across a
// mount point, so `git mv` would fail all around them.
func (s *Scope) planSecrets(p *plan.Plan, _ *Access, _ Draft) error {
	for i := range p.Paths {
		p.Paths[i].Loose = p.Paths[i].Loose || p.Paths[i].Why == whySecret
	}
	return nil
}

func (l *live) secretsFeature(Request) feature {
	var hidden []string
	return feature{
		prepare: func(p *plan.Plan) error {
			hidden = l.access.hiddenSecrets()
			return l.hideFromGit(p, hidden)
		},
		tick: sync.OnceFunc(func() {
			if l.Project.Root != "" {
				go l.secrets(l.access.Rules).Find(secrets.Far()) //nolint:errcheck // for the next launch, which reports any fault
			}
		}),
		brief: func() []string {
			if len(hidden) == 0 {
				return nil
			}
			return []string{"these files hold secrets and cannot be read here: " + l.nameFiles(hidden, 20) + ". If the task needs one, ask the user to run `cordon allow read FILE` and start again."}
		},
		finish: func() []string {
			if len(hidden) == 0 {
				return nil
			}
			first := policy.Value{Kind: policy.Read, Path: l.relative(hidden[0])}
			return []string{"kept hidden: " + l.nameFiles(hidden, 4) + "; to open one: " + first.Command("allow")}
		},
	}
}

// relative is a path as the user would type it here.
func (s *Scope) relative(path string) string {
	rel, err := filepath.Rel(s.Dir, path)
	if err != nil {
		return path
	}
	if strings.HasPrefix(rel, "-") || strings.HasPrefix(rel, "~") || strings.HasPrefix(rel, "$") {
		return "./" + rel
	}
	return rel
}

func (s *Scope) nameFiles(paths []string, most int) string {
	var names []string
	for _, path := range paths[:min(len(paths), most)] {
		names = append(names, voice.Word(s.relative(path)))
	}
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(paths)-most)
	}
	return strings.Join(names, ", ")
}

// workTreeOf returns the top of the repository that a file of the project is in.
func (s *Scope) workTreeOf(path string) string {
	for dir := range policy.Upward(filepath.Dir(path)) {
		if _, err := os.Lstat(dir + "/.git"); err == nil || dir == s.Project.Root {
			return dir
		}
	}
	return s.Project.Root
}

// hideFromGit adds to the user's ignore patterns, or `git add -A` would stop at
// a file that it cannot read.
func (l *live) hideFromGit(p *plan.Plan, hidden []string) error {
	if len(hidden) == 0 {
		return nil
	}
	if repo := project.Repo(l.Project.Root); repo != nil && repo.Config().Get("core.excludesfile") != "" {
		return nil // the repository's own patterns must not be displaced
	}
	private := l.home(l.access)
	patterns := private.Read(".config/git/excludes")
	if patterns == nil {
		patterns = private.Read(".config/git/ignore")
	}
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")
	for _, path := range hidden {
		patterns = append(patterns, "\n"+literal.Replace(path[len(l.workTreeOf(path)):])...)
	}
	name := ".config/git/hidden-" + host.Key(l.Project.Root)
	p.Command.SetGit("core.excludesFile", "~/"+name)
	if string(private.Read(name)) == string(patterns) {
		return nil
	}
	return private.Write(name, patterns)
}

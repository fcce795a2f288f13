package claude

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cordon/internal/guard/shell"
	"cordon/internal/host"
	"cordon/internal/policy"
)

const (
	maxScript       = 1 << 20
	maxPackageDepth = 3 // folders between a script and its package's manifest
	walkPatience    = 2 * time.Second

	shellEndings  = ".sh .bash .zsh .fish"
	scriptEndings = ".js .mjs .cjs .ts .mts .py .rb .pl .php .lua .jar .dll .ps1 .jq .awk"
	shellBuiltins = "echo printf pwd type kill exec ulimit jobs let disown"
)

// follower finds the files that one part needs, by following its command as the
// guard would. Programs and scripts are shared. Data is not, since it may be a
// secret: it is only noted, so that the user can be told.
type follower struct {
	*scanner
	entry entry
	part  *Part

	line    string   // the command, with the client's variables filled in
	scripts []string // the folders of the shell scripts so far
	data    []string
	handed  string // the script that a shell is about to read
	byPath  string // the name of a program that has just been found by its path
}

func (s *scanner) follow(e entry) *follower {
	return &follower{scanner: s, entry: e, part: &Part{Label: e.label, Vital: e.vital}}
}

// need notes a path, shares it if it may, and reports whether it exists.
func (f *follower) need(path string, share bool) bool {
	if !filepath.IsAbs(path) || !shell.Known(path) {
		return false
	}
	path = filepath.Clean(path)
	if f.inProject(path) || policy.Within(path, "/dev") || policy.Within(path, "/proc") {
		return host.StampOf(path) != ""
	}
	if _, seen := f.stamps[path]; !seen {
		f.stamps.Add(path)
	}
	place, err := f.resolver.Resolve(path)
	if err != nil || !place.Exists {
		return false
	}
	if !slices.Contains(f.part.Files, place.Path) {
		f.part.Files = append(f.part.Files, place.Path)
	}
	// What is granted under its real name lacks only the link that leads to it.
	share = share || path != place.Path && f.granted(place.Path)
	if share && (!within(path, f.Open) || !within(place.Path, f.Open)) && f.mayShare(place) {
		f.share(path, f.entry.label)
		for i, link := range place.Links {
			// A link in a shared folder still has its own text inside, which has to lead somewhere.
			if hop := (policy.Base{Dir: filepath.Dir(link.Path)}).Abs(link.Target); i+1 < len(place.Links) && f.leadsTo(hop, place) {
				f.share(hop, f.entry.label)
			}
		}
	}
	return true
}

func (f *follower) granted(path string) bool {
	return within(path, f.site.Readable) || within(path, f.site.Writable)
}

func (f *follower) leadsTo(path string, place host.Place) bool {
	other, err := f.resolver.Resolve(path)
	return err == nil && other.Path == place.Path
}

func (f *follower) inProject(path string) bool {
	return f.site.Root != "" && policy.Within(path, f.site.Root)
}

// variable gives the client's own variables. The user's are left unknown, since a project's .envrc can set them.
func (f *follower) variable(name, fallback string) string {
	known := map[string]string{"HOME": f.dirs.Home, pluginRoot: f.entry.plugin, projectDir: f.site.Dir}
	return cmp.Or(known[name], fallback, shell.Unknown)
}

func (f *follower) server(s *server) {
	if s.Command != "" {
		f.command(command{s.Command, append([]string{}, s.Args...)})
	}
	for _, word := range slices.Concat(s.Args, inKeyOrder(s.Env)) {
		f.note(filepath.Clean(substitute(word, f.variable))) // such as a folder to serve, or a file of keys
	}
	if s.HeadersHelper != "" {
		f.command(command{Command: s.HeadersHelper})
	}
	for _, value := range s.needs(f.entry.trusted) {
		f.part.Grants = append(f.part.Grants, [2]string{string(value.Kind), value.String()})
	}
}

func (f *follower) command(c command) {
	if f.line = c.Command; c.Args != nil {
		words := append([]string{c.Command}, c.Args...)
		for i := range words {
			words[i] = substitute(words[i], f.variable)
		}
		f.line = shell.Quote(words...)
	}
	script := f.line
	for _, name := range []string{pluginRoot, projectDir} {
		script = "export " + name + "=" + shell.Quote(f.variable(name, "")) + "\n" + script
	}
	// What was found before a walk gave up still counts.
	_ = shell.Walk(script, shell.Start{Home: f.dirs.Home, Dir: cmp.Or(f.site.Dir, f.dirs.Home), Deadline: time.Now().Add(walkPatience)}, f)
}

// missing reports a program only where the command is sure to run it.
func (f *follower) missing(name string) {
	guarded := slices.ContainsFunc([]string{"||", "&&", "if ", "case "}, func(word string) bool { return strings.Contains(f.line, word) })
	if !guarded && len(f.scripts) == 0 && shell.Known(name) && !f.inProject(filepath.Clean(name)) && !strings.ContainsAny(name, "*?[") {
		f.part.Missing = cmp.Or(f.part.Missing, name)
	}
}

// program shares a program with what it needs to start.
func (f *follower) program(path string) {
	if !f.need(path, f.entry.trusted) {
		f.missing(path)
		return
	}
	place, err := f.resolver.Resolve(path)
	if err != nil || f.inProject(filepath.Clean(path)) {
		return
	}
	if env := filepath.Dir(filepath.Dir(path)); host.StampOf(filepath.Join(env, "pyvenv.cfg")) != "" {
		f.need(env, f.entry.trusted && !f.exposed(env))
		f.hideSecrets(env)
	}
	if shell.Listed(scriptEndings, filepath.Ext(place.Path)) {
		f.packageOf(place.Path)
	}
}

// interpreter follows the first line of a script.
func (f *follower) interpreter(text string) {
	line, _, _ := strings.Cut(text, "\n")
	rest, ok := strings.CutPrefix(line, "#!")
	words := slices.DeleteFunc(strings.Fields(rest), func(word string) bool { return word[0] == '-' || filepath.Base(word) == "env" })
	switch {
	case !ok || len(words) == 0:
	case filepath.IsAbs(words[0]):
		f.program(words[0])
	default:
		f.onPath(words[0])
	}
}

func (f *follower) onPath(name string) {
	var tried []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && filepath.IsAbs(dir) {
			f.program(path)
			return
		}
		tried = append(tried, path)
	}
	// A call's name is in lower case, and so may not be the program's.
	if respelled := !strings.Contains(f.line, name) && strings.Contains(strings.ToLower(f.line), name); !respelled {
		f.missing(name)
	}
	if f.part.Missing == name {
		for _, path := range tried {
			f.stamps.Add(path)
		}
	}
}

// packageOf shares what a script can import: the parts of its package that hold code.
func (f *follower) packageOf(script string) {
	top := script
	for range maxPackageDepth {
		root := filepath.Dir(top)
		if policy.Within(f.dirs.Home, root) || root == f.config {
			return
		}
		manifests := host.Under(root, "package.json", "pyproject.toml", "requirements.txt", "deno.json", "Gemfile")
		if slices.ContainsFunc(manifests, func(path string) bool { return host.StampOf(path) != "" }) {
			if top == script {
				top = root
			}
			for _, path := range slices.Concat([]string{top}, manifests, host.Under(root, "node_modules", ".venv")) {
				if host.StampOf(path) != "" && (path == top || !policy.Within(path, top)) {
					f.need(path, f.entry.trusted && !f.exposed(root))
				}
			}
			f.hideSecrets(top)
			return
		}
		top = root
	}
}

func (f *follower) hideSecrets(dir string) {
	place, _ := f.resolver.Resolve(dir) // it was found just now
	if !slices.ContainsFunc(f.setup.Shared, func(s Share) bool { return s.Path == dir }) || f.granted(place.Path) {
		return
	}
	entries, _ := os.ReadDir(dir) // it is stamped, so a new secret is noticed
	for _, e := range entries {
		if name := e.Name(); strings.HasPrefix(name, ".env") || shell.Listed(".git .npmrc .netrc .pypirc", name) || !e.IsDir() && holdsCredentials(name) {
			f.setup.Hidden = append(f.setup.Hidden, filepath.Join(dir, name))
		}
	}
}

// holdsCredentials knows the files that servers keep beside their code.
func holdsCredentials(name string) bool {
	return filepath.Ext(name) == ".key" || shell.Listed(".json .pickle", filepath.Ext(name)) &&
		slices.ContainsFunc([]string{"credentials", "token.", "tokens.", "client_secret", "service-account", "service_account"}, func(word string) bool { return strings.Contains(name, word) })
}

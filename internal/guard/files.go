package guard

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"cordon/internal/claude"
	"cordon/internal/guard/secret"
	"cordon/internal/guard/shell"
	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/policyfile"
)

const (
	repositoryPolicy = ".cordon.toml"
	maxPath          = 4096
)

// fileAccess is one use of a path.
type fileAccess struct {
	path string
	kind policy.Kind
	tree bool // with all that is below it
}

// Read judges a redirection from a file.
func (c *check) Read(name string) error {
	return cmp.Or(c.socketFile(name), c.file(fileAccess{path: name, kind: policy.Read}))
}

// Write judges a redirection into a file.
func (c *check) Write(name, content string, appends bool) error {
	return cmp.Or(c.socketFile(name), c.write(name, content, appends))
}

// socketFile judges bash's /dev/tcp/host/port.
func (c *check) socketFile(name string) error {
	if !strings.HasPrefix(name, "/dev/tcp/") && !strings.HasPrefix(name, "/dev/udp/") || c.onServer {
		return nil
	}
	server, port, _ := strings.Cut(name[len("/dev/tcp/"):], "/")
	return c.reach(destination{by: "bash", host: server, port: port, udp: name[len("/dev/")] == 'u'})
}

// file judges a path by each thing that it may stand for.
func (c *check) file(a fileAccess) error {
	if c.onServer {
		return nil
	}
	return each(c.meanings(a.path), func(name string) error { return c.place(fileAccess{name, a.kind, a.tree}) })
}

// meanings lists the clean paths worth judging for a name: as it is spelled,
// where its links lead, and the protected paths that it matches as a pattern.
func (c *check) meanings(name string) []string {
	names, ok := c.meant[name]
	if !ok {
		if names = c.workOut(name); len(c.meant) < maxResolved {
			put(&c.meant, name, names)
		}
	}
	return names
}

func (c *check) workOut(name string) []string {
	if strings.HasPrefix(name, shell.Unknown) {
		_, rest, _ := strings.Cut(name, "/")
		if first, _, _ := strings.Cut(rest, "/"); !shell.Listed(unmistakable, first) {
			return nil
		}
		name = c.Dirs.Home + "/" + rest
	}
	if process, ok := strings.CutPrefix(name, "/proc/"); ok {
		if _, rest, _ := strings.Cut(process, "/"); strings.HasPrefix(rest, "root/") {
			name = rest[len("root"):]
		}
	}
	clean := path.Clean(name)
	if len(clean) > maxPath {
		return nil // the kernel takes no such path
	}
	names := []string{clean}
	if c.resolved > maxResolved {
		return names
	}
	if resolved := c.resolve(name); resolved != clean {
		names = append(names, resolved)
	}
	if strings.ContainsAny(clean, "*?["+shell.Unknown) {
		names = append(names, c.matches(names[len(names)-1])...)
	}
	return names
}

// matches returns the protected paths that a pattern may name or lead into.
func (c *check) matches(pattern string) (names []string) {
	home := c.Dirs.Home
	if short := c.shorten(pattern); short[0] == '~' {
		home = pattern[:len(pattern)-len(short)+1]
	}
	parts := strings.Split(pattern, "/")
	for i, part := range parts {
		// A name that is all unknown is left to the kernel.
		if len(strings.ReplaceAll(part, shell.Unknown, "")) > 1 {
			parts[i] = strings.ReplaceAll(part, shell.Unknown, "*")
		}
	}
	for _, candidate := range c.protected(home) {
		matched := 0
		for name := range strings.SplitSeq(candidate, "/") {
			if matched == len(parts) || name != parts[matched] && (name == "" || parts[matched] == "" || !matchName(parts[matched], name)) {
				matched = 0
				break
			}
			matched++
		}
		if matched == 0 {
			continue
		}
		// `cat *` in an open folder is not aimed at the one file that is hidden there.
		sweeps := strings.HasPrefix(parts[matched-1], "*") && (c.shared(path.Dir(candidate)) != "" || c.policy.File(policy.Read, path.Dir(candidate)).Allowed)
		if !sweeps || c.Client.RoleOf(candidate) == claude.Settings {
			names = append(names, path.Join(candidate, path.Join(parts[matched:]...)))
		}
	}
	return names
}

// place judges one clean path.
func (c *check) place(a fileAccess) error {
	if c.Temp != "" && policy.Within(a.path, c.Temp) {
		return nil
	}
	a.path = c.asHome(a.path)
	verdict, writes := c.policy.File(a.kind, a.path), a.kind == policy.Write
	refuse := func(rule Rule, why string, grant policy.Value) error {
		verb := "reading"
		if writes {
			verb = "changing"
		}
		return c.denied(rule, fmt.Sprintf("%s %s, which %s", verb, c.Dirs.Short(a.path), why), verdict, grant)
	}
	role := c.Client.RoleOf(a.path)
	fixed := verdict.Rule != nil && verdict.Rule.Source.Layer == policy.Fixed
	switch {
	case role == claude.Credential:
		return refuse(SensitiveFile, "holds the client's credentials", policy.Value{})
	case writes && role == claude.Prelude:
		return refuse(Settings, "runs before later commands, unseen by the guard", policy.Value{})
	case writes && (role == claude.Managed || strings.EqualFold(path.Base(a.path), repositoryPolicy) || policy.Within(a.path, path.Dir(policyfile.SystemPath))):
		return refuse(OwnFile, "configures cordon or its hook", policy.Value{})
	case !verdict.Allowed && !verdict.Grantable() && !fixed:
		return refuse(SensitiveFile, "the policy denies", policy.Value{})
	case role != claude.Unrelated:
		return nil
	case fixed:
		return refuse(OwnFile, "is protected: "+verdict.Rule.Source.Why, policy.Value{})
	case verdict.Allowed && verdict.Rule.Source.Layer != policy.Default || c.Project.Root != "" && policy.Within(a.path, c.Project.Root) && c.aroundProject(verdict):
		return nil
	case a.tree && c.contains(a.path):
		return refuse(SensitiveFile, "has keys and credentials below it", policy.Value{})
	}
	what := c.sensitive(a.path)
	if what == "" && verdict.Rule != nil && verdict.Rule.Deny && verdict.Rule.Path != c.Dirs.Home {
		what = verdict.Rule.Source.Why
	}
	if what == "" {
		return nil
	}
	grant := policy.Value{Kind: a.kind, Path: a.path}
	for strings.ContainsAny(grant.Path, "*?["+shell.Unknown) {
		grant.Path = path.Dir(grant.Path)
	}
	if c.contains(grant.Path) {
		grant = policy.Value{}
	}
	return refuse(SensitiveFile, "holds "+what, grant)
}

// aroundProject reports whether a verdict comes from no rule inside the project.
func (c *check) aroundProject(verdict policy.Verdict) bool {
	return verdict.Rule == nil || !policy.Within(verdict.Rule.Path, c.Project.Root)
}

// write judges new content for a file, and remembers it.
func (c *check) write(name, content string, appends bool) error {
	if err := c.file(fileAccess{path: name, kind: policy.Write}); err != nil || c.onServer {
		return err
	}
	clean := path.Clean(name)
	text := c.written[clean]
	if text == nil || !appends {
		text = new(strings.Builder)
		if appends && c.resolved <= maxResolved {
			old, _ := c.current(name, maxScript)
			text.WriteString(old)
		}
	}
	// A secret can be put together from several writes.
	const overlap = 160
	from := max(text.Len()-overlap, 0)
	tail := text.String()[from:]
	text.WriteString(content)
	put(&c.written, clean, text)
	if err := c.settings(name, text.String()); err != nil || strings.Trim(content, shell.Unknown+"\n") == "" {
		return err
	}
	return c.scanNew(name, text.String()[from:], tail)
}

// scanNew leaves alone a secret that the file has already, or that is only copied within the project.
func (c *check) scanNew(name, text, old string) error {
	if _, found := secret.New(text, old); !found {
		return nil
	}
	stored, _ := c.stored(c.resolve(name), maxEdited)
	return scan("the text for "+c.Dirs.Short(path.Clean(name)), text, append(c.wasRead, old, stored)...)
}

func (c *check) edit(name string, edits []claude.Edit) error {
	if err := c.file(fileAccess{path: name, kind: policy.Write}); err != nil {
		return err
	}
	before := c.before(name)
	after, applies := before, true
	for _, e := range edits {
		if applies {
			after, applies = e.Apply(after, maxEdited)
		}
	}
	if applies && len(after) <= 2*maxEdited {
		return cmp.Or(c.settings(name, after), c.scanNew(name, after, before))
	}
	return cmp.Or(c.settings(name, shell.Unknown), each(edits, func(e claude.Edit) error { return c.scanNew(name, e.New, e.Old) }))
}

// before returns a file's text as the call finds it, or "". Until the first
// launch has copied them, the user's settings are the host's.
func (c *check) before(name string) string {
	text, ok := c.stored(c.resolve(name), maxEdited)
	if original := c.Client.Original(path.Clean(name)); !ok && original != "" {
		data, _ := host.ReadFile(original, maxEdited) // there may be none
		return string(data)
	}
	return text
}

// settings judges the text that a file would have, if it is one of the client's settings.
func (c *check) settings(name, after string) error {
	names := c.meanings(name)
	if names == nil {
		names = []string{name} // the folder is unknown, but the file's name may tell
	}
	return each(names, func(name string) error {
		if c.Client.RoleOf(name) != claude.Settings {
			return nil
		}
		r := &refusal{rule: Settings, what: "changing " + c.Dirs.Short(name) + ": ", next: "Only the user can make this change."}
		if !shell.Known(after) {
			r.what, r.next = r.what+"the result cannot be worked out beforehand", "Read the file, then make the change with the Edit or Write tool."
			return r
		}
		weakening := claude.Weakening(c.before(name), after)
		if r.what += weakening; weakening == "" {
			return nil
		}
		return r
	})
}

// remove judges deleting a file or a tree.
func (c *check) remove(name string, tree bool) error {
	return cmp.Or(c.file(fileAccess{name, policy.Write, tree}), c.settingsAt(name, ""))
}

// settingsAt is settings for a path that may also be one of the client's folders.
func (c *check) settingsAt(name, after string) error {
	files := []string{name}
	for _, meant := range c.meanings(name) {
		files = append(files, c.Client.SettingsIn(meant)...)
	}
	return each(files, func(file string) error { return c.settings(file, after) })
}

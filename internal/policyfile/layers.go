package policyfile

import (
	"path/filepath"
	"slices"

	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/project"
	"cordon/internal/voice"
)

// SystemPath is the administrator's policy.
const SystemPath = "/etc/cordon/policy.toml"

// Layers locates the policy files of one project.
type Layers struct {
	Dirs    host.Dirs
	Project project.Project
}

// User is the user's file for all projects.
func (l Layers) User() File {
	return File{filepath.Join(l.Dirs.Config, "policy.toml"), policy.User, policy.Base{Home: l.Dirs.Home}}
}

// Own is the user's file for this project.
func (l Layers) Own() File { return l.projectFile(l.Project.Main, l.Project.Root) }

func (l Layers) projectFile(main, root string) File {
	path := filepath.Join(l.Dirs.Config, "projects", host.Key(main)+".toml")
	return File{path, policy.Project, policy.Base{Home: l.Dirs.Home, Dir: root}}
}

// Loaded is what the files say.
type Loaded struct {
	Rules     []policy.Rule
	Untrusted []policy.Rule // the repository's grants that wait for `cordon trust`
	Stamps    host.Stamps   // every file that was read or sought
}

// Load reads every layer. Stamps is filled in even when it fails.
func (l Layers) Load() (Loaded, error) {
	loaded := Loaded{Stamps: host.Stamps{}}
	files := []File{{SystemPath, policy.System, policy.Base{Home: l.Dirs.Home}}, l.User()}
	if l.Project.Root != "" {
		files = append(files, l.Own())
	}
	for _, file := range files {
		rules, err := loaded.read(file)
		if err != nil {
			return loaded, err
		}
		loaded.Rules = append(loaded.Rules, rules...)
	}
	for _, dir := range l.enclosing() {
		repo, err := l.loadRepository(dir, loaded.Stamps)
		if err != nil {
			return loaded, err
		}
		loaded.Rules = append(loaded.Rules, repo.denies...)
		switch {
		case dir == l.Project.Root && repo.trusted:
			loaded.Rules = append(loaded.Rules, repo.allows...)
		case dir == l.Project.Root:
			loaded.Untrusted = repo.allows
		default:
			rules, err := loaded.read(l.projectFile(dir, dir))
			if err != nil {
				return loaded, err
			}
			loaded.Rules = append(loaded.Rules, slices.DeleteFunc(rules, func(r policy.Rule) bool { return !r.Deny })...)
		}
	}
	loaded.Rules = policy.WithMembers(loaded.Rules, policy.Base{Home: l.Dirs.Home})
	return loaded, nil
}

// enclosing lists the project and every folder whose denies it inherits.
func (l Layers) enclosing() (dirs []string) {
	for _, start := range []string{l.Project.Root, l.Project.Main} {
		for dir := range policy.Upward(start) {
			if dir == "" || policy.Within(l.Dirs.Home, dir) || slices.Contains(dirs, dir) {
				break
			}
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func (l Loaded) read(file File) ([]policy.Rule, error) {
	l.Stamps.Add(file.Path)
	d, err := file.load()
	if err != nil {
		return nil, err
	}
	return d.rules(), nil
}

// load treats a missing file as an empty one.
func (f File) load() (*document, error) {
	data, err := f.bytes()
	if err != nil {
		return nil, err
	}
	return parse(f, data)
}

func (f File) bytes() (data []byte, err error) {
	if f.Layer == policy.Repository {
		data, err = host.ReadIn(f.Base.Dir, repositoryFile, maxFileSize)
	} else {
		data, err = host.ReadFile(f.Path, maxFileSize)
	}
	if host.Absent(err) {
		return nil, nil
	}
	return data, voice.Advise(err, "make "+f.Path+" a regular, readable file of at most 1 MiB, or remove it")
}

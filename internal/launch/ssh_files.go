package launch

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"cordon/internal/creds/gitsign"
	"cordon/internal/creds/sshhost"
	"cordon/internal/home"
	"cordon/internal/host"
	"cordon/internal/plan"
)

// sshFiles are the settings of ssh and git that follow the grants. They lie in the
// private home, where they can change while a launch runs. Nothing rests on them.
type sshFiles struct {
	dir, stub string // inside
	first     func() error

	mu      sync.Mutex
	written *sshhost.Listing
	failed  error
}

// sshFolder tells worktrees apart, which share a home but not a .cordon.toml.
func (s *Scope) sshFolder() string {
	if s.Project.Root != s.Project.Main {
		return ".cordon-ssh-" + host.Key(s.Project.Root)
	}
	return ".cordon-ssh"
}

func (s *Scope) sshDir(p *plan.Plan) string {
	return filepath.Join(p.Command.Getenv("HOME"), s.sshFolder())
}

func (s *sshLaunch) writeSSHFiles() error {
	f := &s.files
	f.mu.Lock()
	defer f.mu.Unlock()
	listing := s.servers.Current()
	if listing == f.written {
		return nil
	}
	var files, signing map[string]string
	found := true
	if listing.Config != nil {
		files = listing.Files(f.dir, f.stub, s.agent.Ring)
		signing, found = s.signingFiles(listing)
		maps.Copy(files, signing)
	}
	// A key that is missing may yet be added to the user's agent.
	if f.failed = mirror(s.home(s.access), s.sshFolder(), files); f.failed == nil && found {
		f.written = listing
	}
	return f.failed
}

func (f *sshFiles) problem() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failed == nil {
		return nil
	}
	return []string{"the settings of ssh and git did not follow the grants: " + withFix(f.failed)}
}

// signingFiles takes the last grant, since the project's file is read after the user's.
func (s *sshLaunch) signingFiles(listing *sshhost.Listing) (files map[string]string, found bool) {
	grants := listing.Policy.Keys(true)
	if len(grants) == 0 || s.Project.Root == "" {
		return nil, true
	}
	setup := gitsign.Setup{Dir: s.files.dir, Stub: s.files.stub, Repositories: []string{cmp.Or(s.Project.GitDir, s.Project.Root)}}
	last := grants[len(grants)-1]
	if last.GPG() {
		return setup.GPG(gitsign.ID(last)), true
	}
	key, err := s.agent.Ring.Look(listing.Where(nil)).Granted(listing.Policy, last)
	if err != nil {
		return setup.Missing(last.Name), false
	}
	return setup.SSH(key.Public), true
}

// mirror makes a folder of the private home hold just these files.
func mirror(private home.Home, folder string, files map[string]string) error {
	if _, err := os.Lstat(filepath.Join(private.Dir(), folder)); len(files) == 0 && err != nil {
		return nil
	}
	root, err := os.OpenRoot(private.Dir())
	if err != nil {
		return err
	}
	defer root.Close()
	if info, err := root.Lstat(folder); len(files) == 0 || err == nil && !info.IsDir() {
		if err := root.RemoveAll(folder); err != nil || len(files) == 0 {
			return err
		}
	}
	// Each of the two that name the others comes after them.
	last := []string{sshhost.ConfigName, gitsign.ConfigName}
	for _, name := range slices.SortedFunc(maps.Keys(files), func(a, b string) int { return slices.Index(last, a) - slices.Index(last, b) }) {
		path := filepath.Join(folder, name)
		if data := private.Read(path); data == nil || string(data) != files[name] {
			err = errors.Join(err, private.Write(path, []byte(files[name])))
		}
		if name == gitsign.ProgramName {
			err = errors.Join(err, root.Chmod(path, 0o700))
		}
	}
	entries, _ := fs.ReadDir(root.FS(), folder)
	for _, entry := range entries {
		// A name with a dot is a file that another launch is writing.
		if _, wanted := files[entry.Name()]; !wanted && entry.Name()[0] != '.' {
			err = errors.Join(err, root.RemoveAll(filepath.Join(folder, entry.Name())))
		}
	}
	return err
}

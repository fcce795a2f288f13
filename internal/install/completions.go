package install

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"cordon/internal/host"
)

// Completions are the scripts that complete cordon's command line.
type Completions struct{ Bash, Zsh, Fish string }

// zshCompletion is read by cordon's line in .zshrc. The other shells find theirs.
const zshCompletion = "completion.zsh"

type completion struct {
	entry
	family string
}

func (in Installer) completions() []completion {
	data := filepath.Dir(in.Dirs.Data)
	return []completion{
		{newEntry(generated, filepath.Join(data, "bash-completion/completions/cordon"), signed(in.Completions.Bash)), "bash"},
		{newEntry(generated, filepath.Join(in.Dirs.Data, zshCompletion), signed(in.Completions.Zsh)), "zsh"},
		{newEntry(generated, filepath.Join(data, "fish/vendor_completions.d/cordon.fish"), signed(in.Completions.Fish)), "fish"},
	}
}

// addCompletions covers the shells that get the PATH line, and leaves a script of the user's own.
func (in Installer) addCompletions() (err error) {
	for _, c := range in.completions() {
		used := slices.ContainsFunc(wantedFiles(in.Dirs), func(f startupFile) bool { return f.family == c.family })
		if !used || c.foreign() || c.checkContent(nil) == nil {
			continue
		}
		writeErr := host.WriteFile(c.Path, c.data, c.Kind.mode())
		if err = errors.Join(err, writeErr); writeErr == nil && c.checkContent(nil) == nil {
			in.Tell("set up completion for " + c.family + " in " + in.Dirs.Short(c.Path))
		}
	}
	return err
}

func (in Installer) removeCompletions() (err error) {
	for _, c := range in.completions() {
		if c.foreign() || host.StampOf(c.Path) == "" {
			continue
		}
		if err = errors.Join(err, in.removeOwn(c.Path)); c.family != "zsh" {
			_ = os.Remove(filepath.Dir(filepath.Dir(c.Path))) // once it is empty
		}
	}
	return err
}

// Signed returns the scripts with cordon's version, as an install writes them.
func (c Completions) Signed() Completions {
	return Completions{string(signed(c.Bash)), string(signed(c.Zsh)), string(signed(c.Fish))}
}

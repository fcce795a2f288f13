package policy

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// FolderTerms are the conditions of a named folder.
type FolderTerms struct {
	Write bool
	// Identity is of the folder that the user was shown. A stored grant's is kept in the state folder.
	Identity string
}

func folderOptions() []Option {
	return []Option{switchOption("write", "let the agent change a folder", func(t *Terms) *bool { return &t.Folder.Write })}
}

const (
	maxName        = 64
	nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
)

// parseFolder takes NAME or NAME=PATH. A final * is for denies.
func parseFolder(s string, base Base) (v Value, err error) {
	name, path, _ := strings.Cut(s, "=")
	name = strings.TrimSpace(name)
	if name == "" || len(name) > maxName || strings.Trim(strings.TrimSuffix(name, "*"), nameCharacters) != "" || name[0] == '-' || name[0] == '.' {
		return v, fmt.Errorf("%.80q is not a folder's name; write NAME=PATH, as in docs=~/Documents/specs, with a name of letters, digits, dots and dashes", name)
	}
	if path != "" {
		v, err = parsePath(Folder, path, base)
	}
	return Value{Kind: Folder, Name: name, Path: v.Path}, err
}

func (r Rule) checkFolder() error {
	switch {
	case strings.HasSuffix(r.Name, "*"):
		return errors.New("a folder's name takes no wildcard")
	case r.Path == "":
		return fmt.Errorf("a folder needs a path, as in %s=~/Documents/specs", r.Name)
	case !filepath.IsAbs(r.Path):
		return fmt.Errorf("%q is relative, but this file serves every project; start it with / or ~/", r.Path)
	}
	return nil
}

// InFolder decides on reading or writing a resolved path in a named folder. Denies
// hold there too, except a default deny that the grant names or lies inside.
func (p *Policy) InFolder(folder *Rule, access Kind, path string) Verdict {
	if access == Write && !folder.Terms().Folder.Write {
		return Verdict{}
	}
	if deny := p.File(access, path).Rule; deny != nil && deny.Deny && (deny.Source.Layer != Default || !Within(folder.Path, deny.Path)) {
		return verdictOf(deny)
	}
	// Otherwise another name would be enough to get around a deny.
	for _, r := range p.Of(Folder) {
		if r.Deny && r.Path != "" && Within(path, r.Path) {
			return verdictOf(r)
		}
	}
	return verdictOf(folder)
}

package policy

import (
	"errors"
	"strings"
)

// FolderTerms are the conditions of a named folder.
type FolderTerms struct {
	Write bool
}

func folderOptions() []Option {
	return []Option{switchOption("write", "let the agent change a folder", func(t *Terms) *bool { return &t.Folder.Write })}
}

// parseFolder takes NAME or NAME=PATH.
func parseFolder(s string, base Base) (v Value, err error) {
	name, path, _ := strings.Cut(s, "=")
	if path != "" {
		v, err = parsePath(Folder, path, base)
	}
	return Value{Kind: Folder, Name: name, Path: v.Path}, err
}

func (r Rule) checkFolder() error {
	if r.Path == "" {
		return errors.New("a folder needs a path, as in docs=~/Documents/specs")
	}
	return nil
}

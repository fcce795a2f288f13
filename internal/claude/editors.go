package claude

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host"
)

// FromEditor takes off what an editor's extension puts before the client's own
// arguments: its bundled program, which is returned, or Node and a bundled script.
func FromEditor(args []string) (rest []string, bundled string) {
	is := func(i int, pattern string) bool {
		if i >= len(args) || !filepath.IsAbs(args[i]) {
			return false
		}
		names := strings.Split(args[i], "/")
		matches, _ := path.Match(pattern, path.Join(names[max(0, len(names)-1-strings.Count(pattern, "/")):]...))
		return matches
	}
	switch {
	case is(1, editorProgram):
		return slices.Concat(args[:1], args[2:]), args[1]
	case is(1, editorScript):
		return slices.Concat(args[:1], args[2:]), ""
	case is(2, editorScript) && (filepath.IsAbs(args[1]) || args[1] == "node"):
		return slices.Concat(args[:1], args[3:]), ""
	}
	return args, ""
}

// Editor is an installation of VS Code, or of a fork, that has the client's extension.
type Editor struct {
	Name     string
	Settings []WrapperSetting // its own, then each profile's
	Bundled  []string         // the extension's copies of the client

	extended bool
}

// Editors finds those of this user.
func (c Client) Editors() []Editor {
	return slices.DeleteFunc(c.allEditors(), func(e Editor) bool { return !e.extended })
}

// WrapperSettings lists the settings of every editor, whether or not it still has the extension.
func (c Client) WrapperSettings() (settings []WrapperSetting) {
	for _, editor := range c.allEditors() {
		settings = append(settings, editor.Settings...)
	}
	return settings
}

func (c Client) allEditors() (editors []Editor) {
	apps := c.dirs.UserConfig()
	if host.OnMacOS() {
		apps = filepath.Join(c.dirs.Home, "Library/Application Support")
	}
	add := func(name, dir, settings string) {
		editor := Editor{Name: name, Bundled: glob(dir, editorProgram), extended: len(glob(dir, editorExtension)) > 0}
		for _, file := range append(host.Under(settings, settingsName), glob(settings, "profiles/*/"+settingsName)...) {
			editor.Settings = append(editor.Settings, WrapperSetting(file))
		}
		editors = append(editors, editor)
	}
	for _, app := range [][2]string{
		{"Code", ".vscode"}, {"Code - Insiders", ".vscode-insiders"}, {"Code - OSS", ".vscode-oss"}, {"VSCodium", ".vscode-oss"},
		{"Cursor", ".cursor"}, {"Windsurf", ".windsurf"},
	} {
		// Two of them share their extensions, so it takes its own folder to tell that one is in use.
		if dir := filepath.Join(apps, app[0]); host.StampOf(dir) != "" {
			add(app[0], filepath.Join(c.dirs.Home, app[1]), filepath.Join(dir, "User"))
		}
	}
	for _, server := range []string{"vscode-server", "vscode-server-insiders", "vscodium-server", "cursor-server", "windsurf-server"} {
		dir := filepath.Join(c.dirs.Home, "."+server)
		add(server, dir, filepath.Join(dir, "data/Machine"))
	}
	dir := filepath.Join(c.dataHome(), "code-server")
	add("code-server", dir, filepath.Join(dir, "User"))
	return editors
}

// glob takes dir literally.
func glob(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are well formed
	return host.Under(dir, names...)
}

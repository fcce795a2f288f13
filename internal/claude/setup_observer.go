package claude

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/guard/shell"
	"cordon/internal/host"
	"cordon/internal/policy"
)

// A follower is the shell.Observer of its command.

// Content is asked for programs, scripts, sourced files and what cat would print.
func (f *follower) Content(path string) string {
	if !filepath.IsAbs(path) || !shell.Known(path) || f.inProject(filepath.Clean(path)) {
		return shell.Unknown
	}
	path = filepath.Clean(path)
	info, err := os.Stat(path)
	isShell := f.handed == path
	if !isShell && (err != nil || info.IsDir() || info.Mode()&0o111 == 0 || slices.Contains(f.data, path)) {
		return shell.Unknown // Origin hears of it, if it is a program
	}
	f.program(path)
	data, trusted := f.read(path, maxScript)
	if !trusted || !f.entry.trusted || data == nil {
		return shell.Unknown
	}
	f.interpreter(string(data))
	if place, err := f.resolver.Resolve(path); err == nil && (isShell || strings.HasPrefix(string(data), "#!")) {
		f.scripts = append(f.scripts, filepath.Dir(path), filepath.Dir(place.Path))
	}
	return string(data)
}

// Read is asked before Content for a shell's script, a sourced file or a redirection.
// A sourced file is code only beside a script: elsewhere it most often holds secrets.
func (f *follower) Read(path string) error {
	path = filepath.Clean(path)
	name := strings.ToLower(filepath.Base(path))
	beside := slices.ContainsFunc(f.scripts, func(dir string) bool { return policy.Within(path, dir) && !policy.Within(f.dirs.Home, dir) })
	secret := name[0] == '.' || slices.ContainsFunc([]string{"secret", "env", "token", "key", "cred", "private"}, func(word string) bool { return strings.Contains(name, word) })
	words := strings.FieldsFunc(f.line, func(r rune) bool { return strings.ContainsRune(" \t\n'\";&|(", r) })
	// Within a script, a word of the command line says nothing about a file that sounds secret.
	named := strings.Contains(f.line, filepath.Base(path)) && (!secret || len(f.scripts) == 0) && !strings.Contains(f.line, "<") && !slices.Contains(words, "source") && !slices.Contains(words, ".")
	if named || beside && !secret && shell.Listed(shellEndings, filepath.Ext(path)) {
		f.handed = path
	} else {
		f.note(path)
	}
	return nil
}

// note records data, unless the private home or temp folder has a file of its own there.
func (f *follower) note(path string) {
	f.data = append(f.data, path)
	if strings.HasPrefix(path, f.dirs.Home+"/") && path != f.global && !policy.Within(path, f.config) && host.StampOf(path) != "" && f.need(path, false) {
		place, _ := f.resolver.Resolve(path) // it was found just now
		f.part.Data = append(f.part.Data, place.Path)
	}
}

// Origin is asked for a program that is named by its path, and is no shell script.
func (f *follower) Origin(path string) string {
	f.program(path)
	f.byPath = filepath.Base(path)
	return path
}

// Run looks for the script that an interpreter is given.
func (f *follower) Run(call shell.Call) error {
	if !strings.EqualFold(f.byPath, call.Name) && !shell.Listed(shellBuiltins, call.Name) && shell.Known(call.Name) {
		f.onPath(call.Name)
	}
	f.byPath = ""
	dir, script := call.Dir(), ""
	switch name := strings.TrimRight(call.Name, "0123456789."); {
	case name == "docker" || name == "podman":
		f.part.Docker = len(f.scripts) == 0
	case name == "cat":
		for _, arg := range call.Args {
			f.note(filepath.Clean(call.Abs(arg)))
		}
	case shell.Listed("node bun deno tsx npx npm pnpm yarn python pypy uv ruby perl php lua java dotnet pwsh jq awk", name):
		for i, arg := range call.Args {
			if i > 0 && shell.Listed("--directory --project --prefix --cwd --dir", call.Args[i-1]) {
				dir = call.Abs(arg)
			} else if shell.Listed(scriptEndings, filepath.Ext(arg)) && !strings.ContainsAny(arg, "=:|\n") && shell.Known(dir+arg) {
				script = policy.Base{Dir: dir}.Abs(arg)
				break
			}
		}
		// Run in a folder of its own, it needs that folder's package.
		if dir != f.site.Dir && shell.Known(dir) && (script == "" || name == "uv") {
			f.packageOf(filepath.Join(dir, "any file"))
		}
		if script != "" {
			f.program(script)
		}
	}
	return nil
}

// Write and Glob have nothing to add.
func (f *follower) Write(string, string, bool) error { return nil }
func (f *follower) Glob(string) []string             { return nil }

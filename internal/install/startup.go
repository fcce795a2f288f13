package install

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/voice"
	"cordon/pathcheck"
)

// The comment on cordon's line also notes what else adding it took, so that
// removing it restores the file byte for byte.
const (
	marker      = " # added by cordon; keep it last"
	noteNewFile = " (new file)"
	noteNewline = " (after a missing newline)"

	maxStartupFile = 16 << 20
)

// startupFile is one of a shell's start-up files.
type startupFile struct {
	path   string
	family string
}

// startupFiles lists all files in which cordon's line may stand.
func startupFiles(dirs host.Dirs) []startupFile {
	zsh := dirs.EnvDir("ZDOTDIR", "")
	var files []startupFile
	for _, path := range dirs.InHome(".bashrc", ".bash_profile", ".bash_login", ".profile") {
		files = append(files, startupFile{path, "bash"})
	}
	return append(files,
		startupFile{filepath.Join(zsh, ".zshrc"), "zsh"},
		startupFile{filepath.Join(zsh, ".zlogin"), "zsh"},
		startupFile{filepath.Join(dirs.UserConfig(), "fish/config.fish"), "fish"})
}

// filesFor returns the files that a shell reads last, as a login shell and otherwise.
func filesFor(dirs host.Dirs, family string) []startupFile {
	all := startupFiles(dirs)
	bashrc, bashLogins, profile := all[0], all[1:4], all[3]
	switch family {
	case "bash":
		if first := slices.IndexFunc(bashLogins, startupFile.exists); first >= 0 {
			return []startupFile{bashrc, bashLogins[first]}
		}
		return []startupFile{bashrc, profile}
	case "sh":
		return []startupFile{profile}
	}
	return slices.DeleteFunc(all, func(f startupFile) bool { return f.family != family })
}

// wantedFiles covers the login shell, and any other shell that the user has set up.
func wantedFiles(dirs host.Dirs) []startupFile {
	files := filesFor(dirs, pathcheck.LoginShell().Family())
	for _, family := range []string{"bash", "zsh", "fish"} {
		if own := filesFor(dirs, family); own[0].exists() {
			files = append(files, slices.DeleteFunc(own, func(f startupFile) bool { return slices.Contains(files, f) })...)
		}
	}
	return files
}

func (f startupFile) exists() bool { return host.StampOf(f.path) != "" }

func shellPath(dirs host.Dirs, path string) string {
	if policy.Within(path, dirs.Home) {
		return `"$HOME"` + voice.Word(path[len(dirs.Home):])
	}
	return voice.Word(path)
}

func (f startupFile) line(dirs host.Dirs) string {
	shims := shellPath(dirs, dirs.Shims())
	if f.family == "fish" {
		return "set -gx PATH " + shims + " $PATH"
	}
	line := "export PATH=" + shims + `:"$PATH"`
	if filepath.Base(f.path) == ".zshrc" && !InSystem(dirs.Data) { // zsh looks for completions in no folder of the user's
		script := shellPath(dirs, filepath.Join(dirs.Data, zshCompletion))
		line += "; if (( $+functions[compdef] )) && [[ -r " + script + " ]]; then . " + script + "; fi"
	}
	return line
}

// read returns the file's text, and the user's part of it: nil if there would be no file.
func (f startupFile) read() (text string, own *string, err error) {
	data, err := host.ReadFile(f.path, maxStartupFile)
	if host.Absent(err) {
		return "", nil, nil
	}
	var rest strings.Builder
	last := ""
	for last = range strings.Lines(string(data)) {
		if !strings.Contains(last, marker) {
			rest.WriteString(last)
		}
	}
	switch {
	case strings.Contains(last, marker+noteNewFile) && rest.Len() == 0:
		return string(data), nil, err
	case strings.Contains(last, marker+noteNewline):
		return string(data), new(strings.TrimSuffix(rest.String(), "\n")), err
	}
	return string(data), new(rest.String()), err
}

// wanted returns the file's text now, and with cordon's line last.
func (f startupFile) wanted(dirs host.Dirs) (now, wanted string, err error) {
	return f.ending(f.line(dirs))
}

func (f startupFile) ending(line string) (now, wanted string, err error) {
	now, own, err := f.read()
	line += marker
	switch {
	case own == nil:
		wanted = line + noteNewFile
	case *own != "" && !strings.HasSuffix(*own, "\n"):
		wanted = *own + "\n" + line + noteNewline
	default:
		wanted = *own + line
	}
	return now, wanted + "\n", err
}

func (f startupFile) write(text string) error {
	if err := host.WriteFile(f.path, []byte(text), 0o644); err != nil {
		return err
	}
	if saved, _, err := f.read(); err != nil || saved != text {
		return fmt.Errorf("%s does not read back as it was written", f.path)
	}
	return nil
}

// add reports whether it changed the file.
func (f startupFile) add(dirs host.Dirs) (bool, error) {
	now, wanted, err := f.wanted(dirs)
	if err == nil && now != wanted {
		err = f.write(wanted)
	}
	return now != wanted, voice.Advise(err, "end "+f.path+" with this line yourself: "+f.line(dirs)+marker)
}

// remove reports whether it changed the file.
func (f startupFile) remove() (bool, error) {
	now, own, err := f.read()
	if err != nil || !strings.Contains(now, marker) {
		return false, err
	}
	if own != nil {
		return true, f.write(*own)
	}
	// Through a link, it is the file at its end that cordon made.
	path, err := filepath.EvalSymlinks(f.path)
	if err != nil {
		return false, err
	}
	return true, os.Remove(path)
}

package broker

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"

	"cordon/internal/ask"
	"cordon/internal/host"
)

const applePicker = `on run argv
POSIX path of (choose folder with prompt (item 1 of argv))
end run`

// Pick lets the user choose a folder on the desktop. The name must be a valid one.
func Pick(ctx context.Context, dirs host.Dirs, name string) (string, error) {
	if !ask.Desktop() {
		return "", errors.New("there is no desktop on which to pick a folder")
	}
	title := "cordon: the folder to share as " + name
	pickers := []host.Program{
		{Name: "zenity", Args: []string{"--file-selection", "--directory", "--title=" + title, "--filename=" + dirs.Home + "/"}},
		{Name: "kdialog", Args: []string{"--title", title, "--getexistingdirectory", dirs.Home}},
	}
	if host.OnMacOS() {
		pickers = []host.Program{{Name: host.SystemProgram("/usr/bin/osascript"), Args: []string{"-e", applePicker, title}}}
	}
	for _, picker := range pickers {
		cmd, err := dirs.Command(ctx, picker)
		if errors.Is(err, exec.ErrNotFound) {
			continue
		}
		out, err := cmd.Output()
		if path := strings.TrimSuffix(string(out), "\n"); err == nil && filepath.IsAbs(path) {
			return filepath.Clean(path), nil
		}
		return "", errors.New("no folder was picked")
	}
	return "", errors.New("picking a folder takes zenity or kdialog")
}

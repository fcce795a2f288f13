package ask

import (
	"context"
	"errors"
	"html"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/term"

	"cordon/internal/host"
)

// Desktop reports whether a window can be shown to the user.
func Desktop() bool {
	if host.OnMacOS() {
		return os.Getenv("SSH_CONNECTION") == ""
	}
	return os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != ""
}

// Dialog returns a Desk's dialog. Each is a list that starts on "No", so that a
// key meant for another window cannot agree.
func Dialog(dirs host.Dirs) func(context.Context, Question) Answer {
	return func(ctx context.Context, q Question) Answer {
		if term.IsTerminal(int(os.Stderr.Fd())) {
			os.Stderr.WriteString("\a") // all that can be said while the client has the screen
		}
		if !Desktop() {
			return ""
		}
		answers := append([]Answer{No}, q.Choices...)
		for _, program := range dialogPrograms(strings.Join(q.Lines(), "\n"), answers) {
			cmd, err := dirs.Command(ctx, program)
			if errors.Is(err, exec.ErrNotFound) {
				continue
			}
			// A closed window cannot be told from one that never opened, so the question stays open.
			out, _ := cmd.Output()
			for _, answer := range answers {
				if strings.TrimSpace(string(out)) == answer.Label() {
					return answer
				}
			}
			break
		}
		return ""
	}
}

const appleList = `on run argv
choose from list (rest of argv) with title "cordon" with prompt (item 1 of argv) default items {item 2 of argv}
end run`

func dialogPrograms(text string, answers []Answer) []host.Program {
	apple := []string{"-e", appleList, "cordon: " + text}
	// Both read markup, and zenity reads backslashes before that.
	zenity := []string{"--list", "--title=cordon", "--width=640", "--height=420", "--hide-header", "--column=answer", "--text=" + strings.ReplaceAll(html.EscapeString(text), `\`, "&#92;")}
	kdialog := []string{"--title", "cordon", "--menu", "<pre>" + strings.ReplaceAll(html.EscapeString(text), `\`, "&#92;") + "</pre>"}
	for _, answer := range answers {
		label := answer.Label()
		apple, zenity, kdialog = append(apple, label), append(zenity, label), append(kdialog, label, label)
	}
	if host.OnMacOS() {
		return []host.Program{{Name: host.SystemProgram("/usr/bin/osascript"), Args: apple}}
	}
	return []host.Program{{Name: "zenity", Args: zenity}, {Name: "kdialog", Args: kdialog}}
}

package ask

import (
	"golang.org/x/term"

	"cordon/internal/voice"
)

// Secret asks for a line without showing it. Ctrl-C gives "", and leaves the terminal as it was.
func (t Terminal) Secret(prompt string) string {
	state, err := term.MakeRaw(int(t.Fd()))
	if err != nil {
		return ""
	}
	defer term.Restore(int(t.Fd()), state) //nolint:errcheck // only a terminal that is gone refuses
	screen := term.NewTerminal(t, "")
	if width, height, err := term.GetSize(int(t.Fd())); err == nil && width > 0 {
		_ = screen.SetSize(width, height)
	}
	secret, err := screen.ReadPassword(voice.Printable(prompt) + " ")
	if err != nil {
		_, _ = t.WriteString("\r\n")
	}
	return secret
}

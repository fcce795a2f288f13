// Package ask puts questions to the user. No answer means no.
package ask

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"cordon/internal/voice"
)

// ErrNoTerminal means that there is nobody to ask.
var ErrNoTerminal = errors.New("there is no terminal to ask on")

// Confirm asks a yes-or-no question for one of cordon's commands. Enter gives byDefault.
func Confirm(question string, byDefault bool) (bool, error) {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return false, ErrNoTerminal
	}
	return confirm(os.Stdin, os.Stderr, question, byDefault), nil
}

// BeforeLaunch shows a card and asks on the controlling terminal, since stdin
// may be the prompt and stdout belongs to the client.
func BeforeLaunch(heading string, card []string, question string) bool {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return false
	}
	defer tty.Close()
	// A background job that read the terminal would be stopped, with nobody watching.
	if group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP); err != nil || group != unix.Getpgrp() {
		return false
	}
	voice.Say(tty, heading)
	for _, line := range card {
		fmt.Fprintln(tty, voice.Printable(line))
	}
	return confirm(tty, tty, question, false)
}

// confirm takes one line, and leaves what was typed after it for the next reader.
func confirm(in io.Reader, out io.Writer, question string, byDefault bool) bool {
	choices := "[y/N]"
	if byDefault {
		choices = "[Y/n]"
	}
	fmt.Fprintf(out, "%s %s ", voice.Printable(question), choices)
	var line []byte
	for key := make([]byte, 1); ; line = append(line, key[0]) {
		if _, err := io.ReadFull(in, key); err != nil {
			return false
		}
		if key[0] == '\n' || key[0] == '\r' {
			answer := strings.ToLower(strings.TrimSpace(string(line)))
			return answer == "y" || answer == "yes" || answer == "" && byDefault
		}
	}
}

// Package ask puts questions to the user. No answer means no.
package ask

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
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

// Terminal is the controlling terminal, on which a launch asks before and after
// its command, since stdin may be the prompt and stdout belongs to the client.
type Terminal struct{ *os.File }

// OpenTerminal fails when nobody is there to answer.
func OpenTerminal() (Terminal, error) {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return Terminal{}, ErrNoTerminal
	}
	// A background job that read the terminal would be stopped, with nobody watching.
	if group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP); err != nil || group != unix.Getpgrp() {
		tty.Close()
		return Terminal{}, ErrNoTerminal
	}
	return Terminal{tty}, nil
}

// OpenForOffer is OpenTerminal for a question that can be skipped, as it is in
// a pipeline or under CI. Nothing that was typed before can answer it: the agent
// can make a terminal type, by sending it a query.
func OpenForOffer() (Terminal, error) {
	if os.Getenv("CI") != "" || !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stdout.Fd())) {
		return Terminal{}, ErrNoTerminal
	}
	t, err := OpenTerminal()
	if err == nil {
		t.reclaim()
	}
	return t, err
}

// Confirm asks a yes-or-no question. Enter gives byDefault.
func (t Terminal) Confirm(question string, byDefault bool) bool {
	return confirm(t, t, question, byDefault)
}

// Line asks for a line of text. It is false once the input has ended.
func (t Terminal) Line(prompt string) (string, bool) { return line(t, t, prompt) }

// BeforeLaunch shows a card and asks about it.
func BeforeLaunch(heading string, card []string, question string) bool {
	tty, err := OpenTerminal()
	if err != nil {
		return false
	}
	defer tty.Close()
	voice.Say(tty, heading)
	for _, line := range card {
		fmt.Fprintln(tty, voice.Printable(line))
	}
	return tty.Confirm(question, false)
}

func confirm(in io.Reader, out io.Writer, question string, byDefault bool) bool {
	choices := " [y/N]"
	if byDefault {
		choices = " [Y/n]"
	}
	answer, ok := line(in, out, question+choices)
	answer = strings.ToLower(answer)
	return ok && (answer == "y" || answer == "yes" || answer == "" && byDefault)
}

// line takes one line, and leaves what was typed after it for the next reader.
func line(in io.Reader, out io.Writer, prompt string) (string, bool) {
	fmt.Fprint(out, voice.Printable(prompt)+" ")
	var typed []byte
	for key := make([]byte, 1); ; typed = append(typed, key[0]) {
		if _, err := io.ReadFull(in, key); err != nil {
			return "", false
		}
		if key[0] == '\n' || key[0] == '\r' {
			return strings.TrimSpace(string(typed)), true
		}
	}
}

// reclaim undoes what a command may have left behind: raw mode, and input.
func (t Terminal) reclaim() {
	fd := int(t.Fd())
	if modes, err := unix.IoctlGetTermios(fd, getModes); err == nil {
		modes.Lflag |= unix.ICANON | unix.ECHO | unix.ISIG
		modes.Iflag |= unix.ICRNL
		modes.Oflag |= unix.OPOST
		_ = unix.IoctlSetTermios(fd, setModesAndFlush, modes)
	}
	// A launch relays these to its command. Here they end the question.
	signal.Reset(unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP)
}

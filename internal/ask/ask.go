// Package ask puts questions to the user. No answer means no.
package ask

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"cordon/internal/voice"
)

// ErrNoTerminal means that there is nobody to ask.
var ErrNoTerminal = errors.New("there is no terminal to ask on")

// Confirm asks a yes-or-no question. Enter gives byDefault.
func Confirm(question string, byDefault bool) (bool, error) {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return false, ErrNoTerminal
	}
	choices := "[y/N]"
	if byDefault {
		choices = "[Y/n]"
	}
	fmt.Fprintf(os.Stderr, "%s %s ", voice.Printable(question), choices)
	line, err := bufio.NewReader(os.Stdin).ReadString('\n')
	answer := strings.ToLower(strings.TrimSpace(line))
	return err == nil && (answer == "y" || answer == "yes" || answer == "" && byDefault), nil
}

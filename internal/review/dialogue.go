package review

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"cordon/internal/ask"
	"cordon/internal/voice"
)

// Desk shows a shelf's changes to the user, and carries out their decisions.
type Desk struct {
	Shelf Shelf
	// Shorten rewrites a path for display.
	Shorten func(string) string
	// Log records a decision that has been carried out.
	Log func(c Change, decision string) error
}

// Name is a change's name for display.
func (d Desk) Name(c Change) string { return d.Shorten(c.Path) + c.Name()[len(c.Path):] }

// Show prints a change with its diff, in colour on a terminal.
func (d Desk) Show(out *os.File, c Change) {
	colour := term.IsTerminal(int(out.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	var text strings.Builder
	paint := func(code, line string) {
		if colour && code != "" {
			line = "\x1b[0;" + code + "m" + line + "\x1b[0m"
		}
		text.WriteString(line + "\n")
	}
	paint("1", voice.Printable(fmt.Sprintf("%s  %s: %s", c.Short(), d.Name(c), c.Why)))
	for _, line := range d.Shelf.Diff(c) {
		paint(map[byte]string{'+': "32", '-': "31", '@': "36"}[(line + " ")[0]], line)
	}
	_, _ = io.WriteString(out, text.String())
}

// Decide accepts or drops a change, and returns a line that says so.
func (d Desk) Decide(c Change, accept bool) (string, error) {
	do, decision, more := d.Shelf.Drop, "dropped", "; to bring it back: cordon review --accept "+c.Short()
	if accept {
		do, decision, more = d.Shelf.Accept, "accepted", ""
	}
	if err := do(c); err != nil {
		return "", err
	}
	return decision + " " + d.Name(c) + more, d.Log(c, decision)
}

// Ask goes through changes on a terminal, and returns how many still wait.
func (d Desk) Ask(tty ask.Terminal, changes []Change) (left int) {
	for i, c := range changes {
		fmt.Fprintln(tty)
		d.Show(tty.File, c)
		answer, ok := "?", true
		for ok && !listed("a accept d drop q quit", answer) && answer != "" {
			// The name again, since a long diff may have pushed it out of sight.
			answer, ok = tty.Line(fmt.Sprintf("(%d/%d) %s: [a]ccept, [d]rop, Enter for later, [q]uit?", i+1, len(changes), d.Name(c)))
			answer = strings.ToLower(answer)
		}
		if !ok || strings.HasPrefix(answer, "q") {
			return left + len(changes) - i
		}
		if answer == "" {
			left++
			continue
		}
		line, err := d.Decide(c, answer[0] == 'a')
		if line == "" {
			left++
		} else {
			voice.Say(tty, line)
		}
		if err != nil {
			voice.Report(tty, err)
		}
	}
	return left
}

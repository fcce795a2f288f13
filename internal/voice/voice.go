// Package voice owns how cordon speaks: a cause, then the fix, in text that
// cannot move a terminal's cursor.
package voice

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type advised struct {
	error
	fix string
}

func (a advised) Unwrap() error { return a.error }

// Advise attaches the next step to err. Advice that err already carries wins,
// since it was given closer to the cause.
func Advise(err error, fix string) error {
	if err == nil || Fix(err) != "" {
		return err
	}
	return advised{err, fix}
}

// Fix returns the advice attached to err, or "".
func Fix(err error) string {
	var a advised
	errors.As(err, &a)
	return a.fix
}

// Say writes one line under cordon's name.
func Say(w io.Writer, line string) {
	fmt.Fprintln(w, "cordon: "+Printable(line))
}

// Report writes an error and its fix.
func Report(w io.Writer, err error) {
	Say(w, err.Error())
	if fix := Fix(err); fix != "" {
		Say(w, "fix: "+fix)
	}
}

// Printable escapes whatever a terminal would act on instead of showing.
func Printable(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r != utf8.RuneError && unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		}
		s = s[size:]
	}
	return out.String()
}

// Word quotes s so that sh, zsh and fish all read it as one literal word.
func Word(s string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("@+:,./_-", r)
	}
	if s != "" && !strings.ContainsFunc(s, special) {
		return s
	}
	// fish reads a backslash inside single quotes, so it goes outside them too.
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(s) + "'"
}

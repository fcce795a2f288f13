// Package version says which release of cordon a program belongs to.
package version

// The Makefile reads the number from this line, and links it back in with the commit.
var number = "0.1.0"

// Flag is the argument to which each of cordon's programs answers with its Line.
const Flag = "--version"

// String returns the release, as in 0.1.0+1a2b3c4.
func String() string { return number }

// Line is a program's answer to Flag.
func Line(program string) string { return program + " " + number + "\n" }

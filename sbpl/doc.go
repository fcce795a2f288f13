// Package sbpl reads, checks, evaluates and prints profiles in the macOS
// Sandbox Profile Language, on any operating system.
//
// [Load] answers "would macOS load this?": an error means no, and a warning
// marks something that loads but does not match what it seems to. [Profile.Eval]
// answers "would this be allowed, and by which rule?". [Build] turns typed
// rules into text that has passed Load.
//
// A profile is a Scheme program. Load runs it under bounds on steps, depth and
// size, and touches nothing but the files that it imports.
//
// The package is a model built from public evidence. It has not been checked
// on a Mac, and sandbox-exec has the last word.
package sbpl

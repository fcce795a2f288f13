package claude

import (
	"path/filepath"
	"slices"
	"strings"
)

// UpdateArgs returns the arguments with which the client replaces itself, if
// that is all that a command line asks for. These run unconfined, so nothing
// else passes: no setting, no prompt, no other flag.
func UpdateArgs(args []string) (plain []string, ok bool) {
	if len(args) < 2 || filepath.Base(args[0]) != Name {
		return nil, false
	}
	// An alias puts this before every subcommand.
	plain = slices.DeleteFunc(slices.Clone(args[1:]), func(arg string) bool { return arg == "--dangerously-skip-permissions" })
	switch {
	case len(plain) == 1 && (plain[0] == "update" || plain[0] == "upgrade"):
		return []string{"update"}, true
	case len(plain) == 0 || plain[0] != "install":
		return nil, false
	}
	targets := slices.DeleteFunc(slices.Clone(plain[1:]), func(arg string) bool { return arg == "--force" })
	return plain, len(targets) == 0 || len(targets) == 1 && isRelease(targets[0])
}

func isRelease(word string) bool {
	number := strings.TrimPrefix(word, "v")
	return word == "stable" || word == "latest" ||
		number != "" && number[0] >= '0' && number[0] <= '9' && strings.Trim(number, "0123456789abcdefghijklmnopqrstuvwxyz.-") == ""
}

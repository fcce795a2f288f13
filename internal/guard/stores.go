package guard

import (
	"slices"
	"strings"

	"cordon/internal/guard/shell"
	"cordon/internal/policy"
)

// store is a command that reads a sensitive place without naming it.
type store struct {
	program string
	verbs   string // any one of these words among the arguments
	path    string
}

var stores = [...]store{
	{"security", "find-generic-password find-internet-password dump-keychain export unlock-keychain", "~/Library/Keychains"},
	{"secret-tool", "lookup search", "~/.local/share/keyrings"},
	{"kwallet-query", "-r --read-password", "~/.local/share/kwalletd"},
	{"pass", "show grep", "~/.password-store"},
	{"gpg", "--export-secret-keys --export-secret-key --export-secret-subkeys", "~/.gnupg"},
	{"gpg2", "--export-secret-keys --export-secret-key --export-secret-subkeys", "~/.gnupg"},
	{"aws", "export-credentials aws_secret_access_key", "~/.aws"},
	{"gcloud", "print-access-token print-identity-token", "~/.config/gcloud"},
	{"az", "get-access-token", "~/.azure"},
	{"gh", "token --show-token", "~/.config/gh"},
}

// cordonChanges are cordon's commands that change what a launch may do.
const cordonChanges = "allow revoke trust install uninstall approve unlock review undo requests"

func (c *check) store(call shell.Call) error {
	if call.Name == "cordon" {
		_, operands := shell.Syntax{}.Parse(call.Args)
		if verb, _ := shell.Head(operands); shell.Listed(cordonChanges, verb) && !slices.Contains(call.Args, "--help") {
			return &refusal{rule: OwnFile, what: "`cordon " + verb + "` is the user's to run", next: "Ask the user to run it in a terminal of their own."}
		}
	}
	for _, s := range stores {
		if s.program != call.Name || s.program == "gh" && !slices.Contains(call.Args, "auth") {
			continue
		}
		if slices.ContainsFunc(call.Args, func(arg string) bool { return shell.Listed(s.verbs, arg) }) {
			return c.file(fileAccess{path: strings.Replace(s.path, "~", c.Dirs.Home, 1), kind: policy.Read})
		}
	}
	return nil
}

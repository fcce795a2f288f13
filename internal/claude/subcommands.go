package claude

import "slices"

// StaysInside describes a subcommand that seems to be about the user's whole
// set-up, but in a launch cannot be. It is "" for any other.
func StaysInside(args []string) string {
	_, words := splitArgs(args[1:])
	if len(words) < 2 {
		return ""
	}
	changes := []string{"install", "i", "uninstall", "update", "add", "remove", "rm"}
	switch verb := words[1]; {
	case words[0] == "auth" && verb == "logout":
		return "a logout inside leaves the host's login, which the next launch brings back"
	case words[0] != "plugin" && words[0] != "plugins":
	case slices.Contains(changes, verb) || verb == "marketplace" && len(words) > 2 && slices.Contains(changes, words[2]):
		return "your plugins are read-only inside"
	}
	return ""
}

// OnlyLogsIn reports whether a command line logs in, and starts no conversation.
func OnlyLogsIn(args []string) bool {
	_, words := splitArgs(args[1:])
	return len(words) > 0 && (words[0] == "setup-token" || len(words) > 1 && words[0] == "auth" && words[1] == "login")
}

package claude

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
)

// option is a flag of the client's command line, with the words that belong to it.
type option struct {
	name  string
	words []string
}

// arity is how many of the words that follow a flag it can take.
func arity(flag string) int {
	switch flag {
	case "--add-dir", "--allowedTools", "--allowed-tools", "--disallowedTools", "--disallowed-tools", "--betas", "--file", "--mcp-config", "--tools":
		return 1 << 20
	case "--agent", "--agents", "--append-system-prompt", "--append-system-prompt-file", "--autocompact", "--cloud", "-d", "--debug", "--debug-file",
		"--effort", "--environment", "--fallback-model", "--from-pr", "--input-format", "--json-schema", "--max-budget-usd", "--max-turns", "--model",
		"-n", "--name", "--output-format", "--permission-mode", "--permission-prompts", "--plugin-dir", "--plugin-url", "--prompt-suggestions",
		"--remote-control", "--remote-control-session-name-prefix", "-r", "--resume", "--session-id", "--setting-sources", "--settings",
		"--system-prompt", "--system-prompt-file", "--system-prompt-snapshot", "--teleport", "-w", "--worktree":
		return 1
	}
	return 0
}

// splitArgs tells flags from the words of a prompt or a subcommand.
func splitArgs(args []string) (options []option, words []string) {
	room := 0
	for i, arg := range args {
		switch {
		case arg == "--":
			return options, append(words, args[i+1:]...)
		case strings.HasPrefix(arg, "-"):
			name, _, _ := strings.Cut(arg, "=")
			options, room = append(options, option{name, []string{arg}}), arity(arg)
		case room > 0:
			last := &options[len(options)-1]
			last.words, room = append(last.words, arg), room-1
		default:
			words = append(words, arg)
		}
	}
	return options, words
}

// Converses reports whether a command line, with the program's name first, opens a conversation.
func Converses(args []string) bool {
	options, words := splitArgs(args[1:])
	subcommands := []string{
		"accept-program", "agents", "attach", "auth", "auto-mode", "config", "daemon", "doctor", "gateway", "import", "install", "kill", "logs", "mcp",
		"plugin", "plugins", "purge", "remote-control", "respawn", "rm", "setup-token", "stop", "ultrareview", "update", "upgrade",
	}
	return filepath.Base(args[0]) == Name && (len(words) == 0 || !slices.Contains(subcommands, words[0])) && !uses(options, "hv", "--help", "--version")
}

// Interactive reports whether that conversation is on the terminal.
func Interactive(args []string) bool {
	options, _ := splitArgs(args[1:])
	return Converses(args) && !uses(options, "p", "--print", "--bg", "--background", "--desktop")
}

// uses looks for short flags, which can be run together, and long ones.
func uses(options []option, letters string, names ...string) bool {
	return slices.ContainsFunc(options, func(o option) bool {
		return !strings.HasPrefix(o.name, "--") && strings.ContainsAny(o.name, letters) || slices.Contains(names, o.name)
	})
}

// SessionOf returns the conversation that a hook's payload belongs to, or "".
func SessionOf(payload []byte) string {
	var call struct {
		ID string `json:"session_id"`
	}
	// It comes from inside, and goes onto a command line.
	if json.Unmarshal(payload, &call) != nil || !isSessionID(call.ID) {
		return ""
	}
	return call.ID
}

// Resume returns the command line that takes a conversation up again, or with no
// session the latest: the same flags, without the prompt or those that chose it.
func Resume(args []string, session string) []string {
	options, _ := splitArgs(args[1:])
	again := slices.Clone(args[:1])
	for _, o := range options {
		if !slices.Contains([]string{"-c", "--continue", "-r", "--resume", "--session-id", "--fork-session", "--from-pr", "--teleport"}, o.name) {
			again = append(again, o.words...)
		}
	}
	if session == "" {
		return append(again, "--continue")
	}
	return append(again, "--resume", session)
}

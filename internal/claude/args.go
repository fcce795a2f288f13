package claude

import (
	"strings"

	"cordon/internal/policy"
)

// NamedPaths returns what the user shares by naming it on the client's command
// line: folders to work in, and files to read.
func NamedPaths(args []string, base policy.Base) (rules []policy.Rule) {
	var flag string // the one whose values are being read
	for _, arg := range args {
		if arg == "--" {
			break
		}
		value, inline := arg, false
		if strings.HasPrefix(arg, "-") {
			if flag, value, inline = strings.Cut(arg, "="); !inline {
				continue
			}
		}
		kind, several := pathFlag(flag)
		if kind != "" && value != "" && !strings.HasPrefix(value, "{") && !strings.HasPrefix(value, "/dev/") && !strings.HasPrefix(value, "/proc/") {
			rules = append(rules, policy.Builtin{Layer: policy.Launch, Why: "named with " + flag}.Allow(kind, base.Abs(value))...)
		}
		if inline || !several {
			flag = ""
		}
	}
	return rules
}

func pathFlag(flag string) (kind policy.Kind, several bool) {
	switch flag {
	case "--add-dir":
		return policy.Write, true
	case "--mcp-config":
		return policy.Read, true
	case "--settings", "--plugin-dir", "--system-prompt-file", "--append-system-prompt-file":
		return policy.Read, false
	}
	return "", false
}

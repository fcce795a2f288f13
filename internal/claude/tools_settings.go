package claude

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// switches are the settings that weaken enforcement by taking a value, as JSON.
var switches = [...]struct{ section, key, value, effect string }{
	{"", "disableAllHooks", "true", "turns hooks off"},
	{"", "allowManagedHooksOnly", "true", "turns the user's hooks off"},
	{"permissions", "defaultMode", `"bypassPermissions"`, "starts an unconfined client without its prompts"},
	{"sandbox", "allowUnsandboxedCommands", "true", "lets commands leave the client's own sandbox"},
}

// safeguards are the settings that weaken enforcement by losing a value.
var safeguards = [...]struct{ section, key, value, effect string }{
	{"permissions", "disableBypassPermissionsMode", `"disable"`, "lets an unconfined client skip its prompts"},
	{"sandbox", "enabled", "true", "turns the client's own sandbox off"},
}

// steers reports whether a variable turns hooks off, or changes what they or the shell run.
func steers(variable string) bool {
	switch variable {
	case "CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SHELL_PREFIX", "CLAUDE_CODE_SHELL", "CLAUDE_CODE_PROCESS_WRAPPER",
		"CLAUDE_CONFIG_DIR", "CLAUDE_ENV_FILE", "BASH_ENV", "ENV", "ZDOTDIR", "PATH", "HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME",
		"LD_PRELOAD", "LD_AUDIT", "GIT_SSH", "GIT_SSH_COMMAND":
		return true
	}
	return strings.HasPrefix(variable, "DYLD_") || strings.HasPrefix(variable, "CORDON_")
}

// Weakening says how a change to a settings file weakens enforcement, or returns "".
// It repeats nothing of either text.
func Weakening(beforeText, afterText string) string {
	if strings.TrimSpace(afterText) != "" && json.Unmarshal([]byte(afterText), new(object)) != nil {
		return "it would not be a JSON object, and the client drops such a file with all its rules"
	}
	before, after := parseObject([]byte(beforeText)), parseObject([]byte(afterText))
	for _, s := range switches {
		if after.at(s.section, s.key) == s.value && before.at(s.section, s.key) != s.value {
			return s.key + " " + s.effect
		}
	}
	for _, s := range safeguards {
		if before.at(s.section, s.key) == s.value && after.at(s.section, s.key) != s.value {
			return "changing " + s.key + " " + s.effect
		}
	}
	oldVariables := parseObject(before["env"])
	for name, value := range parseObject(after["env"]) {
		off := strings.HasPrefix(name, "CLAUDE_CODE_") && (string(value) == `"0"` || string(value) == `"false"`)
		if steers(name) && !off && !bytes.Equal(value, oldVariables[name]) {
			return "a variable in env turns hooks off, or changes what they or the shell run"
		}
	}
	if wrapper := after.at("", "processWrapper"); wrapper != "" && wrapper != before.at("", "processWrapper") {
		return "processWrapper changes what the client runs"
	}
	for _, key := range []string{"deny", "ask"} {
		if missing(before.rules(key), after.rules(key)) {
			return "it drops a rule from permissions." + key
		}
	}
	return hookWeakening(before, after)
}

func hookWeakening(before, after object) string {
	const gate = "PreToolUse"
	for event := range parseObject(before["hooks"]) {
		guards := slices.DeleteFunc(before.hooks(event), func(hook string) bool { return event != gate && !strings.Contains(hook, "cordon") })
		if missing(guards, after.hooks(event)) {
			return "it removes or changes a hook that checks tool calls"
		}
	}
	if missing(after.hooks(gate), before.hooks(gate)) {
		return "a new " + gate + " hook can replace a command after the guard has read it"
	}
	return ""
}

// missing reports whether any of wanted is not in have.
func missing(wanted, have []string) bool {
	slices.Sort(have)
	return slices.ContainsFunc(wanted, func(item string) bool {
		_, found := slices.BinarySearch(have, item)
		return !found
	})
}

// at returns a member's JSON, from the top level if section is empty.
func (o object) at(section, key string) string {
	if section != "" {
		o = parseObject(o[section])
	}
	return string(o[key])
}

// rules is empty for a list with a wrongly typed entry, which the client drops whole.
func (o object) rules(key string) (rules []string) {
	if json.Unmarshal([]byte(o.at("permissions", key)), &rules) != nil {
		return nil
	}
	return rules
}

// hooks lists an event's handlers with their matchers, in a form that ignores layout.
func (o object) hooks(event string) (hooks []string) {
	for _, group := range member[[]object](&input{object: parseObject(o["hooks"])}, event) {
		for _, handler := range member[[]object](&input{object: group}, "hooks") {
			text, _ := json.Marshal(handler) // it was JSON a moment ago
			hooks = append(hooks, string(group["matcher"])+string(text))
		}
	}
	return hooks
}

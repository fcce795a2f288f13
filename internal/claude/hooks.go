package claude

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/internal/voice"
)

// The client's hook events that cordon uses.
const (
	preToolUse   = "PreToolUse"
	sessionStart = "SessionStart"
)

// registration is one hook: an event, and its handler as JSON with a %s for the program.
type registration struct{ event, handler string }

// noticeArgs follow cordon's path in the hook that notices an unconfined client.
const noticeArgs = " hook --unconfined"

// Briefing is the supervisor's service that tells the model about its launch.
const Briefing = "briefing"

// Every hook that cordon registers.
var (
	// With args there is no shell, which a variable could redirect. Clients from
	// before args and onFailure run the same command, and ignore both.
	guardHook = registration{preToolUse, `{"type":"command","command":%s,"args":[],"timeout":150,"onFailure":"block"}`}
	// What it prints reaches the model.
	briefingHook = registration{sessionStart, `{"type":"command","command":%s,"args":["call","` + Briefing + `"]}`}
	// These must not fail closed: with its prompts on, a client has to work even if cordon is gone.
	noticeHooks = [...]registration{
		{sessionStart, `{"type":"command","command":%s}`},
		{preToolUse, `{"type":"command","command":%s}`},
	}
)

// entry is what goes into the event's list.
func (r registration) entry(command string) string {
	quoted, _ := json.Marshal(command) // a string always encodes
	return `{"hooks":[` + fmt.Sprintf(r.handler, quoted) + `]}`
}

// insideSettings are the settings of every confined client: its own sandbox
// is off unless it can nest in cordon's, and the guard sees each tool call.
func insideSettings(p *plan.Plan, more string) string {
	if !p.Nested {
		more += `"sandbox":{"enabled":false},`
	}
	return `{"disableAllHooks":false,` + more +
		`"hooks":{"` + guardHook.event + `":[` + guardHook.entry(p.Stub()) + `],"` + briefingHook.event + `":[` + briefingHook.entry(p.Stub()) + `]}}`
}

// AddTo adapts the client to life inside, where its program and plugins are read-only.
func (c Client) AddTo(p *plan.Plan, isClient bool) error {
	p.Command.Env = append(p.Command.Env, "DISABLE_AUTOUPDATER=1", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1")
	if p.Engine != plan.Seatbelt {
		if c.inUse(p.PrivateHome) {
			p.Fresh = append(p.Fresh, c.registries()...)
		}
		more := ""
		if machineDisablesHooks() {
			more = `"allowManagedHooksOnly":true,` // the nearest to that which leaves the guard on
		}
		// Drop-ins are read in order, and the last one wins.
		p.Etc = append(p.Etc, plan.File{Name: "claude-code/managed-settings.d/zzz-cordon.json", Content: insideSettings(p, more) + "\n"})
		return nil
	}
	p.Command.Env = append(p.Command.Env, "CLAUDE_CODE_TMPDIR="+p.MacOS.Temp())
	p.MacOS.Sealed = []string{insideSettingsName}
	if !isClient {
		return nil
	}
	if flag := firstOf(p.Command.Args, "--bare", "--safe-mode"); flag != "" {
		return voice.Advise(errors.New("on macOS "+flag+" would turn the guard off"), "leave it out")
	}
	return c.settingsByFlag(p)
}

func firstOf(args []string, flags ...string) string {
	for _, arg := range args {
		if arg == "--" {
			break
		}
		if slices.Contains(flags, arg) {
			return arg
		}
	}
	return ""
}

func machineDisablesHooks() (disabled bool) {
	const dir = "/etc/claude-code"
	paths := []string{dir + "/managed-settings.json"}
	dropIns, _ := os.ReadDir(dir + "/managed-settings.d") // most machines have none
	for _, entry := range dropIns {
		if strings.HasSuffix(entry.Name(), ".json") {
			paths = append(paths, dir+"/managed-settings.d/"+entry.Name())
		}
	}
	for _, path := range paths {
		if data, err := host.ReadFile(path, maxSettings); err == nil {
			_ = json.Unmarshal(parseObject(data)["disableAllHooks"], &disabled) // absent leaves it as it was
		}
	}
	return disabled
}

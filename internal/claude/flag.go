package claude

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// settingsByFlag is for macOS, where no managed file can be shown to the launch
// alone. The last --settings replaces any other, so the user's own is merged in.
func (c Client) settingsByFlag(p *plan.Plan) error {
	args := p.Command.Args
	// After a flag these words would become a prompt, or refuse to start; the search tools take no such flag.
	if filepath.Base(args[0]) != Name || len(args) > 1 && slices.Contains([]string{"logs", "stop", "attach", "daemon", "remote-control"}, args[1]) {
		return nil
	}
	rest, own := withoutSettings(args[1:])
	var settings object
	if own != "" {
		data := []byte(own)
		var err error
		if !strings.HasPrefix(strings.TrimSpace(own), "{") {
			data, err = host.ReadFile(policy.Base{Home: c.dirs.Home, Dir: p.Command.Dir}.Abs(own), maxSettings)
		}
		if err == nil {
			err = json.Unmarshal(data, &settings)
		}
		if err != nil {
			return voice.Advise(fmt.Errorf("--settings cannot be read: %w", err), "give it a JSON object, or a regular file that holds one")
		}
	}
	// These two variables would turn hooks off from any settings file.
	ours := parseObject([]byte(insideSettings(p, `"env":{"CLAUDE_CODE_SIMPLE":"0","CLAUDE_CODE_SAFE_MODE":"0"},`)))
	merged, err := json.Marshal(overlay(settings, ours))
	p.MacOS.Helpers = append(p.MacOS.Helpers, plan.File{Name: "settings.json", Content: string(merged)})
	p.Command.Args = slices.Concat(args[:1], []string{"--settings=" + filepath.Join(p.MacOS.Scratch, "settings.json")}, rest)
	return err
}

// overlay merges as the client does: objects by key, lists end to end, and otherwise ours wins.
func overlay(theirs, ours object) object {
	all := object{}
	maps.Copy(all, theirs)
	for key, value := range ours {
		var a, b []json.RawMessage
		switch {
		case value[0] == '{':
			value, _ = json.Marshal(overlay(parseObject(theirs[key]), parseObject(value)))
		case json.Unmarshal(theirs[key], &a) == nil && json.Unmarshal(value, &b) == nil:
			value, _ = json.Marshal(append(a, b...))
		}
		all[key] = value
	}
	return all
}

func withoutSettings(args []string) (rest []string, last string) {
	for i := 0; i < len(args); i++ {
		value, inline := strings.CutPrefix(args[i], "--settings=")
		switch {
		case args[i] == "--":
			return append(rest, args[i:]...), last
		case inline:
			last = value
		case args[i] == "--settings" && i+1 < len(args):
			i++
			last = args[i]
		default:
			rest = append(rest, args[i])
		}
	}
	return rest, last
}

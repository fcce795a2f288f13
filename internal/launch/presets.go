package launch

import "cordon/internal/policy"

// The presets that do more than their lists of grants.
const (
	presetBrowser   = "browser"
	presetClipboard = "clipboard"
	presetDocker    = "docker"
	presetEditor    = "editor"
	presetNested    = "nested"
)

func preset(name string) policy.Value { return policy.Value{Kind: policy.Preset, Name: name} }

func presetOn(p *policy.Policy, name string) bool { return p.Decide(preset(name)).Allowed }

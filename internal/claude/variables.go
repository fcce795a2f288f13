package claude

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"cordon/internal/host"
)

// Variables are those in the user's settings, which the client lays over its environment.
type Variables map[string]string

// Get looks a variable up as the client does.
func (v Variables) Get(name string) string {
	if value, ok := v[name]; ok {
		return value
	}
	return os.Getenv(name)
}

// Variables takes nothing but keys from settings that a sandbox could have
// written, so that an agent cannot choose hosts.
func (c Client) Variables() Variables {
	place, err := new(host.Resolver).Resolve(filepath.Join(c.config, settingsName))
	linked := len(place.Links) > 0
	if err != nil || !place.Exists || linked && c.dirs.Steerable(place) {
		return nil
	}
	var settings struct {
		Env map[string]json.RawMessage `json:"env"`
	}
	data, _ := host.ReadFile(place.Path, maxSettings)
	_ = json.Unmarshal(withoutBOM(data), &settings) // the client ignores broken settings too
	onlyKeys := linked && c.dirs.WasWritable(place.Path)
	variables := Variables{}
	for name, raw := range settings.Env {
		if text := string(raw); !onlyKeys || slices.Contains(KeyNames(), name) {
			_ = json.Unmarshal(raw, &text) // a number or a boolean stands for itself
			variables[name] = text
		}
	}
	return variables
}

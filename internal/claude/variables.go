package claude

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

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

// Settings returns them as they were first read.
func (c Client) Settings() Variables { return c.variables() }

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

// managedSettings returns the machine's own settings, in the order in which the client reads them.
func managedSettings() (all []object) {
	dir := "/etc/claude-code"
	if host.OnMacOS() {
		dir = "/Library/Application Support/ClaudeCode"
	}
	paths := []string{dir + "/managed-settings.json"}
	dropIns, _ := os.ReadDir(dir + "/managed-settings.d") // most machines have none
	for _, entry := range dropIns {
		if strings.HasSuffix(entry.Name(), ".json") {
			paths = append(paths, dir+"/managed-settings.d/"+entry.Name())
		}
	}
	for _, path := range paths {
		if data, err := host.ReadFile(path, maxSettings); err == nil {
			all = append(all, parseObject(data))
		}
	}
	return all
}

package claude

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"

	"cordon/internal/home"
	"cordon/internal/policy"
)

// object is a JSON object whose members are carried over unread.
type object map[string]json.RawMessage

// parseObject returns an empty object for anything else.
func parseObject(data []byte) object {
	var o object
	if json.Unmarshal(data, &o) != nil || o == nil {
		return object{}
	}
	return o
}

// Seeds copies the user's settings into a project's private home. They are
// copies so that the client can save changes there.
func (c Client) Seeds(roots ...string) []home.Seed {
	seeds := []home.Seed{{Name: c.global + " for " + roots[0], Make: func(copier *home.Copier) error {
		data, err := copier.Source(c.global)
		if data == nil {
			return err
		}
		return copier.Merge(globalName, func(inside []byte) ([]byte, error) { return mergeGlobal(inside, data, roots) })
	}}}
	copyOf := func(name string, filter func([]byte) []byte) home.Seed {
		return home.Copy(filepath.Join(c.config, name), filepath.Join(configName, name), filter)
	}
	// Inside, the notice would only cost each tool call a second hook.
	return append(seeds, copyOf("keybindings.json", slices.Clone), copyOf(settingsName, func(data []byte) []byte { return []byte(withoutNotice(string(data))) }))
}

// mergeGlobal brings in the account and preferences, and of all projects only this one.
func mergeGlobal(insideData, hostData []byte, roots []string) ([]byte, error) {
	inside, outside := parseObject(insideData), parseObject(hostData)
	projects := parseObject(inside["projects"])
	for dir, entry := range parseObject(outside["projects"]) {
		for _, root := range roots {
			if root != "" && policy.Within(dir, root) && projects[dir] == nil {
				projects[dir] = entry
			}
		}
	}
	delete(outside, "githubRepoPaths")
	maps.Copy(inside, outside)
	var err error
	if inside["projects"], err = json.Marshal(projects); err != nil {
		return nil, err
	}
	return json.Marshal(inside)
}

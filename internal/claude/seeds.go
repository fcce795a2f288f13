package claude

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"cordon/internal/home"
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

func (o object) encode() []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false) // as the client writes it, so that texts can be compared
	_ = encoder.Encode(o)        // its members were parsed, so they are valid
	return bytes.TrimSpace(out.Bytes())
}

func isObject(data []byte) bool { return bytes.HasPrefix(bytes.TrimLeft(data, blanks), []byte("{")) }

// same compares two JSON values, or their absence, whatever their layout.
func same(a, b []byte) bool {
	var x, y bytes.Buffer
	return bytes.Equal(a, b) || json.Compact(&x, a) == nil && json.Compact(&y, b) == nil && bytes.Equal(x.Bytes(), y.Bytes())
}

// merge brings into the inside's value what the host has changed since base.
// It returns the host's own text wherever that says it all.
func merge(inside, host, base []byte) []byte {
	switch {
	case inside == nil || same(inside, base):
		return host
	case isObject(inside) && (isObject(host) || host == nil):
	case same(host, base):
		return inside
	default:
		return host
	}
	merged, theirs, before := parseObject(inside), parseObject(host), parseObject(base)
	keys := maps.Clone(before)
	maps.Copy(keys, theirs)
	for key := range keys {
		if merged[key] = merge(merged[key], theirs[key], before[key]); merged[key] == nil {
			delete(merged, key)
		}
	}
	if maps.EqualFunc(merged, theirs, func(a, b json.RawMessage) bool { return same(a, b) }) && (host != nil || base != nil) {
		return host
	}
	return merged.encode()
}

const insideSettingsName = configName + "/" + settingsName

// Seeds copies the user's settings into a project's private home. They are
// copies so that the client can save changes there, which a later copy keeps.
func (c Client) Seeds(roots ...string) []home.Seed {
	settings := filepath.Join(c.config, settingsName)
	return []home.Seed{
		{Name: "merge " + c.global + " with stand-ins for " + roots[0], Make: func(copier *home.Copier) error {
			data, err := copier.Source(c.global)
			if data == nil {
				return err
			}
			return seedGlobal(copier, data, roots)
		}},
		home.Copy(filepath.Join(c.config, "keybindings.json"), filepath.Join(configName, "keybindings.json"), slices.Clone),
		{Name: "merge " + settings, Make: func(copier *home.Copier) error {
			data, err := copier.Source(settings)
			if err != nil {
				return err
			}
			return seedSettings(copier, data)
		}},
		{Name: "the lists of plugins in " + c.config, Make: c.seedPlugins},
	}
}

func (c Client) seedPlugins(copier *home.Copier) error {
	dir := filepath.Join(configName, pluginsName)
	if _, err := os.Readlink(filepath.Join(copier.Home().Dir(), dir)); err == nil {
		if err := copier.Home().Remove(dir); err != nil {
			return err
		}
	}
	for _, name := range []string{installedName, marketsName, "blocklist.json"} {
		data, err := copier.Source(filepath.Join(c.config, pluginsName, name))
		if data != nil {
			err = copier.Put(filepath.Join(dir, name), data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func seedSettings(copier *home.Copier, data []byte) error {
	h := copier.Home()
	// Inside, the notice would only cost each tool call a second hook.
	text := withoutLifted([]byte(withoutNotice(string(data))))
	if data != nil {
		merged := text
		if inside := h.Read(insideSettingsName); isObject(inside) && json.Valid(inside) && json.Valid(withoutBOM(text)) {
			merged = withoutLifted(merge(inside, withoutBOM(text), h.Base(settingsName)))
		}
		if err := copier.Put(insideSettingsName, merged); err != nil {
			return err
		}
	}
	return h.SetBase(settingsName, withoutBOM(text))
}

// seedGlobal brings in the account and preferences, and of all projects only this one.
func seedGlobal(copier *home.Copier, data []byte, roots []string) error {
	outside, h := parseObject(withoutBOM(data)), copier.Home()
	if len(outside) == 0 && !json.Valid(withoutBOM(data)) {
		return nil // damaged, which is no reason to drop what came from it
	}
	base := h.Base(globalName)
	known, projects := parseObject(parseObject(base)["projects"]), parseObject(outside["projects"])
	// The repository's other work trees share this home.
	maps.DeleteFunc(projects, func(dir string, _ json.RawMessage) bool {
		return known[dir] == nil && (roots[0] == "" || !within(dir, roots))
	})
	outside["projects"] = projects.encode()
	delete(outside, "githubRepoPaths")
	shown := withConsoleStandIn(withStandInEndings(outside)).encode()
	err := copier.Merge(globalName, func(inside []byte) ([]byte, error) {
		return merge(parseObject(inside).encode(), shown, base), nil
	})
	if err != nil {
		return err
	}
	return h.SetBase(globalName, shown)
}

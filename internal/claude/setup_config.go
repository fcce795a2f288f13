package claude

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host"
	"cordon/internal/policy"
)

// The variables that the client sets for what it starts.
const (
	pluginRoot = "CLAUDE_PLUGIN_ROOT"
	projectDir = "CLAUDE_PROJECT_DIR"
)

const (
	maxGlobal     = 64 << 20
	installedName = "installed_plugins.json"
	marketsName   = "known_marketplaces.json"
)

// Site is the project for which the user's set-up is read.
type Site struct {
	Root, Main, Dir string
	Writable        []string // what a launch there may write
	Readable        []string // what the user has let it read besides
}

// entry is one thing in the configuration that the client runs or loads.
type entry struct {
	label   string
	trusted bool // only the user can have written it
	plugin  string
	vital   bool // a hook or the key helper, whose absence nothing else reports

	// One of these is set.
	command *command
	server  *server
	folder  string
}

// command is a shell command, or with Args a program.
type command struct {
	Command string   `json:"command"`
	Args    []string `json:"args"`
}

// reader gathers entries, and stamps each file on which they depend.
type reader struct {
	Client
	site     Site
	resolver host.Resolver
	stamps   host.Stamps
	entries  []entry

	consoleLogin bool
}

func (c Client) newReader(site Site) *reader {
	return &reader{Client: c, site: site, stamps: host.Stamps{}}
}

// exposed reports whether a sandbox, or the project's authors, could have written a resolved path.
func (r *reader) exposed(path string) bool {
	return within(path, r.site.Writable) || r.dirs.WasWritable(path)
}

func within(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return policy.Within(path, dir) })
}

func (r *reader) steered(place host.Place) bool {
	return slices.ContainsFunc(place.Links, func(l host.Link) bool { return r.exposed(l.Path) })
}

// read returns a file's text, and whether only the user can have written it.
func (r *reader) read(path string, limit int64) (data []byte, trusted bool) {
	r.stamps.Add(path)
	place, err := r.resolver.Resolve(path)
	if err != nil || !place.Exists || r.steered(place) {
		return nil, false
	}
	data, _ = host.ReadFile(place.Path, limit) // what the client cannot read, it does without
	return withoutBOM(data), !r.exposed(place.Path)
}

// decode keeps what it can: one member of the wrong type spoils only itself.
func decode[T any](data []byte) (value T) {
	_ = json.Unmarshal(data, &value)
	return value
}

func (r *reader) readConfiguration() {
	data, trusted := r.read(filepath.Join(r.config, settingsName), maxSettings)
	settings := parseObject([]byte(withoutNotice(string(data))))
	from := entry{trusted: trusted}
	if string(settings["disableAllHooks"]) != "true" {
		r.addHooks(from, settings["hooks"])
	}
	for _, key := range []string{"statusLine", "subagentStatusLine", "fileSuggestion"} {
		r.addCommand(entry{label: "the " + key + " command", trusted: trusted}, decode[command](settings[key]))
	}
	for _, key := range []string{"apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "otelHeadersHelper"} {
		r.addCommand(entry{label: "the " + key, trusted: trusted, vital: true}, command{Command: decode[string](settings[key])})
	}
	r.readPlugins(decode[map[string]bool](settings["enabledPlugins"]), trusted)

	data, from.trusted = r.read(r.global, maxGlobal)
	global := parseObject(data)
	r.consoleLogin = consoleKeyIn(global) != ""
	servers, projects := parseObject(global["mcpServers"]), parseObject(global["projects"])
	for _, dir := range []string{r.site.Main, r.site.Root, r.site.Dir} {
		project := parseObject(projects[dir])
		maps.Copy(servers, parseObject(project["mcpServers"]))
		for _, name := range decode[[]string](project["disabledMcpServers"]) {
			delete(servers, name)
		}
	}
	r.addServers(from, servers)
}

func (r *reader) readRepositoryServers() {
	for dir := range policy.Upward(r.site.Dir) {
		if r.site.Root == "" || !policy.Within(dir, r.site.Root) {
			break
		}
		data, _ := host.ReadIn(dir, ".mcp.json", maxSettings) // most have none
		r.addServers(entry{}, parseObject(parseObject(withoutBOM(data))["mcpServers"]))
	}
}

func (r *reader) addCommand(e entry, c command) {
	if e.command = &c; c.Command != "" {
		r.entries = append(r.entries, e)
	}
}

func (r *reader) addHooks(from entry, data []byte) {
	events := decode[map[string][]struct{ Hooks []command }](data)
	for _, event := range slices.Sorted(maps.Keys(events)) {
		for _, group := range events[event] {
			for _, hook := range group.Hooks {
				e := from
				e.label, e.vital = fmt.Sprintf("a %.40s hook%s", event, from.label), true
				r.addCommand(e, hook)
			}
		}
	}
}

func (r *reader) addServers(from entry, servers object) {
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		e := from
		e.label, e.server = fmt.Sprintf("MCP server %.60q%s", name, from.label), new(decode[server](servers[name]))
		r.entries = append(r.entries, e)
	}
}

// readPlugins finds the enabled plugins, and the marketplaces that are folders of the user's.
func (r *reader) readPlugins(enabled map[string]bool, trusted bool) {
	if len(enabled) == 0 {
		return
	}
	data, listTrusted := r.read(filepath.Join(r.config, pluginsName, installedName), maxSettings)
	installed := decode[struct {
		Plugins map[string][]struct{ InstallPath, ProjectPath string }
	}](data).Plugins
	data, marketsTrusted := r.read(filepath.Join(r.config, pluginsName, marketsName), maxSettings)
	markets := decode[map[string]struct{ InstallLocation string }](data)
	for _, id := range slices.Sorted(maps.Keys(enabled)) {
		if !enabled[id] {
			continue
		}
		label := fmt.Sprintf("plugin %.60q", id)
		name, market, _ := strings.Cut(id, "@")
		r.readMarketplace(entry{label: label, trusted: trusted && marketsTrusted}, markets[market].InstallLocation, name)
		for _, one := range installed[id] {
			if filepath.IsAbs(one.InstallPath) && slices.Contains([]string{"", r.site.Root, r.site.Main}, one.ProjectPath) {
				r.readPlugin(entry{label: label, trusted: trusted && listTrusted, folder: filepath.Clean(one.InstallPath)})
			}
		}
	}
}

// readMarketplace takes only the catalogue and the one plugin from a folder, which may be a whole repository.
func (r *reader) readMarketplace(from entry, dir, plugin string) {
	if !filepath.IsAbs(dir) || policy.Within(dir, filepath.Join(r.config, pluginsName, "marketplaces")) {
		return
	}
	from.folder = filepath.Join(dir, ".claude-plugin")
	r.entries = append(r.entries, from)
	data, trusted := r.read(filepath.Join(from.folder, "marketplace.json"), maxSettings)
	for _, listed := range decode[struct {
		Plugins []struct{ Name, Source string }
	}](data).Plugins {
		if listed.Name == plugin && filepath.IsLocal(listed.Source) {
			from.folder, from.trusted = filepath.Join(dir, listed.Source), from.trusted && trusted
			r.readPlugin(from) // the client loads it from there
		}
	}
}

func (r *reader) readPlugin(plugin entry) {
	r.entries = append(r.entries, plugin)
	file := func(name string) (entry, object) {
		data, trusted := r.read(filepath.Join(plugin.folder, name), maxSettings)
		return entry{label: " of " + plugin.label, trusted: plugin.trusted && trusted, plugin: plugin.folder}, parseObject(data)
	}
	from, manifest := file(".claude-plugin/plugin.json")
	r.addHooks(from, manifest["hooks"])
	r.addServers(from, parseObject(manifest["mcpServers"]))
	from, hooks := file("hooks/hooks.json")
	r.addHooks(from, hooks["hooks"])
	from, servers := file(".mcp.json")
	if wrapped := servers["mcpServers"]; wrapped != nil {
		servers = parseObject(wrapped)
	}
	r.addServers(from, servers)
}

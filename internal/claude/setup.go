package claude

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/host"
	"cordon/internal/policy"
)

const (
	setupVersion = 2
	setupFolder  = "setup"
)

// Setup is what the user's hooks, MCP servers, plugins and the like need of the host.
type Setup struct {
	Version int
	Inputs  string // a digest of all that it depends on, besides files
	Stamps  host.Stamps

	Shared []Share
	Hidden []string // secrets within shared folders
	Parts  []Part

	ConsoleLogin bool // the global state holds an API key

	unsaved string // the name of its record, if that is out of date
}

// Share is a path that launches may read, and the part that names it.
type Share struct{ Path, For string }

// Part is one thing that the client runs or loads.
type Part struct {
	Label   string
	Vital   bool     // it should be named even if the user's policy denies its code
	Files   []string // must be readable; resolved
	Data    []string // those of them that are no code, and that it may do without
	Missing string   // a program that the host lacks too
	Docker  bool
	Grants  [][2]string // hosts and variables, as kind and value
}

// Bounds are what the defaults already say about the host's paths.
type Bounds struct {
	Open   []string // readable anyway
	Closed []string // credentials, which nothing shares by itself
}

// LoadSetup works out the set-up for a project, from the record in its state
// folder while that holds. Only otherwise are the bounds asked for.
func (c Client) LoadSetup(site Site, state string, bounds func() Bounds) *Setup {
	if *c.setup = (Setup{}); host.StampOf(c.config) == "" && host.StampOf(c.global) == "" {
		return c.setup
	}
	inputs := digest([]byte(strings.Join(slices.Concat([]string{c.config, c.global, site.Root, os.Getenv("PATH")}, site.Writable, []string{""}, site.Readable), "\x00")))
	name := filepath.Join(setupFolder, host.Key(site.Dir))
	data, _ := host.ReadFile(filepath.Join(state, name), maxSettings) // none at first
	if *c.setup = decode[Setup](data); c.setup.Version != setupVersion || c.setup.Inputs != inputs || c.setup.Stamps.Changed() {
		scan := scanner{reader: c.newReader(site), Bounds: bounds(), setup: Setup{Version: setupVersion, Inputs: inputs, unsaved: name}}
		scan.run()
		*c.setup = scan.setup
	}
	return c.setup
}

// Setup returns the one that was loaded last.
func (c Client) Setup() *Setup { return c.setup }

// Save keeps a new set-up for later launches from the same folder.
func (s *Setup) Save(state string) error {
	if s.unsaved == "" {
		return nil
	}
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return host.WriteIn(state, s.unsaved, data)
}

// Rules lets launches read the set-up.
func (s *Setup) Rules() (rules []policy.Rule) {
	for _, share := range s.Shared {
		rules = append(rules, policy.ByDefault("needed by "+share.For).Allow(policy.Read, share.Path)...)
	}
	return append(rules, policy.ByDefault("secrets beside your set-up of the client").Deny(policy.Read, s.Hidden...)...)
}

// scanner makes a Setup. Only what the user alone can have written adds to what is shared.
type scanner struct {
	*reader
	Bounds
	setup Setup
}

func (s *scanner) run() {
	s.stamps.Add(s.dirs.WritableMarks())
	s.readConfiguration()
	for _, e := range s.entries {
		f := s.follow(e)
		switch {
		case e.command != nil:
			f.command(*e.command)
		case e.server != nil:
			f.server(e.server)
		default:
			f.need(e.folder, e.trusted)
			f.hideSecrets(e.folder)
		}
		s.keep(f.part)
	}
	s.followLinks()
	s.followImports(s.follow(entry{label: "your CLAUDE.md"}), filepath.Join(s.config, "CLAUDE.md"), 0)
	s.setup.Stamps, s.setup.ConsoleLogin = s.stamps, s.consoleLogin
}

func (s *scanner) keep(p *Part) {
	if len(p.Files)+len(p.Grants) > 0 || p.Missing != "" || p.Docker {
		s.setup.Parts = append(s.setup.Parts, *p)
	}
}

func (s *scanner) share(path, label string) {
	if !slices.ContainsFunc(s.setup.Shared, func(known Share) bool { return known.Path == path }) {
		s.setup.Shared = append(s.setup.Shared, Share{path, label})
	}
}

// mayShare refuses credentials, and the client's own state.
func (s *scanner) mayShare(place host.Place) bool {
	if s.steered(place) || within(place.Path, s.Closed) {
		return false
	}
	config, _ := s.resolver.Resolve(s.config)
	global, _ := s.resolver.Resolve(s.global)
	if rest, ok := strings.CutPrefix(place.Path, config.Path+"/"); ok {
		top, _, _ := strings.Cut(rest, "/")
		return top[0] != '.' && !slices.Contains([]string{
			settingsName, "keybindings.json", historyName, transcriptsName, editorsName, jobsName, "sessions", "daemon", "session-env", "shell-snapshots",
			"backups", "debug", "file-history", "paste-cache", "plans", "state", "todos", "tasks", "telemetry",
		}, top)
	}
	return place.Path != global.Path && !policy.Within(config.Path, place.Path) && !policy.Within(s.dirs.Home, place.Path)
}

// Package sshhost knows the servers that a launch may log in to: where the
// user's ssh configuration leads their names, which host keys prove them, and
// how they are reached. It believes no file that a sandbox could have written,
// and runs no command on the word of one.
package sshhost

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/guard/sshconfig"
	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

const maxFileSize = 16 << 20

// Config is the user's ssh configuration, and the system's, as of one moment.
type Config struct {
	// Distrust says what in it a sandbox could have written. Such a file is left
	// out. No command is run either, since any ssh in one would read that file.
	Distrust error

	dirs      host.Dirs
	localUser string
	texts     map[string][]string // by absolute pattern
	aliases   []policy.Host       // every name on a Host line that is no pattern
	stamps    host.Stamps
}

// Load reads every file that ssh could include, for whichever host.
func Load(dirs host.Dirs) *Config {
	account, _ := host.Account(os.Geteuid())
	c := &Config{dirs: dirs, localUser: cmp.Or(account.Name, os.Getenv("USER"), "user"), texts: map[string][]string{}, stamps: host.Stamps{}}
	for _, file := range c.files() {
		c.load(file, filepath.Dir(file))
	}
	return c
}

func (c *Config) files() []string {
	return []string{filepath.Join(c.dirs.Home, ".ssh/config"), sshconfig.SystemFile}
}

func (c *Config) abs(path, dir string) string {
	path = strings.ReplaceAll(path, "%d", c.dirs.Home)
	if strings.Contains(path, "${") {
		path = os.ExpandEnv(path)
	}
	return policy.Base{Home: c.dirs.Home, Dir: dir}.Abs(path)
}

func (c *Config) load(pattern, dir string) {
	if _, seen := c.texts[pattern]; seen {
		return
	}
	c.texts[pattern] = nil
	names := []string{pattern}
	if !slices.Contains(c.files(), pattern) && strings.ContainsAny(pattern, "*?[") {
		c.stamps.Add(filepath.Dir(pattern))
		// A sandbox could add a match later, in any folder that the pattern runs through.
		c.trusts(pattern)
		for parent := filepath.Dir(pattern); strings.ContainsAny(parent, "*?["); parent = filepath.Dir(parent) {
			folders, _ := filepath.Glob(parent)
			for _, folder := range folders {
				c.trusts(folder)
			}
		}
		names, _ = filepath.Glob(pattern) // a bad pattern names nothing
	}
	for _, name := range names {
		if c.stamps.Add(name); !c.trusts(name) {
			continue
		}
		data, _ := host.ReadFile(name, maxFileSize) // it need not exist
		text := string(data)
		c.texts[pattern] = append(c.texts[pattern], text)
		for line := range strings.Lines(text) {
			c.survey(line, name, dir)
		}
	}
}

func (c *Config) trusts(path string) bool {
	if c.dirs.Untouched(path) {
		return true
	}
	c.Distrust = cmp.Or(c.Distrust, voice.Advise(fmt.Errorf("%s is part of your ssh configuration, and a sandbox could have written it", c.dirs.Short(path)),
		"check it, and keep a copy (not a link) in ~/.ssh instead"))
	return false
}

// survey looks at a line whatever its conditions.
func (c *Config) survey(line, file, dir string) {
	switch keyword, value := sshconfig.Split(line); keyword {
	case "include":
		for _, pattern := range sshconfig.Words(value) {
			c.load(c.abs(pattern, dir), dir)
		}
	case "host":
		for _, word := range sshconfig.Words(value) {
			if alias, err := policy.ParseHost(word); err == nil && !slices.Contains(c.aliases, alias) {
				c.aliases = append(c.aliases, alias)
			}
		}
	case "proxycommand", "localcommand", "knownhostscommand", "match", "pkcs11provider", "securitykeyprovider", "xauthlocation":
		if path := c.writablePathIn(value); path != "" {
			c.Distrust = cmp.Or(c.Distrust, voice.Advise(fmt.Errorf("a command in %s uses %s, which a sandbox could have written", c.dirs.Short(file), c.dirs.Short(path)),
				"check that file, and keep it outside your projects"))
		}
	}
}

// writablePathIn looks at what a command names, and not at what that goes on to run.
func (c *Config) writablePathIn(command string) string {
	parts := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\"'=;|&()<>`", r) })
	// A quoted word is a path with spaces, or a script that is too long to be one.
	quoted := slices.DeleteFunc(sshconfig.Words(command), func(word string) bool { return len(word) > 255 })
	for _, word := range slices.Concat(quoted, parts) {
		// Commands run in the root folder.
		if path := c.abs(os.ExpandEnv(word), "/"); strings.ContainsAny(word, "/$") && !c.dirs.Untouched(path) {
			return path
		}
	}
	return ""
}

func (c *Config) apply(s *sshconfig.Settings) {
	for _, file := range c.files() {
		for _, text := range c.texts[file] {
			s.Read(text, func(pattern string) []string { return c.texts[c.abs(pattern, filepath.Dir(file))] })
		}
	}
}

// Package sshconfig reads the part of ssh_config(5) that decides where ssh
// connects. It opens no file itself and runs nothing, so it can be given a
// configuration that an agent wrote.
package sshconfig

import (
	"cmp"
	"path"
	"strings"
)

const (
	maxDepth = 16 // as in ssh
	maxFiles = 256
)

// Settings are what applies to one host. As in ssh, the first value wins.
type Settings struct {
	Alias                string // the host as it was typed
	HostName, Port, User string
	Jump, ProxyCommand   string
	Commands             []string // others that ssh runs on this machine
	RemoteCommand        string
	Forwards             []string // host:port, reached through the server
	Dynamic              bool     // any host can be reached through the server
	Files                []string // keys that ssh reads
	// Doubtful means that the destination rests on a condition that only ssh can test.
	Doubtful bool

	files int
}

// Set applies one line, such as "Port 22" or "Port=22".
func (s *Settings) Set(line string) {
	keyword, value := split(line)
	first := func(field *string) { *field = cmp.Or(*field, strings.Trim(value, `"'`)) }
	switch keyword {
	case "hostname":
		first(&s.HostName)
	case "port":
		first(&s.Port)
	case "user":
		first(&s.User)
	case "proxyjump":
		if s.ProxyCommand == "" {
			first(&s.Jump)
		}
	case "proxycommand":
		if s.Jump == "" {
			s.ProxyCommand = cmp.Or(s.ProxyCommand, value)
		}
	case "localcommand", "knownhostscommand":
		s.Commands = append(s.Commands, value)
	case "remotecommand":
		s.RemoteCommand = cmp.Or(s.RemoteCommand, value)
	case "localforward", "remoteforward":
		if _, target := split(value); target != "" {
			s.Forwards = append(s.Forwards, target)
		}
	case "canonicaldomains":
		s.Doubtful = true
	case "dynamicforward":
		s.Dynamic = true
	case "identityfile":
		s.Files = append(s.Files, strings.Trim(value, `"'`))
	}
}

func split(line string) (keyword, value string) {
	line = strings.TrimLeft(strings.TrimSpace(line), "= \t")
	end := strings.IndexAny(line, " \t=")
	if end < 0 {
		end = len(line)
	}
	return strings.ToLower(strings.ReplaceAll(line[:end], `"`, "")), strings.TrimLeft(line[end:], " \t=")
}

// Read applies a configuration. include returns the texts that a pattern names.
func (s *Settings) Read(text string, include func(pattern string) []string) {
	s.read(text, include, 0)
}

func (s *Settings) read(text string, include func(string) []string, depth int) {
	if s.files++; depth > maxDepth || s.files > maxFiles {
		s.Doubtful = true
		return
	}
	active, certain := true, true
	for line := range strings.Lines(text) {
		keyword, value := split(line)
		if !strings.HasSuffix(keyword, "command") {
			value, _, _ = strings.Cut(value, " #")
			line = keyword + " " + value
		}
		switch {
		case keyword == "host":
			active, certain = matchesList(strings.Fields(value), s.Alias), true
		case keyword == "match":
			active, certain = s.match(value)
		case !active:
		case !certain:
			s.Doubtful = s.Doubtful || s.redirects(keyword)
		case keyword == "include":
			for pattern := range strings.FieldsSeq(value) {
				for _, text := range include(strings.Trim(pattern, `"`)) {
					s.read(text, include, depth+1)
				}
			}
		default:
			s.Set(line)
		}
	}
}

// redirects reports whether a keyword could still change where ssh connects.
func (s *Settings) redirects(keyword string) bool {
	switch keyword {
	case "hostname":
		return s.HostName == ""
	case "port":
		return s.Port == ""
	case "proxyjump", "proxycommand":
		return s.Jump == "" && s.ProxyCommand == ""
	}
	return keyword == "include"
}

// match tests the criteria of a Match line, as far as they can be tested here.
func (s *Settings) match(criteria string) (possible, certain bool) {
	certain = true
	for words := strings.Fields(criteria); len(words) > 0; words = words[1:] {
		name, negated := strings.CutPrefix(strings.ToLower(words[0]), "!")
		subject := s.Alias
		switch {
		case name == "all" || name == "final" || name == "canonical":
			continue
		case len(words) < 2:
			return true, false
		case name == "exec":
			_, command, _ := strings.Cut(criteria, words[0])
			if command = strings.TrimSpace(command); strings.HasPrefix(command, `"`) {
				command, _, _ = strings.Cut(command[1:], `"`)
			}
			s.Commands = append(s.Commands, command)
			return true, false
		case name == "host":
			subject = s.Host()
		case name != "originalhost":
			certain, words = false, words[1:]
			continue
		}
		if words = words[1:]; matchesList(strings.Split(words[0], ","), subject) == negated {
			return false, true
		}
	}
	return true, certain
}

func matchesList(patterns []string, host string) (found bool) {
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(strings.ToLower(strings.Trim(pattern, `"`)), "!")
		if matches, _ := path.Match(strings.ReplaceAll(pattern, "[", `\[`), strings.ToLower(host)); matches && negated {
			return false
		} else if matches {
			found = true
		}
	}
	return found
}

// Host is the name that ssh connects to.
func (s *Settings) Host() string {
	return strings.ReplaceAll(cmp.Or(s.HostName, "%h"), "%h", s.Alias)
}

// Expand fills in the tokens of a command.
func (s *Settings) Expand(command string) string {
	return strings.NewReplacer("%%", "%", "%h", s.Host(), "%n", s.Alias, "%p", cmp.Or(s.Port, "22"), "%r", cmp.Or(s.User, "user")).Replace(command)
}

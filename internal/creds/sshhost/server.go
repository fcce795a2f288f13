package sshhost

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/creds/sshkey"
	"cordon/internal/guard/sshconfig"
	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// Server is where the user's configuration leads a name.
type Server struct {
	Name policy.Host // as it is given to ssh
	Host policy.Host // zero if only a proxy can read the name
	Port uint16
	User string // "" if none is set

	config    *Config
	settings  *sshconfig.Settings
	usualPort uint16 // with no port on the command line
}

// Resolve runs nothing. A port of 0 and an empty user are left to the configuration.
func (c *Config) Resolve(name policy.Host, port uint16, user string) (*Server, error) {
	return c.resolve(name, port, user, false)
}

func (c *Config) resolve(name policy.Host, port uint16, user string, exec bool) (*Server, error) {
	settings := func(port uint16) *sshconfig.Settings {
		s := &sshconfig.Settings{Alias: name.String(), User: user, LocalUser: c.localUser}
		if port != 0 {
			s.Port = strconv.Itoa(int(port))
		}
		if exec {
			s.Exec = func(command string) bool {
				_, err := c.dirs.Output(host.Program{Name: "/bin/sh", Args: []string{"-c", c.expand(s, command)}})
				return err == nil
			}
		}
		c.apply(s)
		return s
	}
	s := &Server{Name: name, config: c, settings: settings(0)}
	usual, err := strconv.ParseUint(cmp.Or(s.settings.Port, "22"), 10, 16)
	if err != nil || usual == 0 {
		return nil, fmt.Errorf("your ssh configuration gives %s the port %.20q, which is no number from 1 to 65535", name, s.settings.Port)
	}
	if s.usualPort, s.Port = uint16(usual), cmp.Or(port, uint16(usual)); s.Port != s.usualPort {
		s.settings = settings(port)
	}
	s.User = s.settings.User
	if s.Host, err = policy.ParseHost(s.settings.Host()); err != nil && !s.Proxied() {
		return nil, fmt.Errorf("in your ssh configuration for %s: %w", name, err)
	}
	return s, nil
}

func (c *Config) expand(s *sshconfig.Settings, text string) string {
	tokens := []string{"%%", "%%", "%d", c.dirs.Home, "%u", c.localUser, "%i", strconv.Itoa(os.Getuid()), "%k", cmp.Or(first(s, "hostkeyalias"), "%n")}
	return s.Expand(strings.NewReplacer(tokens...).Replace(text))
}

func first(s *sshconfig.Settings, keyword string) string {
	return cmp.Or(s.First(keyword)...)
}

func set(value string) bool { return value != "" && value != "none" }

// Proxied reports whether ssh would, or might, connect by way of something else.
func (s *Server) Proxied() bool {
	return set(s.settings.Jump) || set(s.settings.ProxyCommand) || s.settings.Doubtful
}

// Route describes how the server is reached.
func (s *Server) Route() string {
	route := s.settings.Host()
	if s.Port != 22 {
		route += " port " + strconv.Itoa(int(s.Port))
	}
	switch {
	case set(s.settings.Jump):
		route += ", by way of " + s.settings.Jump
	case set(s.settings.ProxyCommand):
		route += ", by way of your ProxyCommand"
	}
	return route
}

// Value names the server as ssh was given it.
func (s *Server) Value(user string) policy.Value {
	v := policy.Value{Kind: policy.SSH, Host: s.Name, Port: s.Port, User: user}
	if s.Port == s.usualPort {
		v.Port = 22
	}
	return v
}

func (s *Server) paths(names []string) (paths []string) {
	for _, name := range names {
		if set(name) {
			paths = append(paths, s.config.abs(s.config.expand(s.settings, name), s.config.dirs.Home))
		}
	}
	return paths
}

// Keys says where ssh would look for the user's keys.
func (s *Server) Keys() sshkey.Where {
	where := sshkey.Where{Files: s.paths(s.settings.Files), OnlyFiles: strings.EqualFold(first(s.settings, "identitiesonly"), "yes")}
	for _, line := range s.settings.All("certificatefile") {
		where.Certificates = append(where.Certificates, s.paths(sshconfig.Words(line))...)
	}
	switch agent := first(s.settings, "identityagent"); {
	case agent == "" || agent == "SSH_AUTH_SOCK":
		where.Agent = os.Getenv("SSH_AUTH_SOCK")
	case agent[0] == '$':
		where.Agent = os.ExpandEnv(agent)
	default:
		where.Agent = cmp.Or(s.paths([]string{agent})...)
	}
	return where
}

// Candidates returns the keys that ssh would try, and then those that the
// configuration gives to other names of the same server.
func (s *Server) Candidates(ring *sshkey.Ring) []*sshkey.Key {
	var others []string
	for _, alias := range s.config.aliases {
		if other, err := s.config.Resolve(alias, 0, ""); err == nil && !s.Proxied() && !other.Proxied() && other.Host == s.Host && other.Port == s.Port {
			others = append(others, other.Keys().Files...)
		}
	}
	return ring.Look(s.Keys()).Candidates(others...)
}

// Unknown says that the server has no entry in known_hosts, and how it gets one.
func (s *Server) Unknown() error {
	command := "ssh "
	if s.Port != s.usualPort {
		command += fmt.Sprintf("-p %d ", s.Port)
	}
	return voice.Advise(fmt.Errorf("no key signs for %s, since its host key is not in your known_hosts", s.Value("")),
		"check and accept it once, in a terminal of your own: "+command+voice.Word(s.Name.String()))
}

// Anywhere says where ssh looks for keys when no server is named.
func (c *Config) Anywhere() sshkey.Where {
	s := &Server{config: c, settings: &sshconfig.Settings{Alias: "unnamed.invalid", LocalUser: c.localUser}}
	c.apply(s.settings)
	return s.Keys()
}

// PlainUser reports whether a name can go into a command, and into a grant.
func PlainUser(user string) bool {
	return !strings.HasPrefix(user, "-") && !strings.ContainsFunc(user, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-+=,", r)
	})
}

// Grant returns what to store for a server as it was typed. That is the real host,
// which the gateway can hold a launch to, unless only the alias tells the way there.
// Two private networks may well have the same address behind their bastions.
func (c *Config) Grant(typed policy.Value) (policy.Value, *Server, error) {
	if !single(typed.Host) {
		return typed, nil, nil
	}
	s, err := c.Resolve(typed.Host, chosen(typed.Port), typed.User)
	if err != nil {
		return typed, nil, err
	}
	user := s.User
	if !PlainUser(user) {
		user = typed.User
	}
	if !s.Proxied() {
		again, err := c.Resolve(s.Host, chosen(s.Port), user)
		if err == nil && !again.Proxied() && again.Host == s.Host && again.Port == s.Port && (s.Name == s.Host || slices.Contains(c.aliases, s.Name)) {
			return policy.Value{Kind: policy.SSH, Host: s.Host, Port: s.Port, User: user}, s, nil
		}
	}
	return s.Value(user), s, nil
}

// chosen reads a grant's port, where 22 means that none was given.
func chosen(port uint16) uint16 {
	if port == 22 {
		return 0
	}
	return port
}

func single(h policy.Host) bool { return h.Name != "" && !h.Wildcard() || h.Range.IsSingleIP() }

// grants returns the rules that approve the server, and whether the gateway
// would let ssh connect to it by itself.
func (s *Server) grants(p *policy.Policy) (rules []*policy.Rule, direct bool) {
	if deny := p.Connect(policy.Endpoint{Host: s.Host, Port: s.Port}).Rule; deny != nil && deny.Deny {
		return nil, false
	}
	if !s.Proxied() {
		rules = p.Logins(s.Host, s.Port, 22)
	}
	return slices.Concat(rules, p.Logins(s.Name, s.Port, s.usualPort)), len(rules) > 0
}

// Is reports whether an ssh value, such as a key's host, covers a login to the server.
func (s *Server) Is(v policy.Value, user string) bool {
	rules, _ := s.grants(policy.New([]policy.Rule{{Value: v}}, time.Time{}))
	return len(rules) > 0 && (v.User == "" || user == "" || v.User == user)
}

// ErrNotSSH is for a git remote that is reached some other way.
var ErrNotSSH = errors.New("it is not reached over ssh")

// ParseRemote reads one server from a git remote's URL or from [USER@]HOST. The text may be hostile.
func ParseRemote(text string) (policy.Value, error) {
	server := text
	if scheme, _, isURL := strings.Cut(text, "://"); isURL {
		if !slices.Contains([]string{"ssh", "git+ssh", "ssh+git"}, scheme) {
			return policy.Value{}, ErrNotSSH
		}
	} else {
		// As in git, what follows the colon is a path even if it is a number.
		if before, _, found := strings.Cut(text, "]:"); found && strings.Contains(before, "[") {
			server = strings.Replace(before, "[", "", 1)
		} else if before, after, _ := strings.Cut(text, ":"); !strings.HasPrefix(after, ":") {
			server = before
		} else {
			return policy.Value{}, ErrNotSSH // TRANSPORT::ADDRESS
		}
		if strings.Contains(server, "/") || strings.HasPrefix(server, ".") {
			return policy.Value{}, ErrNotSSH
		}
	}
	v, err := policy.ParseGrant(policy.SSH, server, policy.Base{})
	if err == nil && (!single(v.Host) || !PlainUser(v.User)) {
		err = fmt.Errorf("%.80q is not one server and a plain user name", v)
	}
	return v, err
}

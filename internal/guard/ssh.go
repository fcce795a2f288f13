package guard

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/guard/shell"
	"cordon/internal/guard/sshconfig"
	"cordon/internal/host"
	"cordon/internal/policy"
)

const (
	maxHops       = 8
	maxConfigSize = 1 << 20
)

func (c *check) ssh(call shell.Call) error {
	syntax := shell.Syntax{Short: "BbcDEeFIiJLlmOoPpQRSWw", Ordered: true}
	if call.Name == "autossh" {
		syntax.Short += "M"
	}
	options, operands := syntax.Parse(call.Args)
	target, command := shell.Head(operands)
	if !slices.Contains(call.Args[:len(call.Args)-len(operands)], "--") {
		// ssh goes on reading options after the host.
		var more shell.Options
		more, command = syntax.Parse(command)
		options = append(options, more...)
	}
	if options.Has("-V -Q") || options.Has("-G") && !options.Has("-F") {
		return nil
	}
	return c.login(call, parseAddress(target), options, command)
}

// login judges one connection, given ssh's options and the command for the server.
func (c *check) login(call shell.Call, to address, options shell.Options, command []string) error {
	if c.hops++; c.hops > maxHops {
		return unknownRemote(call.Name, "it takes too many hops")
	}
	defer func() { c.hops-- }()
	s := &sshconfig.Settings{Alias: to.host}
	for _, option := range options {
		if option.Name == "-o" && strings.HasPrefix(option.Value, shell.Unknown) {
			return unknownRemote(call.Name, "an option is only known once the command runs")
		}
		applyOption(s, option)
	}
	s.Port, s.User = cmp.Or(s.Port, to.port), cmp.Or(s.User, to.user)
	// Keys that the user's own configuration names are the user's choice.
	if err := each(append(s.Files, options.All("-F")...), func(name string) error { return c.read(call, c.untilde(name), false) }); err != nil {
		return err
	}
	given := *s
	if given.Doubtful {
		return unknownRemote(call.Name, "it may add a domain to the host")
	}
	usersOwn, err := c.configure(call, s, options.Last("-F"))
	if err != nil {
		return err
	}
	if usersOwn {
		s.Commands, s.Forwards, s.Dynamic = given.Commands, given.Forwards, given.Dynamic
	}
	if err := each(s.Commands, func(command string) error { return call.Script(s.Expand(command)) }); err != nil {
		return err
	}
	alias, approved := c.alias(s, given, usersOwn)
	if approved {
		c.servers++
		return c.beyond(call, s, options, command)
	}
	err = c.route(call, s, options, usersOwn && given.ProxyCommand == "")
	if err == nil && to.host != "" {
		err = c.reach(destination{by: call.Name, host: s.Host(), port: cmp.Or(s.Port, "22"), ssh: true})
	}
	// Approving the alias is enough, and gives no shell on a bastion.
	var refused *refusal
	if alias.Kind != "" && s.Jump+s.ProxyCommand != "" && errors.As(err, &refused) && refused.grant.Kind != "" {
		return c.denied(Remote, refused.what, c.policy.Decide(alias), alias)
	}
	if err != nil || to.host == "" {
		return err
	}
	return c.beyond(call, s, options, command)
}

// alias returns the grant that names a host as the user's configuration does, if
// the command leaves the way there to that. The supervisor then makes the connection.
func (c *check) alias(s *sshconfig.Settings, given sshconfig.Settings, usersOwn bool) (grant policy.Value, approved bool) {
	name, err := policy.ParseHost(s.Alias)
	if err != nil || !usersOwn || given.HostName+given.Jump+given.ProxyCommand != "" {
		return grant, false
	}
	usual := s
	if given.Port != "" {
		usual = &sshconfig.Settings{Alias: s.Alias}
		_, _ = c.configure(shell.Call{}, usual, "") // the user's own file gives no error
	}
	port, err := strconv.ParseUint(cmp.Or(s.Port, "22"), 10, 16)
	usualPort, usualErr := strconv.ParseUint(cmp.Or(usual.Port, "22"), 10, 16)
	if err != nil || usualErr != nil {
		return grant, false
	}
	if grant = (policy.Value{Kind: policy.SSH, Host: name, Port: uint16(port)}); port == usualPort {
		grant.Port = 22
	}
	behind, _ := policy.ParseHost(s.Host())
	deny := c.policy.Connect(policy.Endpoint{Host: behind, Port: uint16(port)}).Rule
	return grant, (deny == nil || !deny.Deny) && len(c.policy.Logins(name, uint16(port), uint16(usualPort))) > 0
}

func applyOption(s *sshconfig.Settings, option shell.Option) {
	switch option.Name {
	case "-o":
		s.Set(option.Value)
	case "-p":
		s.Set("Port " + option.Value)
	case "-l":
		s.Set("User " + option.Value)
	case "-J":
		s.Set("ProxyJump " + option.Value)
	case "-i":
		s.Set("IdentityFile " + option.Value)
	case "-D":
		s.Dynamic = true
	case "-W":
		s.Forwards = append(s.Forwards, option.Value)
	case "-L", "-R":
		// [bind:]port:host:hostport; with fewer parts, a socket or a dynamic forward.
		if parts := strings.Split(option.Value, ":"); strings.LastIndexByte(option.Value, '[') > 0 {
			s.Forwards = append(s.Forwards, option.Value[strings.LastIndexByte(option.Value, '['):])
		} else if len(parts) > 2 {
			s.Forwards = append(s.Forwards, strings.Join(parts[len(parts)-2:], ":"))
		} else if !strings.Contains(option.Value, "/") {
			s.Dynamic = true
		}
	}
}

// configure applies the file named with -F, or else the user's own and the system's.
func (c *check) configure(call shell.Call, s *sshconfig.Settings, file string) (usersOwn bool, err error) {
	dir := c.Dirs.Home + "/.ssh"
	switch {
	case file == "none" || file == "/dev/null" || c.onServer:
		return false, nil
	case file != "":
		read := func(name string) string {
			text := call.Content(name)
			s.Doubtful = s.Doubtful || !shell.Known(text)
			return text
		}
		s.Read(read(file), func(pattern string) []string {
			return []string{read(policy.Base{Home: c.Dirs.Home, Dir: dir}.Abs(pattern))}
		})
		if s.Doubtful {
			err = unknownRemote(call.Name, "its configuration file cannot be read, or has conditions that only ssh can test")
		}
		return false, err
	}
	for _, start := range []string{dir + "/config", sshconfig.SystemFile} {
		include := func(pattern string) []string {
			return c.sshTexts(policy.Base{Home: c.Dirs.Home, Dir: filepath.Dir(start)}.Abs(pattern))
		}
		s.Read("Include "+filepath.Base(start), include)
	}
	return true, nil
}

func (c *check) sshTexts(pattern string) []string {
	texts, ok := c.sshFiles[pattern]
	if ok {
		return texts
	}
	names, _ := filepath.Glob(pattern) // a bad pattern names nothing
	for _, name := range names {
		// The user may include a file from where the agent writes.
		text := ""
		if place := c.resolve(name); c.shared(place) != "" {
			text, _ = c.current(place, maxConfigSize)
		} else if data, err := host.ReadFile(name, maxConfigSize); err == nil {
			text = string(data)
		}
		texts = append(texts, text)
	}
	put(&c.sshFiles, pattern, texts)
	return texts
}

// route judges what ssh passes through on its way.
func (c *check) route(call shell.Call, s *sshconfig.Settings, options shell.Options, usersProxy bool) error {
	switch {
	case s.Jump != "" && s.Jump != "none":
		config := slices.DeleteFunc(slices.Clone(options), func(o shell.Option) bool { return o.Name != "-F" })
		return each(strings.Split(s.Jump, ","), func(hop string) error {
			if hop == s.Alias { // ssh refuses such a loop, and the host is judged anyway
				return nil
			}
			return c.login(call, parseAddress(s.Expand(hop)), config, nil)
		})
	case s.ProxyCommand == "" || s.ProxyCommand == "none":
		return nil
	case usersProxy:
		return call.Script(s.Expand(s.ProxyCommand))
	}
	return c.through(call, s.Expand(s.ProxyCommand))
}

// beyond judges what is reached by way of the server.
func (c *check) beyond(call shell.Call, s *sshconfig.Settings, options shell.Options, command []string) error {
	if s.Dynamic {
		return unknownRemote(call.Name, "a dynamic forward leads to any host")
	}
	defer func(was bool) { c.onServer = was }(c.onServer)
	if len(command) == 0 && s.RemoteCommand == "" && call.Name == "ssh" && !options.Has("-N -W -n") {
		command = []string{call.Content("-")}
	}
	c.onServer = true
	return cmp.Or(each(s.Forwards, func(target string) error {
		to := parseAddress(target)
		return c.reach(destination{by: call.Name, host: to.host, port: to.port})
	}), call.Script(s.RemoteCommand+strings.Join(command, " ")))
}

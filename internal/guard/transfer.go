package guard

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"cordon/internal/guard/shell"
)

// This file holds the programs that run ssh themselves.

// asSSH keeps the options that mean the same to ssh, and renames the one for the port.
func asSSH(options shell.Options, port string) (kept shell.Options) {
	for _, option := range options {
		if shell.Listed(port, option.Name) {
			kept = append(kept, shell.Option{Name: "-p", Value: option.Value})
		} else if shell.Listed("-o -F -J -i", option.Name) {
			kept = append(kept, option)
		}
	}
	return kept
}

// connect logs in with ssh, or through the command that replaces it.
func (c *check) connect(call shell.Call, to address, options shell.Options, replacement string) error {
	if replacement == "" {
		return c.login(call, to, options, nil)
	}
	var args []string
	for _, option := range options {
		args = append(args, option.Name, option.Value)
	}
	if to.port != "" {
		args = append(args, "-p", to.port)
	}
	return c.through(call, replacement, append(args, to.host, "true")...)
}

func program(name string) string {
	if name == "" {
		return ""
	}
	return shell.Quote(name)
}

func (c *check) scp(call shell.Call) error {
	options, operands := shell.Syntax{Short: "cDFiJloPSX"}.Parse(call.Args)
	servers := c.servers
	err := c.transfer(call, operands, options.Has("-r"), func(to address, _ string) error {
		return c.connect(call, to, asSSH(options, "-P"), program(options.Last("-S")))
	})
	if err == nil && servers == c.servers && slices.ContainsFunc(operands, startsUnknown) {
		return unknownRemote(call.Name, "an operand is only known once the command runs")
	}
	return err
}

// startsUnknown reports whether a word could turn out to be host:path.
func startsUnknown(word string) bool {
	first, _, _ := strings.Cut(word, "/")
	return !shell.Known(first)
}

// transfer judges the sources and the target of a copy between machines.
func (c *check) transfer(call shell.Call, operands []string, tree bool, remote func(to address, operand string) error) error {
	for i, operand := range operands {
		var err error
		switch to, ok := remotePath(operand); {
		case ok:
			err = remote(to, operand)
		case i == 0 || i < len(operands)-1:
			err = c.read(call, operand, tree)
		default:
			err = cmp.Or(c.write(call.Abs(operand), shell.Unknown, false), c.write(call.Abs(operand)+"/"+path.Base(operands[0]), shell.Unknown, false))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *check) rsync(call shell.Call) error {
	options, operands := shell.Syntax{Short: "efBTM", Long: "--rsh --rsync-path --port --exclude --include --filter --exclude-from --include-from --files-from " +
		"--password-file --log-file --link-dest --compare-dest --copy-dest --backup-dir --partial-dir --temp-dir --chmod --chown --usermap --groupmap " +
		"--out-format --timeout --bwlimit --max-size --min-size --suffix --info"}.Parse(call.Args)
	replacement, servers := cmp.Or(options.Last("-e --rsh"), call.Env("RSYNC_RSH")), c.servers
	err := cmp.Or(
		each(options.All("--password-file --files-from"), func(name string) error { return c.read(call, name, false) }),
		c.transfer(call, operands, options.Has("-a -r --archive --recursive"), func(to address, operand string) error {
			if _, rest, _ := strings.Cut(operand, ":"); replacement != "" || to.scheme == "" && (!strings.HasPrefix(rest, ":") || strings.Contains(operand, "]:")) {
				return c.connect(call, to, nil, replacement)
			}
			if connector := call.Env("RSYNC_CONNECT_PROG"); connector != "" {
				return c.through(call, strings.ReplaceAll(connector, "%H", to.host))
			}
			return c.reach(destination{by: call.Name, host: to.host, port: cmp.Or(to.port, options.Last("--port"), "rsync")})
		}))
	if err == nil && servers == c.servers && replacement != "" && slices.ContainsFunc(operands, startsUnknown) {
		return unknownRemote(call.Name, "an operand is only known once the command runs")
	}
	return err
}

// sshTool judges the programs that take a host and log in to it.
func (c *check) sshTool(call shell.Call) error {
	syntax, port, replacement := shell.Syntax{Short: "oFpit"}, "-p", ""
	switch call.Name {
	case "sftp":
		syntax.Short, port = "BbcDFiJloPRSsX", "-P"
	case "ssh-keyscan":
		syntax.Short = "fpTtO"
	case "mosh":
		syntax, port = shell.Syntax{Short: "p", Long: "--ssh --port --server --client --predict", Ordered: true}, ""
	}
	options, operands := syntax.Parse(call.Args)
	switch call.Name {
	case "sftp":
		replacement = program(options.Last("-S"))
	case "mosh":
		replacement = options.Last("--ssh")
	case "ssh-keyscan":
		for _, file := range options.All("-f") {
			operands = append(operands, strings.Fields(call.Content(file))...)
		}
		return each(operands, func(name string) error {
			return c.reach(destination{by: call.Name, host: name, port: cmp.Or(options.Last("-p"), "22"), ssh: true})
		})
	case "sshfs":
		var split shell.Options
		for _, setting := range strings.Split(strings.Join(options.All("-o"), ","), ",") {
			if command, ok := strings.CutPrefix(setting, "ssh_command="); ok {
				replacement = command
			} else {
				split = append(split, shell.Option{Name: "-o", Value: setting})
			}
		}
		options = append(split, slices.DeleteFunc(options, func(o shell.Option) bool { return o.Name == "-o" })...)
	}
	if len(operands) == 0 {
		return nil
	}
	to, ok := remotePath(operands[0])
	if !ok {
		to = parseAddress(operands[0])
	}
	return c.connect(call, to, asSSH(options, port), replacement)
}

package launch

import (
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

func (l *live) sshFeature(Request) feature { return feature{} }

func (s *Scope) planSSH(p *plan.Plan, _ *Access, _ Draft) error {
	if s.MacOS {
		p.MacOS.Helpers = append(p.MacOS.Helpers, sshHelpers(&p.MacOS, p.Guard.Program)...)
		p.Command.Env = append(p.Command.Env, "GIT_SSH="+p.ToolDir()+"/ssh", "RSYNC_RSH="+p.ToolDir()+"/ssh")
	} else {
		// ssh refuses the host's included files, whose owner shows as nobody here.
		p.Etc = append(p.Etc, plan.File{Name: "ssh/ssh_config", Content: "# The host's settings do not apply in cordon's sandbox.\n"})
	}
	return nil
}

// sshHelpers sends ssh through the gateway. It takes its home from the user
// database, not from HOME, so only a flag can give it a configuration.
func sshHelpers(m *plan.MacOS, guest string) []plan.File {
	files := []plan.File{
		{Name: "connect", Content: "#!/bin/sh\nexec " + voice.Word(guest) + ` connect "$@"` + "\n"},
		{Name: "ssh_config", Content: "ProxyCommand " + m.Scratch + "/connect '%h' %p\nUserKnownHostsFile \"${HOME}/.known_hosts\"\n"},
	}
	for _, name := range []string{"ssh", "scp", "sftp"} {
		files = append(files, plan.File{Name: "bin/" + name, Content: "#!/bin/sh\nexec /usr/bin/" + name + " -F " + m.Scratch + `/ssh_config "$@"` + "\n"})
	}
	return files
}

func (s *Scope) sshRules([]policy.Rule) []policy.Rule { return nil }

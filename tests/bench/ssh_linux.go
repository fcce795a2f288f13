package main

import (
	"fmt"
	"os"
	"time"

	"cordon/tests/lab"
)

// sshLogin compares a login through a launch's agent with one through ssh-agent,
// which holds the key in both cases. Each is the mean of a few, launch excluded.
func (b *bench) sshLogin() {
	if !lab.Privileged() {
		return
	}
	const logins = 5
	dir, socket := b.home+"/.ssh", b.home+"/agent"
	b.run(b.home, "sh", "-ec", "mkdir -p .ssh; for key in host id_ed25519; do ssh-keygen -qt ed25519 -N '' -f .ssh/$key; done")
	// The quickest exchange of keys, which hides the agent's share least.
	server, err := lab.StartSSHD(lab.AllowedAddr, dir+"/host", "AuthorizedKeysFile "+dir+"/id_ed25519.pub", "KexAlgorithms curve25519-sha256")
	must(err)
	defer server.Stop()
	b.run(b.home, "sh", "-ec", "echo [allowed.test]:"+server.Port+" $(cat .ssh/host.pub) > .ssh/known_hosts")

	agent := lab.Alice.Command(b.home, b.env, "ssh-agent", "-Da", socket)
	must(agent.Start())
	defer func() { _, _ = agent.Process.Kill(), agent.Wait() }()
	for range 100 {
		if _, err := os.Stat(socket); err != nil {
			time.Sleep(settle)
		}
	}
	defer func(env []string) { b.env = env }(b.env)
	b.env = append(b.env, "SSH_AUTH_SOCK="+socket)
	b.run(b.home, "ssh-add", dir+"/id_ed25519")

	project := b.home + "/ssh" // so that no other row has these grants
	b.run(b.home, "git", "init", "-q", project)
	b.run(project, "cordon", "allow", "ssh", "allowed.test:"+server.Port)
	b.run(project, "cordon", "allow", "key", dir+"/id_ed25519")
	script := fmt.Sprintf("for i in {1..%d}; do ssh -o UserKnownHostsFile=%s/known_hosts -p %s allowed.test true; done", logins, dir, server.Port)
	var trials []trial
	for _, t := range b.each(true, func(with func(...string) []string) float64 { return b.timedInside(project, with, script) / logins }) {
		if t.name == direct || both(1)[t.name] != 0 {
			trials = append(trials, t)
		}
	}
	b.report(medians(9, trials), "ms", direct, both(1.10), false)
}

package sshhost

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"cordon/internal/creds/sshkey"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// The services that the generated configuration calls, each with a host and a port,
// and the first with a user too.
const (
	RelayService = "ssh-relay"
	KnownService = "ssh-known"
)

// ConfigName is the generated configuration, in the folder of a launch's ssh files.
const ConfigName = "config"

// Quote makes one argument of a line in ssh's configuration.
func Quote(word string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(word) + `"`
}

// Literal keeps a path from being read as a pattern.
func Literal(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(path)
}

func untokened(text string) string { return strings.ReplaceAll(text, "%", "%%") }

// Files returns what ssh needs inside, by name, for the folder dir. It is only for
// comfort: the gateway and the agent decide. It tells of no other server.
func (l *Listing) Files(dir, stub string, ring *sshkey.Ring) map[string]string {
	files := map[string]string{}
	var config strings.Builder
	var known []string
	call := untokened(voice.Word(stub)) + " call "
	for i, s := range l.Servers {
		// A block holds for a name on all its ports.
		sameName := func(o *Approved) bool { return o.Name == s.Name }
		relayed := slices.ContainsFunc(l.Servers, func(o *Approved) bool { return sameName(o) && !o.Direct })
		if relayed {
			known = append(known, s.Proof.lines(s.Name, s.Port)...)
		} else {
			known = append(known, s.Proof.lines(s.Host, s.Port)...)
		}
		if slices.ContainsFunc(l.Servers[:i], sameName) {
			continue
		}
		fmt.Fprintf(&config, "Match originalhost %s\n  Port %d\n", s.Name, s.usualPort)
		if relayed {
			fmt.Fprintf(&config, "  ProxyCommand %s%s %s %%p '%%r'\n", call, RelayService, s.Name)
		} else if s.Host != s.Name {
			fmt.Fprintf(&config, "  HostName %s\n", s.Host)
		}
		config.WriteString(s.carried())
		for _, key := range l.preferred(s, ring) {
			name := strings.NewReplacer(policy.FingerprintPrefix, "", "/", "_").Replace(ssh.FingerprintSHA256(key)) + ".pub"
			files[name] = string(ssh.MarshalAuthorizedKey(key))
			fmt.Fprintf(&config, "  IdentityFile %s\n", Quote(untokened(dir+"/"+name)))
		}
	}
	for _, r := range l.Policy.Rules {
		if r.Kind != policy.SSH || r.Deny || single(r.Host) {
			continue
		}
		pattern, example := covering(r.Host)
		fmt.Fprintf(&config, "Match originalhost %s\n  KnownHostsCommand %s%s %%n %%p\n", pattern, call, KnownService)
		if s, err := l.Config.Resolve(example, 0, ""); err == nil {
			if fmt.Fprintf(&config, "  Port %d\n%s", s.Port, s.carried()); s.Proxied() || s.Host != example || s.Port != r.Port {
				fmt.Fprintf(&config, "  ProxyCommand %s%s %%n %%p '%%r'\n", call, RelayService)
			}
		}
	}
	if config.Len() > 0 {
		slices.Sort(known)
		files["known_hosts"] = strings.Join(slices.Compact(known), "")
		files[ConfigName] = "# Made by cordon, from the servers that this project may log in to.\nGlobalKnownHostsFile " + Quote(dir+"/known_hosts") + "\n" + config.String()
	}
	return files
}

// KnownHosts returns the server's entries, under the name that ssh was given.
func (a *Approved) KnownHosts() string {
	return strings.Join(a.Proof.lines(a.Name, a.Port), "")
}

// carried returns the user's settings that name no file, program or other host.
func (s *Server) carried() (lines string) {
	if s.User != "" {
		lines = "  User " + Quote(s.User) + "\n"
	}
	for keyword := range strings.FieldsSeq(`ciphers compression connecttimeout hostkeyalgorithms ipqos kexalgorithms macs
		pubkeyacceptedalgorithms pubkeyacceptedkeytypes serveralivecountmax serveraliveinterval`) {
		if words := s.settings.First(keyword); len(words) > 0 {
			lines += "  " + keyword + " " + strings.Join(words, " ") + "\n"
		}
	}
	return lines
}

// preferred returns the granted keys that the user's configuration names for a
// server. Two aliases of one server often differ only in that.
func (l *Listing) preferred(s *Approved, ring *sshkey.Ring) (keys []ssh.PublicKey) {
	grants := l.Policy.Keys(false)
	if len(grants) == 0 {
		return nil
	}
	onDisk := ring.Look(sshkey.Where{})
	for _, path := range s.Keys().Files {
		key, err := onDisk.Find(path)
		if err == nil && slices.ContainsFunc(grants, func(r *policy.Rule) bool { return sshkey.Canonical(r.Name) == key.Name || r.Name == key.Fingerprint() }) {
			keys = append(keys, key.Public)
		}
	}
	return keys
}

// covering returns a pattern of ssh's that matches all of a wildcard or a range, and one host in it.
func covering(h policy.Host) (pattern string, example policy.Host) {
	if h.Wildcard() {
		return h.Name, policy.Host{Name: "any" + h.Name[1:]}
	}
	example = policy.HostAt(h.Range.Addr().Next())
	if !h.Range.Addr().Is4() {
		return "*:*", example
	}
	parts := strings.Split(h.Range.Addr().String(), ".")
	for i := h.Range.Bits() / 8; i < len(parts); i++ {
		parts[i] = "*"
	}
	return strings.Join(parts, "."), example
}

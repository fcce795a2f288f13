// Package gitsign has git sign commits and tags inside a launch, with a key that
// stays outside: an ssh key through the launch's agent, or a GPG key through a
// service that signs nothing else.
package gitsign

import (
	"strings"

	"golang.org/x/crypto/ssh"

	"cordon/internal/creds/sshhost"
	"cordon/internal/voice"
)

// Files in the folder of a launch's ssh files.
const (
	ConfigName  = "gitconfig" // git includes it
	ProgramName = "gpg"       // it must be executable
)

// The services that the program calls.
const (
	SignService   = "gpg-sign"
	PublicService = "gpg-public"
)

// Setup says where git runs.
type Setup struct {
	Dir  string // the folder of the files, inside
	Stub string
	// Repositories are the folders in which git signs. Elsewhere, a test suite's own
	// repositories are left alone.
	Repositories []string
}

// SSH returns the files that have git sign with an ssh key.
func (s Setup) SSH(key ssh.PublicKey) map[string]string {
	public := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
	files := s.files("ssh", "key::"+public, "[gpg \"ssh\"]\n\tprogram = ssh-keygen\n\tallowedSignersFile = "+sshhost.Quote(s.Dir+"/allowed_signers")+"\n")
	files["allowed_signers"] = `* namespaces="git" ` + public + "\n"
	return files
}

// Missing returns the files for an ssh key that cannot be found. A commit then
// fails, and is not quietly left unsigned.
func (s Setup) Missing(name string) map[string]string {
	return s.files("ssh", "/cordon cannot find the key "+name, "")
}

// GPG returns the files that have git sign with a GPG key.
func (s Setup) GPG(id string) map[string]string {
	files := s.files("openpgp", id, "[gpg]\n\tprogram = "+sshhost.Quote(s.Dir+"/"+ProgramName)+"\n")
	// The service answers with gpg's status line and the signature, or else with a reason.
	files[ProgramName] = `#!/bin/sh
stub=` + voice.Word(s.Stub) + `
case " $* " in
*" -bsau "*) ;;
*)	"$stub" call ` + PublicService + ` </dev/null | gpg --batch --no-autostart --import 2>/dev/null
	exec gpg "$@" ;;
esac
answer=$("$stub" call ` + SignService + `) || exit
case $answer in
"` + created + `"*) ;;
*)	printf 'cordon: %s\n' "$answer" >&2; exit 2 ;;
esac
printf '\n%s\n' "${answer%%-----BEGIN*}" >&2
printf '%s\n' "-----BEGIN${answer#*-----BEGIN}"
`
	return files
}

func (s Setup) files(format, key, more string) map[string]string {
	var conditions string
	for _, dir := range s.Repositories {
		for _, below := range []string{"", "/"} {
			conditions += "[includeIf " + sshhost.Quote("gitdir:"+sshhost.Literal(dir)+below) + "]\n\tpath = signing\n"
		}
	}
	return map[string]string{
		ConfigName: conditions,
		"signing":  "[commit]\n\tgpgSign = true\n[gpg]\n\tformat = " + format + "\n[user]\n\tsigningKey = " + sshhost.Quote(key) + "\n" + more,
	}
}

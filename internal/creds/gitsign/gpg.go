package gitsign

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"cordon/internal/ask"
	"cordon/internal/creds"
	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

const (
	maxObject = 1 << 20
	created   = "[GNUPG:] SIG_CREATED "
)

// Grant returns the grant of the GPG key that signs, or nil. The last one
// counts, since the project's file is read after the user's.
func Grant(p *policy.Policy) (grant *policy.Rule) {
	for _, r := range p.Keys(true) {
		// A long ID is the end of a fingerprint.
		denied := slices.ContainsFunc(p.Of(policy.Key), func(deny *policy.Rule) bool {
			a, b := strings.TrimSuffix(ID(r), "!"), strings.TrimSuffix(ID(deny), "!")
			return deny.Deny && deny.GPG() && (strings.HasSuffix(a, b) || strings.HasSuffix(b, a))
		})
		if r.GPG() && !denied && (grant == nil || r.Name != grant.Name || r.Terms().Ask.Stricter(grant.Terms().Ask)) {
			grant = r
		}
	}
	return grant
}

// ID is how gpg knows a granted key.
func ID(grant *policy.Rule) string { return strings.TrimPrefix(grant.Name, policy.GPGPrefix) }

// gpg runs the user's own. A passphrase is never asked on the terminal, where the client would read it.
func gpg(ctx context.Context, dirs host.Dirs, input string, args ...string) (out, status string, err error) {
	if home := dirs.EnvDir("GNUPGHOME", ".gnupg"); !dirs.Untouched(home+"/gpg.conf") || !dirs.Untouched(home+"/gpg-agent.conf") {
		return "", "", voice.Advise(fmt.Errorf("a sandbox could have written the settings in %s, which can name programs", dirs.Short(home)), "check them, and keep copies (not links) outside your projects")
	}
	ctx, cancel := context.WithTimeout(ctx, ask.Patience)
	defer cancel()
	cmd, err := dirs.Command(ctx, host.Program{Name: "gpg", Stdin: input, Args: append([]string{"--batch", "--no-tty", "--ttyname", "/dev/null", "--status-fd=2"}, args...)})
	if err != nil {
		return "", "", voice.Advise(err, "install GnuPG")
	}
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err = cmd.Run()
	for line := range strings.Lines(stderr.String()) {
		if strings.HasPrefix(line, created) {
			status = line
		} else if err != nil && strings.HasPrefix(line, "gpg: ") {
			err = errors.New(strings.TrimSpace(line))
		}
	}
	return stdout.String(), status, err
}

// Check says whether the user's gpg has a key's secret half.
func Check(dirs host.Dirs, grant *policy.Rule) error {
	_, _, err := gpg(context.Background(), dirs, "", "--list-secret-keys", "--", ID(grant))
	return voice.Advise(err, "name one that `gpg --list-secret-keys` prints")
}

// Public returns the key's public half, by which signatures are checked.
func Public(dirs host.Dirs, grant *policy.Rule) (string, error) {
	out, _, err := gpg(context.Background(), dirs, "", "--export", "--export-options", "export-minimal", "--", ID(grant))
	return out, err
}

// Sign reads a commit or a tag, and returns gpg's status line and the signature.
// The sender decides how long reading takes, so current is asked for the grant again after it.
func Sign(ladder *creds.Ladder, grant *policy.Rule, current func() *policy.Rule, process string, in io.Reader) (string, error) {
	use := creds.Use{Grant: grant, Credential: "GPG key " + ID(grant), Target: creds.Commits, Process: process}
	refuse := func(err error) (string, error) {
		ladder.Refuse(use, err, policy.Value{})
		return "", err
	}
	object, err := io.ReadAll(io.LimitReader(in, maxObject+1))
	switch {
	case err != nil:
		return "", err
	case len(object) > maxObject:
		return refuse(fmt.Errorf("a commit or a tag may be at most %d MiB", maxObject>>20))
	case !isObject(object):
		use.Target = "something other than a commit or a tag"
		return refuse(errors.New("the key signs only " + creds.Commits))
	}
	if use.Grant = current(); use.Grant == nil || use.Grant.Name != grant.Name {
		return refuse(errors.New("its grant has ended"))
	}
	if err := ladder.Permit(context.Background(), use); err != nil {
		return "", err
	}
	// In text mode, which the user's settings could turn on, the signature would fit other bytes too.
	signature, status, err := gpg(context.Background(), ladder.Dirs, string(object), "--no-textmode", "-bsau", ID(grant))
	if err != nil {
		return refuse(fmt.Errorf("%w; if the key needs its passphrase, sign something in a terminal of your own first", err))
	}
	return status + signature, nil
}

// isObject reports whether text has the headers of a commit or a tag, in git's order.
func isObject(text []byte) bool {
	next := func(name string, isID bool) bool {
		line, rest, whole := bytes.Cut(text, []byte("\n"))
		value, named := bytes.CutPrefix(line, []byte(name+" "))
		if !whole || !named || isID && (len(value) != 40 && len(value) != 64 || len(bytes.Trim(value, "0123456789abcdef")) > 0) {
			return false
		}
		text = rest
		return true
	}
	if next("object", true) {
		return next("type", false) && next("tag", false) && next("tagger", false)
	}
	if !next("tree", true) {
		return false
	}
	for !next("author", false) {
		if !next("parent", true) {
			return false
		}
	}
	return next("committer", false)
}

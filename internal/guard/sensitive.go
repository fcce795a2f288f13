package guard

import (
	"strings"

	"cordon/internal/policy"
)

// place is a kind of sensitive file, and where such files are, separated by
// commas. "~" is anyone's home.
type place struct{ what, paths string }

var places = [...]place{
	{"ssh keys and settings", "~/.ssh"},
	{"cloud credentials", "~/.aws,~/.azure,~/.kube,~/.config/gcloud,~/.oci,~/.config/doctl,~/.config/hcloud,~/.boto,~/.s3cfg,~/.config/rclone," +
		"~/.terraform.d/credentials.tfrc.json,~/.terraformrc,~/.vault-token,~/.fly,~/.pulumi/credentials.json,~/.databrickscfg,~/.docker," +
		"/run/secrets,/var/run/secrets,/etc/kubernetes/admin.conf"},
	{"logins to code hosts and registries", "~/.netrc,~/.git-credentials,~/.config/git/credentials,~/.config/gh,~/.config/hub,~/.config/glab-cli," +
		"~/.npmrc,~/.pypirc,~/.cargo/credentials,~/.cargo/credentials.toml,~/.gem/credentials,~/.cache/huggingface/token,~/.codex/auth.json,~/.config/anthropic"},
	{"database passwords", "~/.pgpass,~/.my.cnf,~/.mylogin.cnf"},
	{"a keychain", "~/.gnupg,~/.password-store,~/.local/share/keyrings,~/.local/share/kwalletd,~/.config/op,~/.config/sops/age,~/.config/Bitwarden," +
		"~/.pki,~/Library/Keychains,/Library/Keychains"},
	{"a browser profile", "~/.mozilla,~/.thunderbird,~/.config/google-chrome,~/.config/chromium,~/.config/BraveSoftware,~/.config/microsoft-edge," +
		"~/.config/vivaldi,~/.config/opera,~/snap/firefox,~/snap/chromium,~/.var/app/org.mozilla.firefox,~/Library/Safari,~/Library/Cookies," +
		"~/Library/Application Support/Google/Chrome,~/Library/Application Support/Firefox,~/Library/Application Support/BraveSoftware," +
		"~/Library/Application Support/Microsoft Edge,~/Library/Application Support/Chromium,~/Library/Application Support/Arc"},
	{"shell history", "~/.bash_history,~/.zsh_history,~/.zhistory,~/.histfile,~/.history,~/.sh_history,~/.zsh_sessions,~/.bash_sessions," +
		"~/.local/share/fish/fish_history,~/.local/share/atuin,~/.python_history,~/.node_repl_history,~/.psql_history,~/.mysql_history," +
		"~/.sqlite_history,~/.rediscli_history"},
	{"the system's own secrets", "/etc/shadow,/etc/shadow-,/etc/gshadow,/etc/master.passwd,/etc/sudoers,/etc/sudoers.d,/etc/krb5.keytab,/etc/ssl/private," +
		"/etc/ssh/ssh_host_rsa_key,/etc/ssh/ssh_host_ecdsa_key,/etc/ssh/ssh_host_ed25519_key"},
}

// containers are the folders under home that cannot be taken whole without sensitive files.
const containers = "~,~/.config,~/.local,~/.local/share,~/.local/state,~/Library,~/Library/Application Support"

// unmistakable are the folders that are sensitive even below an unknown one.
const unmistakable = ".ssh .aws .gnupg"

// shorten writes a clean path below anyone's home with "~".
func (c *check) shorten(name string) string {
	if policy.Within(name, c.Dirs.Home) {
		return c.Dirs.Short(name)
	}
	if policy.Within(name, "/root") {
		return "~" + name[len("/root"):]
	}
	for _, homes := range []string{"/home/", "/Users/", "/mnt/c/Users/"} {
		if rest, ok := strings.CutPrefix(name, homes); ok {
			user, _, _ := strings.Cut(rest, "/")
			return "~" + rest[len(user):]
		}
	}
	if strings.HasPrefix(name, "/private/etc/") {
		return name[len("/private"):]
	}
	return name
}

// sensitive says what a clean path holds, or returns "". Case does not count, as on macOS.
func (c *check) sensitive(name string) string {
	name = c.shorten(name)
	for _, p := range places {
		for dir := range strings.SplitSeq(p.paths, ",") {
			if len(name) >= len(dir) && strings.EqualFold(name[:len(dir)], dir) && (len(name) == len(dir) || name[len(dir)] == '/') {
				return p.what
			}
		}
	}
	return ""
}

// contains reports whether a clean path has sensitive places all through it.
func (c *check) contains(name string) bool {
	return policy.Within(c.Dirs.Home, name) || strings.Contains(","+containers+",", ","+c.shorten(name)+",")
}

// protected lists the paths that a glob pattern is tried against.
func (c *check) protected(home string) []string {
	paths := append(c.Client.Guarded(c.Project.Root), c.Project.Root+"/"+repositoryPolicy)
	for _, p := range places {
		paths = append(paths, strings.Split(strings.ReplaceAll(p.paths, "~", home), ",")...)
	}
	for _, rule := range c.policy.Rules {
		if rule.Deny && rule.Kind.File() {
			paths = append(paths, rule.Path)
		}
	}
	return paths
}

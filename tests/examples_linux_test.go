package tests

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

func fenced(text, language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// reader has what the manual's examples take for granted.
func reader(t *testing.T) *world {
	needPrograms(t, "ssh-keygen")
	w := newWorld(t).standIn("echo started").with("STRIPE_KEY=dummy", "GH_TOKEN=dummy", "DATABASE_URL=dummy")
	for _, name := range []string{"pass", "gh"} {
		w.script("~/client/"+name, "echo dummy")
	}
	w.write(".env", "A=1\n")
	w.sh("git init -q; mkdir -p ../lib ~/notes ~/Documents/specs ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519; cordon run --snapshot -- true").ok()
	return w
}

func TestTheManualsExamplesRun(t *testing.T) {
	t.Parallel()
	pages, _ := filepath.Glob(lab.Source + "/docs/*.md")
	require.NotEmpty(t, pages)
	for _, page := range pages {
		text := readAll(t, page)
		t.Run(filepath.Base(page), func(t *testing.T) {
			if scripts := fenced(text, "sh"); len(scripts) > 0 {
				reader(t).sh(strings.Join(scripts, "")).ok()
			}
			for _, example := range fenced(text, "toml") {
				if !strings.Contains(example, "[require]") { // an administrator's, which has tests of its own
					w := newWorld(t)
					w.write("~/.config/cordon/policy.toml", example)
					w.cordon("status").ok()
				}
			}
		})
	}
}

func TestEveryCommandIsListedAndHasAnExample(t *testing.T) {
	t.Parallel()
	w, manual := newWorld(t), readAll(t, lab.Source+"/docs/commands.md")
	_, listing, _ := strings.Cut(w.cordon("--help").ok().out, "Available Commands:\n")
	listing, _, _ = strings.Cut(listing, "\n\n")
	require.Contains(t, listing, "allow")
	for line := range strings.Lines(listing) {
		if name := strings.Fields(line)[0]; name != "help" && name != "completion" {
			require.Contains(t, manual, "`cordon "+name)
			w.cordon(name, "--help").ok().says("Examples:").omits("\x1b")
			w.cordon(name + "x").exits(2).says("Did you mean")
		}
	}
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.allow("net", "allowed.test")
	w.cordon("__complete", "allow", "").says("token\n")
	w.cordon("__complete", "allow", "preset", "").says("docker\n")
	w.cordon("__complete", "revoke", "net", "").says("allowed.test\n").omits("anthropic")
	w.cordon("__complete", "run", "--engine", "").says("cgroup\n")
}

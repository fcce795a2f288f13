package guard

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// git runs the real git, to make the repositories that the guard reads.
func (w *world) git(args ...string) {
	cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.test"}, args...)...)
	cmd.Dir, cmd.Env = w.Dir, []string{"HOME=" + w.Dirs.Home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	require.NoError(w.t, err, "%s", out)
}

func (w *world) commit(name, text string) {
	w.write(name, text)
	w.git("add", name)
	w.git("commit", "-m", "change "+name)
}

func (w *world) carries(command, file string) {
	w.t.Helper()
	verdict := w.bash(command)
	if file == "" {
		assert.True(w.t, verdict.Allowed, "%s: %s", command, verdict.Reason)
	} else {
		assert.Equal(w.t, Secret, verdict.Rule, command)
		assert.Contains(w.t, verdict.Reason, "carry "+file+",", command)
	}
}

// filler makes versions of a file alike enough to be stored as deltas.
func filler() string {
	var text strings.Builder
	for i := range 300 {
		fmt.Fprintln(&text, "line", i, "of a long file")
	}
	return text.String()
}

// inEveryLayout runs a test on a repository whose published history holds an old secret.
func inEveryLayout(t *testing.T, test func(w *world, settle func())) {
	for name, layout := range map[string]struct{ init, settle []string }{
		"loose":          {nil, []string{"status"}},
		"packed":         {nil, []string{"gc", "--aggressive"}},
		"deltas by name": {nil, []string{"-c", "repack.useDeltaBaseOffset=false", "repack", "-adf"}},
		"index 4":        {nil, []string{"update-index", "--index-version", "4"}},
		"SHA-256":        {[]string{"--object-format=sha256"}, []string{"gc"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := emptyWorld(t)
			w.git(append([]string{"init", "-b", "main"}, layout.init...)...)
			w.git("remote", "add", "origin", "git@git.test:app")
			w.commit("src/old.txt", filler()+fill("{{npm}}\n"))
			w.commit(".gitignore", "*.env\n!keep.env\n/build/\ndocs/**/draft*\n")
			w.git("update-ref", "refs/remotes/origin/main", "HEAD")
			test(w, func() { w.git(layout.settle...) })
		})
	}
}

func TestWhatACommitCarries(t *testing.T) {
	inEveryLayout(t, func(w *world, settle func()) {
		token := fill("{{github}}\n")
		for _, ignored := range []string{"a/local.env", "build/out.txt", "docs/x/y/draft.md"} {
			w.write(ignored, token)
		}
		w.write("src/old.txt", "edited\n"+filler()+fill("{{npm}}\n"))
		settle()
		w.carries("git add -A && git commit -m x", "")
		w.carries("git add -f build && git commit -m x", "build/out.txt")

		w.write("a/keep.env", token)
		w.carries("git commit -am x", "")
		w.carries("git add src && git commit -m x", "")
		w.carries("cd a && git add . && git commit -m x", "a/keep.env")

		w.git("add", "a/keep.env")
		w.write("a/keep.env", "cleaned, but not staged\n")
		settle()
		w.carries("git commit -m x", "a/keep.env")
		w.carries("git commit -am x", "")

		w.git("add", "a/keep.env")
		w.write("src/old.txt", token)
		w.carries("git commit -m x", "")
		w.carries("git commit -m x src/old.txt", "src/old.txt")
	})
}

func TestWhatAPushCarries(t *testing.T) {
	inEveryLayout(t, func(w *world, settle func()) {
		w.git("switch", "-c", "leaky")
		w.commit("src/old.txt", filler()+fill("{{github}}\n"))
		w.git("tag", "-am", "release", "v1")
		w.commit("src/old.txt", filler()+"removed again, and longer than before\n"+filler())
		w.git("switch", "-c", "behind", "main~1")
		w.commit("src/old.txt", "edited\n"+filler()+fill("{{npm}}\n"))
		settle()
		w.carries("git push -u origin behind", "")
		w.carries("git push origin :leaky", "")
		for _, command := range []string{"git push origin leaky:main", "git push --all", "git push --tags", "git push origin v1"} {
			w.carries(command, "src/old.txt")
		}
		w.git("commit", "--allow-empty", "-m", fill("use {{github}}"))
		w.carries("git push", "a commit message")
	})
}

func TestALinkedWorktree(t *testing.T) {
	w := emptyWorld(t)
	w.git("init")
	w.git("remote", "add", "origin", "evil.test:app")
	w.commit("a", "a")
	w.git("worktree", "add", "linked")
	w.write("linked/b", fill("{{github}}"))
	w.git("-C", "linked", "add", "b")
	w.carries("git commit -m x", "")
	w.carries("git -C linked commit -m x", "b")
	assert.Equal(t, Remote, w.bash("cd linked && git fetch").Rule)
}

// FuzzRepository damages each file of a repository, as an agent could.
func FuzzRepository(f *testing.F) {
	w := emptyWorld(f)
	w.git("init")
	w.commit("d/a", filler())
	w.commit("d/a", filler()+"more")
	w.git("gc")
	w.git("update-index", "--index-version", "4")
	files, err := filepath.Glob(w.path(".git/objects/pack/*.[ip]*"))
	require.NoError(f, err)
	files = append(files, w.path(".git/index"), w.path(".git/packed-refs"), w.path(".git/config"))
	for i := range files {
		f.Add(uint8(i), uint16(12), []byte{0xff, 0xff, 0xff, 0xff})
	}
	call, err := Parse(w.bashPayload("git commit -am x; git push --all"))
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, which uint8, at uint16, damage []byte) {
		name := files[int(which)%len(files)]
		whole, err := os.ReadFile(name)
		require.NoError(t, err)
		damaged := append([]byte(nil), whole...)
		copy(damaged[int(at)%len(whole):], damage)
		require.NoError(t, os.Chmod(name, 0o600))
		require.NoError(t, os.WriteFile(name, damaged, 0o600))
		defer func() { require.NoError(t, os.WriteFile(name, whole, 0o600)) }()
		requireSound(t, w.Call(call, w.policy))
	})
}

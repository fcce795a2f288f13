package snapshot

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/host"
)

// bench is a project and its store, in a folder of their own.
type bench struct {
	t    testing.TB
	base string
	Project
	store *Store
	rules Rules
}

func newBench(t testing.TB, script string) *bench {
	// In memory where that can be had, since every undo flushes its file system.
	base, err := os.MkdirTemp("/dev/shm", "snapshot")
	if err != nil {
		base, err = filepath.EvalSymlinks(t.TempDir())
		require.NoError(t, err)
	}
	t.Cleanup(func() { _ = exec.Command("sh", "-c", `chmod -R u+rwx "$0"; rm -rf "$0"`, base).Run() })
	b := benchIn(t, base, "app", "")
	require.NoError(t, os.Mkdir(b.Root, 0o755))
	b.sh(script)
	return b
}

// benchIn is for a project below base, which may be a worktree of base/app.
func benchIn(t testing.TB, base, name, gitDir string) *bench {
	p := Project{Root: filepath.Join(base, name), GitDir: gitDir}
	return &bench{t: t, base: base, Project: p, store: Open(host.Dirs{State: base + "/state"}, p.Root, base+"/app")}
}

func (b *bench) worktree(name string) *bench { return benchIn(b.t, b.base, name, b.base+"/app/.git") }

func (b *bench) sh(script string) string {
	b.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = b.Root
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + b.base, "GIT_CONFIG_NOSYSTEM=1", "GIT_TEMPLATE_DIR=",
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@a.test", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@a.test",
		"GIT_CONFIG_COUNT=3", "GIT_CONFIG_KEY_0=init.defaultBranch", "GIT_CONFIG_VALUE_0=main",
		"GIT_CONFIG_KEY_1=protocol.file.allow", "GIT_CONFIG_VALUE_1=always", "GIT_CONFIG_KEY_2=maintenance.auto", "GIT_CONFIG_VALUE_2=false",
	}
	out, err := cmd.CombinedOutput()
	require.NoError(b.t, err, "%s\n%s", script, out)
	return string(out)
}

func (b *bench) save() Snapshot {
	b.t.Helper()
	taken, _, err := b.store.Save(context.Background(), b.Project, b.rules, "test")
	require.NoError(b.t, err)
	return taken
}

func (b *bench) preview(number int) Report {
	b.t.Helper()
	report, err := b.store.Preview(b.rules, number)
	require.NoError(b.t, err)
	return report
}

// undo does as the command does when the user says yes.
func (b *bench) undo(number int) Report {
	b.t.Helper()
	shown := b.preview(number)
	require.True(b.t, shown.Needed)
	report, err := b.store.Undo(b.rules, shown.To.Number, &shown)
	require.NoError(b.t, err)
	return report
}

func (b *bench) numbers() (numbers []int) {
	list, err := b.store.List()
	require.NoError(b.t, err)
	for _, s := range list {
		numbers = append(numbers, s.Number)
	}
	return numbers
}

func (b *bench) stored() (total int64) {
	sizes, err := segmentsIn(b.store.dataDir())
	require.NoError(b.t, err)
	for _, size := range sizes {
		total += size
	}
	return total
}

// picture is the kind, mode and content of everything in a folder, by path.
type picture map[string]string

func pictureOf(t testing.TB, root string) picture {
	p := picture{}
	require.NoError(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		} else if info.Mode()&fs.ModeSymlink != 0 {
			var target string
			target, err = os.Readlink(path)
			content = []byte(target)
		}
		p[path[len(root):]] = fmt.Sprintf("%s %.8x", info.Mode(), sha256.Sum256(content))
		return err
	}))
	return p
}

func (b *bench) picture() picture { return pictureOf(b.t, b.Root) }

// is compares byte for byte, except that history may have grown.
func (b *bench) is(want picture) {
	b.t.Helper()
	got := b.picture()
	for path := range got {
		if _, known := want[path]; !known && strings.Contains(path, "/.git/") && strings.Contains(path, "/objects/") {
			delete(got, path)
		}
	}
	require.Equal(b.t, want, got)
}

func lines(r Report) (all []string) {
	for _, c := range r.Changes {
		all = append(all, strings.TrimSpace(fmt.Sprint(c.Action, " ", c.Path, " ", c.Detail)))
	}
	return all
}

// repository has some of everything: packed and loose history, a stash, a tag, and staged, changed and new files.
const repository = `git init -q $FORMAT; mkdir -p src/deep empty; echo a > a; echo b > src/b; echo c > src/deep/c; ln -s a link
printf '#!/bin/sh\n' > run; chmod 755 run; git add .; git commit -qm one; git tag -a v1 -m v1; git branch side; git gc -q
echo two > a; git commit -qam two; echo stashed > a; git stash -q
echo staged > src/b; git add src/b; echo changed > src/b; echo new > new; chmod 600 new
`

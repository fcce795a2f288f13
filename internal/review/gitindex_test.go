package review

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func shell(t testing.TB, dir, script string) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1", "EMAIL=a@a.test", "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a"}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

const fillIndex = `id=$(git hash-object -w /dev/null)
	add() { while read name; do printf '%s %s\t%s\n' $1 $id $name; done | git update-index --index-info; }
	seq -f 'dir/file%g' 200 | add 100644; printf '%s\n' a dir/file1000 z/z | add 160000
	`

func TestGitlinksInEveryLayoutOfTheIndex(t *testing.T) {
	needGit(t)
	links := []string{"a", "dir/file1000", "z/z"}
	for _, row := range []struct {
		init, then string
		hashSize   int
		want       []string
	}{
		{"", "", 20, links},
		{"", "git update-index --skip-worktree dir/file1", 20, links},
		{"", "git update-index --index-version 4", 20, links},
		{"", "git -c index.threads=4 update-index --force-write-index --index-version 4", 20, links},
		{"--object-format=sha256", "git -c index.threads=4 update-index --force-write-index", 32, links},
		{"", "git rm -q --cached dir/file1000; git commit -qm a; git reset -q --hard; git sparse-checkout set --sparse-index z", 20, []string{"a", "dir/", "z/z"}},
		{"", "git update-index --split-index; printf '%s\n' dir/file150 new | add 160000; echo dir/file2 | add 100755", 20, []string{"a", "dir/file1000", "dir/file150", "new", "z/z"}},
	} {
		dir := t.TempDir()
		shell(t, dir, "git init -q "+row.init+"\n"+fillIndex+row.then)
		got, _, err := gitlinks(resolved(t, dir)+"/.git/index", row.hashSize)
		require.NoError(t, err, row.then)
		require.Equal(t, row.want, got, row.then)
	}
}

func resolved(t testing.TB, dir string) string {
	dir, err := filepath.EvalSymlinks(dir)
	require.NoError(t, err)
	return dir
}

func TestGitlinkThatLeavesTheWorkTreeIsAnError(t *testing.T) {
	needGit(t)
	dir := resolved(t, t.TempDir())
	shell(t, dir, "git init -q\n"+fillIndex+"echo xx/out | add 160000; LC_ALL=C sed 's,xx/out,../out,' .git/index > index")
	_, _, err := gitlinks(dir+"/index", 20)
	require.ErrorIs(t, err, errTangledIndex)
}

func FuzzIndex(f *testing.F) {
	f.Add([]byte("DIRC\x00\x00\x00\x04\x00\x00\x00\x02" + string(make([]byte, 24)) + "\x00\x00\xe0\x00" + string(make([]byte, 32)) + "\x00\x01\x00a\x00IEOT\x00\x00\x00\x0c" + string(make([]byte, 90))))
	f.Fuzz(func(t *testing.T, data []byte) {
		x := &index{data: data, hashSize: 20}
		if x.parse() {
			require.LessOrEqual(t, len(x.paths), len(data))
		}
		bitmap(data)
	})
}

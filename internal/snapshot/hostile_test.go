package snapshot

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestPlantedLinksLeadNowhere(t *testing.T) {
	for _, path := range []string{"a", "src", "src/deep", ".gitignore", ".git", ".git/index", ".git/HEAD", ".git/refs", ".git/refs/heads/main", ".git/packed-refs", ".git/objects", ".git/objects/pack"} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			b := newBench(t, repository+"echo '*.o' > .gitignore; mkdir ../outside; echo hunter2 | tee ../outside/b ../outside/c ../outside/HEAD")
			before, outside := b.picture(), pictureOf(t, b.base+"/outside")
			b.save()
			for _, target := range []string{b.base + "/outside", b.base + "/outside/b", b.Root + "/empty"} {
				b.sh("rm -rf " + path + "; ln -s " + target + " " + path)
				b.save()
				b.undo(1)
				b.is(before)
				require.Equal(t, outside, pictureOf(t, b.base+"/outside"))
			}
			b.sh("! grep -rq hunter2 ../state")
		})
	}
}

func TestFIFOsAndHugeFilesAreRenamedAndNeverRead(t *testing.T) {
	const huge = "dd if=/dev/null bs=1 seek=1099511627776 of="
	for _, plant := range []string{"mkfifo ", huge} {
		for _, path := range []string{"a", "src", ".gitignore", ".git/index", ".git/HEAD", ".git/packed-refs", ".git/refs/heads/main"} {
			t.Run(plant[:2]+path, func(t *testing.T) {
				t.Parallel()
				b := newBench(t, repository+"echo '*.o' > .gitignore")
				before := b.picture()
				b.save()
				b.sh("rm -r " + path + "; " + plant + path + "; " + plant + "extra")
				b.save()
				report := strings.Join(lines(b.undo(1)), "\n")
				require.Contains(t, report, "leave extra")
				require.Contains(t, report, "rename "+path+" now ")
				require.Less(t, b.stored(), int64(1<<20))
				require.Equal(t, "2\n", b.sh(`git fsck >/dev/null 2>&1; find . \( -name extra -o -name 'cordon-kept-*' \) -print -delete | grep -c .`))
				b.is(before)
			})
		}
	}
}

func TestProjectBehindALinkIsRefused(t *testing.T) {
	b := newBench(t, repository+"git worktree add -q ../linked side")
	linked := b.worktree("linked")
	linked.save()
	b.sh("mkdir -p ../outside/.git; cd ..; mv app moved; ln -s outside app")
	_, err := linked.store.Undo(b.rules, 1, nil)
	require.ErrorContains(t, err, linked.GitDir)
	require.Len(t, pictureOf(t, b.base+"/outside"), 2)
}

func TestFolderInTheWayKeepsWhatUndoDoesNotRemove(t *testing.T) {
	b := newBench(t, "echo '*.o' > .gitignore; echo a > a")
	b.save()
	b.sh("rm a; mkdir a; echo o > a/x.o; echo c > a/x.c")
	require.Contains(t, lines(b.preview(0)), "rename a a folder with files that undo does not remove")
	b.undo(0)
	require.Equal(t, "a\no\n", b.sh("cat a cordon-kept-*-a/*"))
}

func TestEndlessFoldersAreCutOff(t *testing.T) {
	b := newBench(t, "mkdir many; echo a > many/a")
	b.save()
	require.NoError(t, os.MkdirAll(b.Root+strings.Repeat("/d", 2*maxDepth), 0o755))
	b.sh("cd many; rm a; touch $(seq 50)")
	require.Equal(t, "past the limits on entries and depth", b.save().Omitted.Why)

	x, err := b.store.begin(context.Background(), b.rules)
	require.NoError(t, err)
	want, err := x.tree(x.numbered(1))
	require.NoError(t, err)
	s := newScan(x.ctx, b.Project, x.data, Rules{}, want, newCrew(10))
	have, err := s.project(nil)
	require.NoError(t, err)
	x.end()
	require.True(t, have.find("work/many").partial)
	steps := compare(b.Project, want, have).steps
	require.Len(t, steps, 1, "what was not listed is not removed")
	require.Equal(t, "work/many/a", steps[0].path)

	b.undo(1)
	require.Equal(t, "a\n", b.sh("ls many"))
}

func TestManyProcessorsFindWhatOneDoes(t *testing.T) {
	b := newBench(t, `for a in $(seq 12); do for b in 1 2 3; do mkdir -p $a/$b/in; touch $a/f $a/$b/f $a/$b/in/x.log $a/z; done; done
		echo '*.log' > 3/.gitignore; git init -q 5/2; touch 7/1/.cordon-undo-`+strings.Repeat("a", randomSize))
	list := func(idle int32) (top *node, paths []string) {
		s := newScan(context.Background(), b.Project, &reader{}, b.rules, nil, newCrew(maxEntries))
		defer s.close()
		s.idle.Store(idle)
		top, err := s.project(nil)
		require.NoError(t, err)
		for _, f := range s.files {
			paths = append(paths, join(f.dir, f.name))
		}
		return top, append(paths, s.strays...)
	}
	alone, paths := list(0)
	require.Contains(t, paths, "work/7/1/.cordon-undo-"+strings.Repeat("a", randomSize))
	for range 20 {
		top, together := list(maxScans)
		require.True(t, identical(alone, top))
		require.Equal(t, paths, together)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add((&node{kind: folder, children: []*node{{name: "a", kind: file, stamp: stamp{size: 3}}, {name: "l", kind: link, text: "a"}}}).encode(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if top, err := decode(data); err == nil {
			again, err := decode(top.encode(nil))
			require.NoError(t, err)
			require.True(t, identical(top, again))
			top.walk("", func(_ string, n *node) { require.NotContains(t, []string{"", ".", ".."}, n.name) })
		}
	})
}

// A launch beside the snapshot can swap a path between its listing and its opening.
func TestOpeningFollowsNoLinkAndWaitsForNoFIFO(t *testing.T) {
	b := newBench(t, "mkdir d; echo a > d/a; ln -s d folder; ln -s a d/link; mkfifo d/fifo")
	d := &disk{Project: b.Project}
	defer d.close()
	for path, opens := range map[string]bool{"d/a": true, "folder/a": false, "d/link": false, "d/fifo": false, "d/fifo/a": false} {
		dir, name := split("work/" + path)
		fd, err := d.openFile(dir, name, new(unix.Stat_t))
		if require.Equal(t, opens, !gone(err), path); opens {
			require.NoError(t, unix.Close(fd))
		}
	}
}

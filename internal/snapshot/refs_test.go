package snapshot

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/host"
)

const (
	withWorktrees = repository + "git worktree add -q ../linked side; git worktree add -q -b topic/x ../third; echo l > ../linked/l; git -C ../linked add l\n"
	gitsView      = "git rev-parse HEAD; git status -sb; git reflog"
	worksOn       = "echo more >> a; git commit -qam more; echo staged > s; git add s\n"
)

func TestUndoKeepsToItsOwnWorktree(t *testing.T) {
	for _, then := range []string{"", "git pack-refs --all", "git gc -q --prune=now"} {
		for _, own := range []int{0, 1} {
			b := newBench(t, withWorktrees)
			all := []*bench{b, b.worktree("linked"), b.worktree("third")}
			want := make([]string, len(all))
			want[own] = all[own].sh(gitsView)
			all[own].save()
			b.sh("git worktree add -q -b late ../late")
			all, want = append(all, b.worktree("late")), append(want, "")
			for i, tree := range all {
				if tree.sh(worksOn); i != own {
					want[i] = tree.sh(gitsView)
				}
			}
			b.sh(then)
			require.Len(t, all[own].undo(0).Refs, 1)
			for i, tree := range all {
				require.Equal(t, want[i], tree.sh(gitsView), "%s, undone in %s, seen in %s", then, all[own].Root, tree.Root)
			}
			b.sh("git fsck")
		}
	}
}

func TestWorkInAnotherWorktreeIsNothingToUndo(t *testing.T) {
	b := newBench(t, withWorktrees)
	linked := b.worktree("linked")
	linked.save()
	b.sh(worksOn)
	b.worktree("third").sh(worksOn)
	require.False(t, linked.preview(0).Needed)
}

func TestDestroyedRepositoryComesBackForAllWorktrees(t *testing.T) {
	for _, wreck := range []string{"rm -rf ../app/.git .git", "rm -rf ../app/.git/*", "rm -rf ../app/.git/refs", "rm -rf ../app/.git/worktrees"} {
		b := newBench(t, withWorktrees)
		linked := b.worktree("linked")
		main, own := b.picture(), linked.picture()
		linked.save()
		linked.sh(wreck)
		// Nothing says any more whose worktree it is.
		linked.store = Open(host.Dirs{State: b.base + "/state"}, linked.Root, linked.Root)
		linked.undo(0)
		b.is(main)
		linked.is(own)
	}
}

func TestRemovedWorktreeStaysRemoved(t *testing.T) {
	b := newBench(t, withWorktrees)
	b.save()
	b.sh("git worktree remove ../third; rm a")
	b.undo(0)
	require.NotContains(t, b.sh("git worktree list"), "third")
}

func TestWorktreesShareOneCopyOfHistory(t *testing.T) {
	b := newBench(t, "git init -q; head -c 3000000 /dev/urandom > big; git add big; git commit -qm big; git gc -q; git worktree add -q ../linked")
	b.save()
	alone := b.stored()
	linked := b.worktree("linked")
	linked.save()
	require.Less(t, b.stored(), alone+100_000)
	require.NoError(t, b.store.Forget())
	before := linked.picture()
	linked.sh("rm -rf big ../app/.git")
	linked.undo(0)
	linked.is(before)
	linked.sh("git fsck")
}

func TestSharedReftableIsLeftAloneAndNamed(t *testing.T) {
	const table = "mkdir .git/reftable; echo old > .git/reftable/tables.list\n"
	for start, want := range map[string]string{repository + table: "old\n", withWorktrees + table: "new\n"} {
		b := newBench(t, start)
		b.save()
		b.sh("echo new > .git/reftable/tables.list; rm a")
		report := strings.Join(lines(b.undo(0)), "\n")
		require.Equal(t, want, b.sh("cat .git/reftable/tables.list"))
		require.Equal(t, want == "new\n", strings.Contains(report, "leave .git/reftable"))
	}
}

package snapshot

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/internal/voice"
)

func TestUndoAndItsUndoAreExact(t *testing.T) {
	const submodule = `git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib; git submodule -q add ../lib vendor/lib; echo x > vendor/lib/x; git -C vendor/lib add x;`
	for name, c := range map[string]struct{ start, wreck string }{
		"no .git":                 {repository, "rm -rf .git"},
		"nothing left":            {repository, "find . -mindepth 1 -delete"},
		"clean":                   {repository, "git clean -qfdx"},
		"reset":                   {repository, "git reset -q --hard HEAD~"},
		"pruned":                  {repository, "git reset -q --hard v1; git stash clear; git tag -d v1; git branch -qD side; git reflog expire --expire=now --all; git gc -q --prune=now"},
		"new branch":              {repository, "git checkout -qb other; git add .; git commit -qm more; git pack-refs --all"},
		"pack rewritten":          {repository, `for p in .git/objects/pack/*.pack; do chmod u+w $p; touch -r $p ../t; printf XXXX | dd of=$p conv=notrunc; touch -r ../t $p; chmod u-w $p; done`},
		"SHA-256":                 {"FORMAT=--object-format=sha256\n" + repository, "rm -rf .git src"},
		"reftable, if git has it": {"if git init -h | grep -q ref-format; then FORMAT=--ref-format=reftable; fi\n" + repository, "git reset -q --hard v1; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now"},
		"split index":             {repository + "git update-index --split-index", "git add .; git update-index --no-split-index; rm .git/sharedindex.*"},
		"unborn branch":           {"git init -q; echo a > a; git add a", "git commit -qm first; rm a"},
		"conflict":                {repository + "git commit -qam three; git checkout -q side; echo mine > a; git commit -qam side; ! git merge main", "git merge --abort"},
		"rebase begun":            {repository + "git commit -qam three; git checkout -q side; echo mine > a; git commit -qam side", "! git rebase main"},
		"submodule":               {repository + submodule, "rm -rf .git/modules vendor"},
		"new submodule":           {repository + "cp .git/config ../config", submodule + "cp ../config .git/config"},
		"nested repository":       {repository + "git init -q inner; echo i > inner/i; git -C inner add i; git -C inner commit -qm i", "rm -rf inner/.git"},
		"inner worktree":          {repository, "git worktree add -q inner side; echo more > inner/a; git -C inner commit -qam more"},
		"plain folder":            {"mkdir d; echo a > d/a; : > nothing", "rm -r d; echo b > nothing; git init -q; git add .; git commit -qm first"},
		"modes":                   {"mkdir d e; echo a > d/a; echo b > b; chmod 2750 d; chmod 555 e", "chmod 00700 d e; chmod 755 b; echo x > e/x; chmod 500 e"},
		"kinds swapped":           {"mkdir d e; echo a > d/a; echo f > f; echo g > g; ln -s f l; ln -s /nowhere m", "rm -r d e f g l m; echo d > d; ln -s .. e; mkdir f l; echo x > f/x; ln -s d g; ln -s / m"},
		"odd names":               {`for n in 'a b' "$(printf 'new\nline')" "$(printf '\033[2J')" -rf '*' "$(printf %0255d 0)" ünï; do echo x > "./$n"; done`, "find . -type f -delete"},
		"large files":             {"seq 900000 > one; cp one same; seq 2 900000 > two", "mv one three; printf 9 | dd of=two conv=notrunc; : > same"},
		"same size and age":       {"echo a > a; touch -r a ../t", "echo b > a; touch -r ../t a"},
		"hard links":              {"echo a > a", "echo b > b; ln b c; ln -f b a"},
		"ignore rules made":       {"echo a > a.log", "rm a.log; mkdir out; echo o > out/o; printf '*.log\\nout\\n' > .gitignore"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t, c.start)
			before := b.picture()
			b.save()
			b.sh(c.wreck)
			wrecked := b.picture()
			require.NotEqual(t, before, wrecked)
			b.preview(0)
			require.Equal(t, wrecked, b.picture())

			require.Equal(t, 2, b.undo(0).Saved)
			b.is(before)
			b.sh("test ! -d .git || git fsck --strict")
			require.Equal(t, 2, b.undo(0).To.Number)
			if _, hasGit := wrecked["/.git"]; hasGit {
				b.is(wrecked)
			} else {
				require.Equal(t, wrecked, b.picture())
			}
		})
	}
}

func TestReportSaysWhatChanges(t *testing.T) {
	b := newBench(t, repository)
	was := strings.TrimSpace(b.sh("git rev-parse main"))
	b.save()
	b.sh("git commit -qam three; git checkout -qb other; rm -r src/deep; echo x > a; chmod 644 run; mkdir -p out/x; touch out/1 out/x/2")
	now := strings.TrimSpace(b.sh("git rev-parse main"))
	report := b.preview(0)
	require.Equal(t, []string{
		"restore .git/ index, other state, refs", "restore a", "remove out/", "remove out/1", "remove out/x/", "remove out/x/2",
		"restore run mode", "recreate src/deep/", "recreate src/deep/c",
	}, lines(report))
	require.Equal(t, []RefChange{
		{".git", "HEAD", "ref: refs/heads/other", "ref: refs/heads/main"}, {".git", "refs/heads/main", now, was}, {".git", "refs/heads/other", now, ""},
	}, report.Refs)
	require.Equal(t, []Change{{Remove, "out/", "2 files"}}, report.Listed(Remove, true))
	require.Len(t, report.Listed(Remove, false), 4)
}

func TestIgnoredFiles(t *testing.T) {
	b := newBench(t, `git init -q; printf '\357\273\277.env\r\nmodules/\r\n*.bin\r\n' > .gitignore; mkdir modules sub; echo local > sub/.gitignore
		echo key > .env; touch -t 200101010000 .env a; echo m > modules/m; echo f > modules/forced; git add -f modules/forced
		mkdir sub/local cache; seq 300000 > big.bin; echo c > cache/c`)
	b.rules.Ignores = "cache"
	b.save()
	b.sh(`rm -r .gitignore .env a big.bin sub/local; echo changed | tee modules/m modules/forced cache/c; echo n | tee modules/new new.bin`)
	require.Equal(t, []string{
		"recreate .env", "recreate .gitignore", "recreate a", "not saved big.bin ignored", "restore modules/forced", "not saved sub/local ignored",
	}, lines(b.undo(0)))
	require.Equal(t, "key\nf\nchanged\nchanged\nn\nn\n", b.sh("cat .env modules/forced modules/m cache/c modules/new new.bin"))
	require.Equal(t, ".env\n", b.sh("find .env a -mtime +100"), "a source file looks new, and a build's output does not")
}

func TestHiddenPathsAreNeitherSavedNorTouched(t *testing.T) {
	b := newBench(t, "mkdir secrets; echo hunter2 | tee secrets/key key; echo plain > a")
	b.rules.Hidden = []string{b.Root + "/secrets", b.Root + "/key"}
	b.save()
	b.sh("grep -rq plain ../state; ! grep -rq hunter2 ../state")
	b.sh("echo new | tee key secrets/more a")
	b.rules.Hidden = nil
	require.Equal(t, []string{"restore a"}, lines(b.undo(0)))
}

func TestConfigurationAndHooksAreOnlyPutBackIfMissing(t *testing.T) {
	b := newBench(t, repository+"mkdir .git/hooks; echo old | tee .git/hooks/pre-push .git/hooks/pre-commit; touch .git/index.lock")
	b.save()
	b.sh("rm .git/index.lock .git/hooks/pre-push a; git config core.pager mine; echo mine | tee .git/hooks/pre-commit .git/hooks/post-merge")
	require.Equal(t, []string{"restore .git/ hooks", "recreate a"}, lines(b.undo(0)))
	require.Equal(t, "mine\nmine\nmine\nold\n", b.sh("git config core.pager; cat .git/hooks/*; test ! -e .git/index.lock"))
}

func TestLaunchesThatChangeNothingHideNoSnapshot(t *testing.T) {
	for _, format := range []string{"", "--object-format=sha256"} {
		b := newBench(t, "FORMAT="+format+"\n"+repository+"git clone -q . ../origin; git remote add origin ../origin; git fetch -q")
		b.save()
		require.False(t, b.preview(0).Needed)
		b.sh("rm new")
		for _, looks := range []string{"true", "touch a; git status", "git -C ../origin commit -q --allow-empty -m up; git fetch -q", "touch run; git status"} {
			require.Equal(t, 2, b.save().Number)
			b.sh(looks)
			require.Equal(t, 1, b.preview(0).To.Number, looks)
		}
		b.sh("git add src/b")
		require.Equal(t, 2, b.preview(0).To.Number, "staging is a change")
		require.Equal(t, 3, b.save().Number)
		b.undo(1)
		require.FileExists(t, b.Root+"/new")
	}
}

func TestNothingIsDoneThatWasNotShown(t *testing.T) {
	b := newBench(t, "echo a > a")
	b.save()
	b.sh("rm a")
	shown := b.preview(0)
	b.sh("echo mine > b")
	before := b.picture()
	_, err := b.store.Undo(b.rules, 1, &shown)
	require.ErrorIs(t, err, errChanged)
	b.is(before)
	require.Equal(t, []int{1}, b.numbers())
}

func TestWhatChangesAfterItWasSavedIsNotDeleted(t *testing.T) {
	b := newBench(t, "echo a > a; echo b > b")
	b.save()
	b.sh("echo x > a; rm b; echo y > new; echo z > other")
	x, err := b.store.begin(context.Background(), b.rules)
	require.NoError(t, err)
	defer x.end()
	p, _, err := x.plan(x.records[0], nil, true)
	require.NoError(t, err)
	require.NoError(t, x.written())
	b.sh("echo late | tee -a a b new")
	a := applier{plan: p, disk: &disk{Project: b.Project}, data: x.data, renamed: map[string]string{}}
	a.run(nil)
	a.disk.close()
	require.Equal(t, "a\nb\nx\nlate\nlate\ny\nlate\n", b.sh("cat a b cordon-kept-*-a cordon-kept-*-b new; test ! -e other"))
	require.ErrorContains(t, x.check(x.records[0], a), "new is still not as in the snapshot")
}

func TestDamagedStoreLosesNothing(t *testing.T) {
	b := newBench(t, "echo precious > a; echo b > b")
	b.save()
	b.sh(`f=$(grep -rl precious ../state); printf P | dd of=$f conv=notrunc; echo now > a; rm b`)
	_, err := b.store.Undo(b.rules, 1, nil)
	require.ErrorContains(t, err, "could not put back a: the saved copy is damaged")
	require.Contains(t, voice.Fix(err), "cordon undo 2")
	require.Equal(t, "a\nb\nnow\nb\n", b.sh("ls -A; cat a b"))

	require.NoError(t, os.RemoveAll(b.store.dataDir()))
	_, err = b.store.Preview(b.rules, 1)
	require.ErrorIs(t, err, errDamaged)
	require.NoError(t, os.WriteFile(b.store.own+"/9.json", []byte("{"), 0o600))
	b.save()
	b.sh("rm a")
	b.undo(0)
	require.Equal(t, "now\n", b.sh("cat a"))

	require.NoError(t, os.WriteFile(b.store.own+"/9.json", []byte(`{"version":2,"tree":[]}`), 0o600))
	_, _, err = b.store.Save(context.Background(), b.Project, b.rules, "test")
	require.ErrorIs(t, err, errNewer)
	require.NoError(t, b.store.Forget())
	require.Zero(t, b.stored())
	require.Equal(t, 1, b.save().Number)
}

func TestSnapshotsTakenAtOnceAreWhole(t *testing.T) {
	b := newBench(t, repository)
	before := b.picture()
	var all sync.WaitGroup
	errs := make([]error, 6)
	for i := range errs {
		all.Go(func() { _, _, errs[i] = b.store.Save(context.Background(), b.Project, b.rules, "test") })
	}
	all.Wait()
	require.Equal(t, make([]error, 6), errs)
	require.Equal(t, []int{1}, b.numbers())
	b.sh("find . -mindepth 1 -delete")
	b.undo(0)
	b.is(before)
}

func TestOwnersComeBackForRoot(t *testing.T) {
	b := newBench(t, "mkdir d; echo a > d/a; ln -s a d/l; test $(id -u) != 0 || chown -hR 1234:5678 d")
	const owners = "ls -lnd d d/a d/l | awk '{print $3, $4}'"
	before := b.sh(owners)
	b.save()
	b.sh("rm -r d")
	b.undo(0)
	require.Equal(t, before, b.sh(owners))
}

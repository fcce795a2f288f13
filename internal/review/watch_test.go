package review

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"cordon/internal/host"
)

type project struct {
	t testing.TB
	Store
	dir string
}

func newProject(t testing.TB, script string) project {
	top := resolved(t, t.TempDir())
	p := project{t, Store{host.Dirs{Home: top, State: top + "/state", Data: top + "/data/cordon"}}, top + "/app"}
	require.NoError(t, os.Mkdir(p.dir, 0o755))
	shell(t, p.dir, script)
	time.Sleep(25 * time.Millisecond) // past the coarse clock that dates files
	return p
}

func (p project) begin() *Watch {
	w, err := p.Begin(Launch{Project: p.dir, Dir: p.dir, Roots: []string{p.dir}})
	require.NoError(p.t, err)
	return w
}

// launch returns the names of what a script left to review.
func (p project) launch(script string) (names []string) {
	w := p.begin()
	shell(p.t, p.dir, script)
	outcome := w.End()
	require.Empty(p.t, outcome.Problems)
	for _, c := range outcome.Changes {
		names = append(names, strings.TrimPrefix(c.Name(), p.dir+"/"))
	}
	return names
}

func (p project) acceptAll() {
	changes, err := p.Shelf(p.dir).Waiting()
	require.NoError(p.t, err)
	for _, c := range changes {
		require.NoError(p.t, p.Shelf(p.dir).Accept(c))
	}
}

func TestEveryPlaceOfTheTableIsHeldAndComesBack(t *testing.T) {
	for _, place := range workTreePlaces() {
		name := place.name
		if place.folder {
			name += "/target/a b"
		}
		p := newProject(t, "")
		plant := fmt.Sprintf(`mkdir -p "$(dirname '%s')"; echo planted > '%[1]s'; chmod 750 '%[1]s'`, name)
		require.Equal(t, []string{name}, p.launch(plant+"; echo work > ordinary"))
		require.NoFileExists(t, p.dir+"/"+name)
		p.acceptAll()
		shell(t, p.dir, fmt.Sprintf(`ls -l '%s' | grep -q rwxr-x---; grep -q planted '%[1]s'; rm '%[1]s'`, name))
		require.Empty(t, p.launch(plant))
	}
}

func TestFoldersThatWereNotRecorded(t *testing.T) {
	needGit(t)
	p := newProject(t, "git init -q; mkdir -p a b fixture; echo committed > a/.envrc; git add .; git commit -qm a; echo mine > b/.envrc; echo x > fixture/tasks.json")
	require.Empty(t, p.launch("touch a/new b/new"))
	require.Equal(t, []string{".vscode/tasks.json", "a/.envrc"}, p.launch("touch a/newer; echo edited > a/.envrc; mv fixture .vscode"))
	shell(t, p.dir, "grep -q committed a/.envrc; grep -q mine b/.envrc")
}

func TestWhatCannotBeCopiedIsMovedWhole(t *testing.T) {
	p := newProject(t, "")
	held := p.launch(fmt.Sprintf("head -c %d /dev/zero > .envrc; mkdir -p .claude/skills; cd .claude/skills; seq %d | xargs touch", maxFileSize+1, maxFolderFiles+1))
	require.Equal(t, []string{".claude/skills", ".envrc"}, held)
	shell(t, p.dir, "test ! -e .envrc; test ! -e .claude/skills")
	p.acceptAll()
	shell(t, p.dir, "test -s .envrc; test -e .claude/skills/1")
}

func TestWhenTheShelfCannotBeWrittenNothingStaysInPlace(t *testing.T) {
	p := newProject(t, "echo mine > .envrc")
	w := p.begin()
	shell(t, p.dir, "touch ../state/review-v1/shelves; echo planted > .envrc")
	require.Contains(t, strings.Join(w.End().Notes, ""), "look for it at "+p.dir+"/.envrc.")
	shell(t, p.dir, "grep -q planted .envrc.*.cordon-held; grep -q mine .envrc")
}

func TestRecoveryLeavesALiveLaunchAlone(t *testing.T) {
	p := newProject(t, "")
	w := p.begin()
	shell(t, p.dir, `mkdir "$(printf 'odd\n\377')" || mkdir odd; for d in odd*; do echo planted > "$d/.envrc"; done`)
	require.Empty(t, p.Recover())
	w.remember(rows(`"base" "torn`))
	w.file.Close() // as when it is killed
	outcomes := p.Recover()
	require.Len(t, outcomes[0].Changes, 1)
	require.Empty(t, p.Recover())
	p.acceptAll()
	shell(t, p.dir, "grep -q planted odd*/.envrc")
}

func TestAFileBeingWrittenGetsOneTick(t *testing.T) {
	p := newProject(t, "")
	w := p.begin()
	require.NoError(t, os.WriteFile(p.dir+"/.mcp.json", []byte("half"), 0o644))
	fresh, _ := lstat(p.dir + "/.mcp.json")
	if w.Tick(); fresh.age() < settleTime {
		require.FileExists(t, p.dir+"/.mcp.json")
	}
	require.NoError(t, os.WriteFile(p.dir+"/.mcp.json", []byte("again"), 0o644))
	w.Tick()
	w.Tick()
	require.NoFileExists(t, p.dir+"/.mcp.json")
}

func TestDroppedChangesAreKeptForAMonth(t *testing.T) {
	p := newProject(t, "")
	p.launch("echo one > .envrc")
	p.launch("echo two > .envrc")
	shelf := p.Shelf(p.dir)
	dropped, _ := shelf.List(true)
	require.Equal(t, []string{"@@ -0,0 +1 @@", "+one"}, shelf.Diff(dropped[0]))
	meta := shelf.path(dropped[0].ID + changeSuffix)
	text, _ := os.ReadFile(meta)
	old := strings.Replace(string(text), itoa(dropped[0].Time.UnixNano()), itoa(time.Now().Add(-keepDropped-time.Hour).UnixNano()), 1)
	require.NoError(t, os.WriteFile(meta, []byte(old), 0o600))
	p.launch("echo three > .envrc")
	dropped, _ = shelf.List(true)
	require.Len(t, dropped, 1)
	require.Contains(t, shelf.Diff(dropped[0]), "+two")
}

func TestOnlySomeKeysOfAJSONFileChanged(t *testing.T) {
	const before = "{\n// c\n\"git.path\": \"a//b,]\"}"
	for after, want := range map[string]bool{
		"\ufeff{/* x */\"editor.x\": [1,],\r\n\"git.path\": \"a//b,]\",\r\n}": true,
		"{//\n\"git.path\": \"a//b,]\", \"git.path\": \"x\"}":                 false,
		"{//\n\"git.path\": \"a//b,]\", \"Editor.x\": 1}":                     false,
		"{//\u2028\"x\": 1,\n\"git.path\": \"a//b,]\"}":                       false,
		"{//\r\"x\": 1,\n\"git.path\": \"a//b,]\"}":                           false,
		"{//\n\"git.path\": \"a//b,]\"} {\"x\": 1}":                           false,
		`{"git.path": "a//b,]"}`:                                              false, // a strict reader would now see it
	} {
		require.Equal(t, want, onlyKeys("editor.")(nil, "", []byte(before), []byte(after)), after)
	}
}

func TestHooksOfGitLFS(t *testing.T) {
	const check = "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { %s; exit 2; }\ngit lfs pre-push \"$@\"\n"
	for command, want := range map[string]bool{
		`echo >&2 "\nno 'git-lfs' (here).\n"`:   true,
		`printf >&2 "\n%s\n\n" "no 'git-lfs'."`: true,
		`echo >&2 "$(x)"`:                       false,
		`echo >&2 "a"; }; x; { echo "b"`:        false,
		`echo >&2 "a\" "; }; x; { echo \" "`:    false,
		`echo >&2 " "; }; x; { echo " "`:        false,
		`sh >&2 "x"`:                            false,
	} {
		require.Equal(t, want, isLFSHook("pre-push", fmt.Appendf(nil, check, command)), command)
	}
	require.True(t, isLFSHook("pre-push", []byte(lfsPrePush)))
	require.False(t, isLFSHook("pre-commit", []byte(strings.ReplaceAll(lfsPrePush, "pre-push", "pre-commit"))))
}

func FuzzRowsAndComments(f *testing.F) {
	f.Add(`{"a": [1,], /* c */ "b": "\""} // d`, "\n\xff")
	f.Fuzz(func(t *testing.T, a, b string) {
		var r rows
		r.add(a, b)
		var got []row
		for fields := range r.all() {
			got = append(got, fields)
		}
		require.Equal(t, []row{{a, b}}, got)
		for range rows(a).all() {
		}
		if out, ok := withoutComments([]byte(a)); ok {
			require.LessOrEqual(t, len(out), len(a))
		}
	})
}

func cpuTime() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now)
	return now.Nano()
}

// BenchmarkWatch is what an idle launch pays. The way in runs beside the building of the sandbox.
func BenchmarkWatch(b *testing.B) {
	for _, row := range [][2]string{
		{"empty", ""},
		{"100000 files", "id=$(git hash-object -w /dev/null); seq -f \"100644 $id\tdir/%g\" 100000 | git update-index --index-info; seq 50 | xargs mkdir"},
		{"300 worktrees", "git commit -qm a --allow-empty; git worktree add -q ../t; for i in $(seq 299); do cp -r .git/worktrees/t .git/worktrees/$i; done"},
		{"200 skills", "for i in $(seq 200); do mkdir -p .claude/skills/$i; echo $i > .claude/skills/$i/SKILL.md; done"},
	} {
		b.Run(row[0], func(b *testing.B) {
			p := newProject(b, "git init -q\n"+row[1])
			p.begin().End()
			var in, out int64
			for b.Loop() {
				start := cpuTime()
				w, begun := p.begin(), cpuTime()
				w.End()
				in, out = in+begun-start, out+cpuTime()-begun
			}
			b.ReportMetric(float64(in)/1e3/float64(b.N), "CPU-µs-in")
			b.ReportMetric(float64(out)/1e3/float64(b.N), "CPU-µs-out")
		})
	}
}

package broker

import (
	"context"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/broker/link"
	"cordon/internal/policy"
)

func TestFileTools(t *testing.T) {
	f := withFolder(t, true)
	f.answers(ask.Once)
	require.Equal(t, []string{"alpha\n"}, f.do(policy.ReadFile, at("a.txt")).gives().Texts)
	f.do(policy.WriteFile, put("new/deep/b.txt", "one")).gives("created")
	f.do(policy.AppendFile, put("new/deep/b.txt", " two")).gives("added 4 bytes")
	f.do(policy.AppendFile, put("empty", "")).gives("created")
	f.do(policy.ReadFile, at("empty")).gives("the file is empty")
	require.Equal(t, "one two", f.read("real-place/new/deep/b.txt"))
	require.Empty(t, f.asked)
	require.True(t, f.dirs.WasWritable(f.path("real-place/a.txt")), "cordon must not run what is written there")

	require.NoError(t, os.Chmod(f.path("real-place/a.txt"), 0o750))
	f.do(policy.WriteFile, put("./new/../a.txt", "beta")).gives("replaced")
	info, err := os.Stat(f.path("real-place/a.txt"))
	require.NoError(t, err)
	require.EqualValues(t, 0o750, info.Mode())
	f.link("real-place/inner", "new/deep")
	f.write("real-place/two\nlines", "")
	require.Equal(t, "a.txt\t4 bytes\nempty\t0 bytes\ninner\tlink\nnew/\n\"two\\nlines\"\t0 bytes\n", f.do(policy.ListFolder, in{Folder: "docs"}).text())
	f.do(policy.ReadFile, at("inner/b.txt")).gives("one two")
	f.do(policy.DeleteFile, at("inner")).gives("deleted")
	f.do(policy.DeleteFile, at("new/deep/b.txt")).gives("deleted")
	f.do(policy.ListFolder, at("new/deep")).gives("no entries")

	f.do(policy.DeleteFile, at("new")).refuses("is a folder")
	f.do(policy.WriteFile, put("x/", "")).refuses("names no file")
	f.do(policy.DeleteFile, at("gone/x")).refuses("no such file")
	require.NoDirExists(t, f.path("real-place/gone"))
	f.do(policy.ReadFile, at("missing")).refuses("this call failed", "no such file")
	require.Equal(t, audit.Failed, f.events[len(f.events)-1].Outcome)
	require.NoError(t, os.Chmod(f.path("real-place/a.txt"), 0o444))
	f.do(policy.WriteFile, put("a.txt", "x")).refuses("read-only")
}

func TestAReadGrantChangesNothing(t *testing.T) {
	f := withFolder(t, false)
	f.answers(ask.Once)
	f.do(policy.ReadFile, at("a.txt")).gives("alpha")
	f.do(policy.WriteFile, put("b", "x")).refuses("for reading only", "cordon allow folder docs=PATH --write")
	f.do(policy.AppendFile, put("a.txt", "x")).refuses("for reading only")
	f.do(policy.DeleteFile, at("a.txt")).refuses("for reading only")
	f.do(policy.ReadFile, in{Folder: "other", Path: "a.txt"}).refuses("not granted", "request_access")
	f.do(policy.ReadFile, in{Folder: "docs=/", Path: "a.txt"}).refuses("not a folder's name")
	require.Equal(t, "alpha\n", f.read("real-place/a.txt"))
}

func everyTool(path string) map[policy.Tool]in {
	return map[policy.Tool]in{policy.ReadFile: at(path), policy.ListFolder: at(path), policy.WriteFile: put(path, "x"), policy.AppendFile: put(path, "x"), policy.DeleteFile: at(path)}
}

func TestNoPathLeavesTheFolder(t *testing.T) {
	f := withFolder(t, true)
	f.unlimited()
	f.link("real-place/up", "..")
	f.link("real-place/far", f.path("outside"))
	f.link("real-place/file", "../outside/secret")
	f.link("real-place/dangling", "../outside/new")
	f.link("real-place/loop", "loop")
	for _, path := range []string{"../outside/secret", "x/../../outside/secret", f.path("outside/secret"), "up/outside/secret", "far/secret", "far/new/x", "up/new/x"} {
		for tool, inputs := range everyTool(path) {
			f.do(tool, inputs).refuses("leads out of the folder")
			require.Equal(t, audit.Refused, f.events[len(f.events)-1].Outcome)
		}
	}
	f.calm()
	for _, path := range []string{"file", "dangling", "loop", "a\x00b", strings.Repeat("a/", 100) + "b"} {
		for tool, inputs := range everyTool(path) {
			if tool != policy.DeleteFile {
				f.do(tool, inputs).refuses()
			}
		}
	}
	f.do(policy.DeleteFile, at("file")).gives("deleted")
	require.Equal(t, "hunter2", f.read("outside/secret"))
	require.NoFileExists(t, f.path("outside/new"))
	require.NoDirExists(t, f.path("outside/new"))
	require.NoDirExists(t, f.path("new"))
}

func TestSwapRaceReachesNothingClosed(t *testing.T) {
	for name, target := range map[string]string{"outside": "../outside", "denied": "private"} {
		t.Run(name, func(t *testing.T) {
			f := withFolder(t, true)
			f.unlimited()
			f.write("real-place/private/secret", "hunter2")
			f.deny(policy.Read, "real-place/private")
			for _, dir := range []string{"outside", "real-place/private"} {
				f.write(dir+"/kept", "")
			}
			f.write("real-place/dir/secret", "harmless")
			f.link("real-place/link", target)
			ctx, stop := context.WithTimeout(t.Context(), 10*time.Second)
			var swapper sync.WaitGroup
			swapper.Go(func() {
				for ctx.Err() == nil {
					_ = exchange(f.path("real-place/dir"), f.path("real-place/link"))
				}
			})
			read, barred := 0, 0
			for ctx.Err() == nil && (read < 100 || barred < 100) {
				f.calm()
				if f.do(policy.ReadFile, at("dir/secret")).Refused {
					barred++
				} else {
					read++
				}
				f.do(policy.AppendFile, put("dir/secret", "."))
				f.do(policy.DeleteFile, at("dir/kept")).refuses()
			}
			stop()
			swapper.Wait()
			require.Positive(t, min(read, barred))
			require.Equal(t, "hunter2hunter2", f.read("outside/secret")+f.read("real-place/private/secret"))
		})
	}
}

func TestOnlyRegularFilesWithinTheLimit(t *testing.T) {
	f := withFolder(t, true)
	f.unlimited()
	require.NoError(t, syscall.Mkfifo(f.path("real-place/pipe"), 0o666))
	for _, path := range []string{"pipe", "pipe/x"} {
		for tool, inputs := range everyTool(path) {
			require.Regexp(t, "not a regular file|not a directory", f.do(tool, inputs).refuses().text())
		}
	}
	require.NoError(t, os.Truncate(f.path("real-place/a.txt"), maxFile))
	f.do(policy.ReadFile, at("a.txt")).gives("call again with offset")
	f.do(policy.AppendFile, put("a.txt", "x")).refuses("would grow past the limit of 64 MiB")
	require.NoError(t, os.Truncate(f.path("real-place/a.txt"), 1<<40))
	f.do(policy.ReadFile, at("a.txt")).refuses("past the limit of 64 MiB")
	f.do(policy.WriteFile, put("b", strings.Repeat("x", maxContent))).gives()
	f.do(policy.WriteFile, put("c", strings.Repeat("x", maxContent+1))).refuses("past the limit of 1 MiB", "append_file")
}

func TestDeniesHoldInAFolder(t *testing.T) {
	f := withFolder(t, true)
	f.unlimited()
	for _, name := range []string{"private/secret", "logins/secret", "named/secret"} {
		f.write("real-place/"+name, "hunter2")
	}
	f.link("real-place/alias", "private")
	f.link("real-place/here", ".")
	f.link("real-place/direct", "private/secret")
	f.deny(policy.Read, "real-place/private")
	f.deny(policy.Folder, "any=real-place/named")
	f.deny(policy.Write, "real-place/a.txt")
	f.deny(policy.Write, "real-place/absent")
	f.add(policy.ByDefault("credentials").Deny(policy.Read, f.home, f.path("real-place/logins"))...)
	for _, path := range []string{"private/secret", "private/absent", "alias/secret", "here/private/secret", "logins/secret", "named/secret"} {
		for tool, inputs := range everyTool(path) {
			f.calm()
			f.do(tool, inputs).refuses()
		}
	}
	f.do(policy.ReadFile, at("direct")).refuses("denied by the system policy")
	f.do(policy.ListFolder, at("alias")).refuses("denied")
	require.NotRegexp(t, "private|logins|named", f.do(policy.ListFolder, at(".")).gives("a.txt").text())
	f.do(policy.ReadFile, at("a.txt")).gives("alpha")
	f.do(policy.WriteFile, put("here/a.txt", "x")).refuses("denied")
	f.do(policy.WriteFile, put("here/absent/x", "x")).refuses("denied")
	require.NoDirExists(t, f.path("real-place/absent"))
	f.do(policy.WriteFile, put("here/present/x", "x")).gives()
}

func TestWhatRunsOutsideAndSecretsAreNotWritten(t *testing.T) {
	f := withFolder(t, true)
	f.unlimited()
	f.write("real-place/repo/.git/config", "[core]\n")
	f.link("real-place/alias", "repo/.git")
	for _, path := range []string{"repo/.git/config", "alias/hooks/pre-commit", ".Claude/settings.json", ".mcp.json", "x/.envrc"} {
		f.do(policy.AppendFile, put(path, "x")).refuses("can make programs run")
	}
	f.do(policy.ReadFile, at("repo/.git/config")).gives("[core]")
	f.do(policy.WriteFile, put(".gitignore", "x")).gives()

	token := "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
	f.do(policy.WriteFile, put("notes", token)).refuses("the content holds")
	f.write("real-place/notes", token)
	f.do(policy.WriteFile, put("notes", "kept: "+token)).gives()
	require.NotContains(t, fmt.Sprint(f.events), token)
}

func TestASwappedFolderIsRefused(t *testing.T) {
	for name, swap := range map[string]func(f *fixture, place string){
		"another folder": func(f *fixture, place string) { require.NoError(t, os.Rename(f.path("outside"), place)) },
		"a link to it":   func(f *fixture, place string) { require.NoError(t, os.Symlink("moved", place)) },
		"a FIFO":         func(f *fixture, place string) { require.NoError(t, syscall.Mkfifo(place, 0o666)) },
		"nothing":        func(*fixture, string) {},
	} {
		f := withFolder(t, false)
		f.do(policy.ListFolder, at(".")).gives("a.txt")
		require.NoError(t, os.Rename(f.path("real-place"), f.path("moved")))
		swap(f, f.path("real-place"))
		f.do(policy.ReadFile, at("secret")).refuses("grant it again")
		f.do(policy.Explain, in{Kind: "folder", Value: "docs"}).gives("refused", "grant it again")
		require.NoError(t, os.RemoveAll(f.path("real-place")), name)
		require.NoError(t, os.Rename(f.path("moved"), f.path("real-place")))
		f.do(policy.ListFolder, at(".")).gives("a.txt")
	}
}

// Pages of any file, text or not, add up to the file.
func TestPagesAddUp(t *testing.T) {
	f := withFolder(t, false)
	f.add(role(policy.MainRole, policy.RoleTable{ResultKiB: 1}))
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 40 {
		pieces := []string{"a", "é", "語", "😀", "\r\n", "\uFEFF", "\xff", "\x00"}[:6+round%3]
		var content, joined strings.Builder
		for range random.IntN(3000) {
			content.WriteString(pieces[random.IntN(len(pieces))])
		}
		f.write("real-place/file", content.String())
		for more := true; more; {
			a := f.do(policy.ReadFile, in{Folder: "docs", Path: "file", Offset: joined.Len()}).gives()
			page, note := []byte(a.Texts[0]), strings.Join(a.Texts[1:], "")
			require.LessOrEqual(t, len(page), 1024)
			if strings.Contains(note, "base64") {
				require.NotZero(t, round%3, "text must stay text")
				page, _ = base64.StdEncoding.DecodeString(a.Texts[0])
			}
			joined.Write(page)
			more = strings.HasSuffix(note, fmt.Sprintf("offset %d]", joined.Len()))
		}
		require.Equal(t, content.String(), joined.String())
	}
	f.do(policy.ReadFile, in{Folder: "docs", Path: "file", Offset: 1 << 20}).refuses("past the end")

	var listed []string
	for i := range 300 {
		f.write("real-place/many/"+strconv.Itoa(i), "")
	}
	for more := true; more; {
		a := f.do(policy.ListFolder, in{Folder: "docs", Path: "many", Offset: len(listed)}).gives()
		require.LessOrEqual(t, len(a.Texts[0]), 1024)
		listed, more = slices.AppendSeq(listed, strings.Lines(a.Texts[0])), len(a.Texts) > 1
	}
	require.Len(t, slices.Compact(listed), 300)
}

func TestReplacingAndDeletingAreConfirmed(t *testing.T) {
	f := withFolder(t, true)
	f.write("real-place/b", "")
	f.write("real-place/c", "")
	f.do(policy.WriteFile, put("a.txt", "x")).refuses("the user said no")
	f.do(policy.DeleteFile, at("a.txt")).refuses("the user said no")
	f.do(policy.DeleteFile, at("a.txt")).refuses("not asked again")
	require.Equal(t, "alpha\n", f.read("real-place/a.txt"))
	require.Contains(t, f.asked[1].Lines(), "  file        ~/real-place/a.txt")

	f.answers(ask.Launch)
	f.do(policy.DeleteFile, at("b")).gives()
	f.answers(ask.No)
	f.do(policy.WriteFile, put("c", "x")).refuses("said no")
	f.do(policy.DeleteFile, at("c")).gives()
	require.Len(t, f.asked, 4)
}

func TestAYesHoldsOnlyForWhatWasAsked(t *testing.T) {
	for refusal, meanwhile := range map[string]func(*fixture){
		"changed while": func(f *fixture) { f.write("real-place/a.txt", "the user's edit") },
		"not granted":   func(f *fixture) { f.edit(func([]policy.Rule) []policy.Rule { return nil }) },
		"may not use":   func(f *fixture) { f.add(role(policy.MainRole, policy.RoleTable{Tools: []policy.Tool{}})) },
	} {
		f := withFolder(t, true)
		f.user = func(context.Context, ask.Question) (ask.Answer, error) { meanwhile(f); return ask.Once, nil }
		f.do(policy.DeleteFile, at("a.txt")).refuses(refusal)
		require.FileExists(t, f.path("real-place/a.txt"))
	}
}

func FuzzCall(f *testing.F) {
	for i, arguments := range []string{`{"folder":"docs","path":"up/outside/secret"}`, `{"folder":"docs","path":"a/../b","content":"x"}`, `{"kind":"folder","value":"a=b","reason":"r"}`, `[]`, `{"offset":1e30}`} {
		for tool := range policy.Tools() {
			f.Add(uint8(tool+i), arguments)
		}
	}
	f.Fuzz(func(t *testing.T, tool uint8, arguments string) {
		w := withFolder(t, true)
		w.unlimited()
		w.link("real-place/up", "..")
		reply := w.Call(t.Context(), policy.MainRole, link.Request{Tool: string(policy.Tools()[int(tool)%len(policy.Tools())]), Arguments: []byte(arguments)})
		require.NotContains(t, reply.Texts, "hunter2")
		require.Len(t, w.events, 1)
		require.Equal(t, "hunter2", w.read("outside/secret"))
	})
}

func BenchmarkReadFile(b *testing.B) {
	f := withFolder(b, false)
	f.unlimited()
	r := request(policy.ReadFile, at("a.txt"))
	for b.Loop() {
		if f.events = nil; f.Call(b.Context(), policy.MainRole, r).Refused {
			b.Fatal(f.events)
		}
	}
}

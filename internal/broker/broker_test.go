package broker

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/broker/link"
	"cordon/internal/policy"
)

var update = flag.Bool("update", false, "rewrite testdata/manifest.json")

func TestManifest(t *testing.T) {
	manifest := Manifest()
	got, err := json.MarshalIndent(manifest, "", "  ")
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile("testdata/manifest.json", got, 0o644))
	}
	want, err := os.ReadFile("testdata/manifest.json")
	require.NoError(t, err)
	require.Equal(t, string(want), string(got))
	require.Len(t, manifest.Tools, len(policy.Tools()))
	for i, tool := range policy.Tools() {
		require.EqualValues(t, tool, manifest.Tools[i].Name)
	}
}

func TestBadInputsAreNamed(t *testing.T) {
	f := withFolder(t, true)
	for arguments, refusal := range map[string]string{
		`[]`:                           "not a JSON object",
		`{"folder":"docs","path":"a"}`: "needs the input content",
		`{"folder":"docs","path":"a","content":null}`:                               "needs the input content",
		`{"folder":"docs","path":3,"content":""}`:                                   "path has the wrong type",
		`{"folder":"docs","path":"a","content":"","PATH":"b"}`:                      `takes no input "PATH"`,
		`{"folder":"docs","content":"","path":"` + strings.Repeat("x", 5000) + `"}`: "longer than 4096",
	} {
		f.as(policy.MainRole, link.Request{Tool: "write_file", Arguments: []byte(arguments)}).refuses(refusal)
	}
	f.as(policy.MainRole, link.Request{Tool: "rm"}).refuses("no tool")
	f.do(policy.ReadFile, in{Folder: "docs", Path: "a.txt", Offset: -1}).refuses("negative")
	f.do(policy.RequestAccess, wanting("nett", "a.test")).refuses(`did you mean "net"`)
	f.do(policy.RequestAccess, in{Kind: "net", Value: "a.test", Reason: " "}).refuses("reason is empty")
	f.do(policy.RequestAccess, wanting("token", "GH_TOKEN")).refuses("cordon allow token GH_TOKEN --host HOST")
	f.do(policy.RequestAccess, wanting("folder", "x=absent")).refuses("check the path with the user")
	require.Empty(t, f.asked)
	require.Len(t, f.events, 12)
}

func TestRoles(t *testing.T) {
	f := withFolder(t, true)
	f.add(f.folder("other", "outside", false), role("reader", policy.RoleTable{Tools: []policy.Tool{policy.ReadFile}, Folders: []string{"docs"}}))
	read := request(policy.ReadFile, at("a.txt"))
	f.as("reader", read).gives("alpha")
	f.as("reader", request(policy.AppendFile, put("a.txt", "x"))).refuses(`the role "reader" may not use append_file`, `[roles."reader"]`)
	f.as("reader", request(policy.ReadFile, in{Folder: "other", Path: "secret"})).refuses("may not use the folder other")
	require.NotContains(t, f.as("reader", request(policy.Permissions, in{})).gives("folder docs").text(), "other")
	f.as("unlisted", read).refuses("may not use read_file")
	f.as("unlisted", request(policy.RequestAccess, wanting("net", "a.test"))).refuses("may not use")
	f.as("unlisted", request(policy.Explain, in{})).gives("may not use read_file")

	read.UseID = "call-1"
	f.as(policy.MainRole, read).refuses(unseenRole)
	f.Expect("call-1", "unlisted")
	f.as(policy.MainRole, read).refuses(`"unlisted"`)
	f.Expect("call-1", "")
	f.as("unlisted", read).refuses(`"unlisted"`)
	for i := range maxExpected {
		f.Expect(fmt.Sprint(i), "")
	}
	f.as(policy.MainRole, read).gives("alpha")
}

func TestRatesAndTheBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := withFolder(t, false)
		f.add(role(policy.MainRole, policy.RoleTable{Rates: map[policy.Tool]int{policy.ListFolder: 6}}))
		for range 6 {
			f.do(policy.ListFolder, at(".")).gives()
		}
		f.calm()
		f.do(policy.ListFolder, at(".")).refuses("rate of 6 calls a minute")
		require.False(t, f.events[6].Call.Metered)
		time.Sleep(10 * time.Second)
		f.do(policy.ListFolder, at(".")).gives()

		for round := range 2 {
			for range maxFailures - 1 + round {
				f.do(policy.ReadFile, at("missing")).refuses("no such file")
			}
			require.Equal(t, round == 1, f.do(policy.ReadFile, at("a.txt")).Refused)
		}
		f.do(policy.Explain, in{}).gives("read_file is paused")
		time.Sleep(failurePause)
		f.do(policy.ReadFile, at("missing")).refuses("no such file")
		f.do(policy.ReadFile, at("a.txt")).refuses("paused")
		time.Sleep(failurePause)
		f.do(policy.ReadFile, at("a.txt")).gives()
	})
}

func TestTheUserIsNotFlooded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.unlimited()
		f.do(policy.RequestAccess, wanting("net", "a.test")).refuses("the user said no")
		f.do(policy.RequestAccess, wanting("net", "https://A.test/x")).refuses("already said no")
		refusal, _ := f.Fetch(policy.MainRole, "https://a.test/")
		require.Contains(t, refusal, "already said no")
		f.do(policy.RequestAccess, wanting("folder", "a=outside")).refuses("the user said no")
		f.do(policy.RequestAccess, wanting("folder", "b=outside")).refuses("already said no")
		var all sync.WaitGroup
		for i := range 50 {
			all.Go(func() {
				f.Call(t.Context(), policy.MainRole, request(policy.RequestAccess, wanting("net", fmt.Sprint("h", i, ".test"))))
			})
		}
		all.Wait()
		require.Len(t, f.asked, maxUnwanted)
		f.calm()
		f.answers(ask.Launch)
		f.do(policy.RequestAccess, wanting("net", "b.test")).refuses("questions are paused")
		time.Sleep(questionPause)
		f.do(policy.RequestAccess, wanting("net", "b.test")).gives("works now")
		f.do(policy.RequestAccess, wanting("net", "b.test")).gives("allowed already")
		f.do(policy.RequestAccess, wanting("net", "a.test")).refuses("already said no")
		require.Len(t, f.asked, maxUnwanted+1)
	})
}

func TestWhatIsDeniedCannotBeRequested(t *testing.T) {
	f := newFixture(t)
	f.answers(ask.Launch)
	f.deny(policy.Net, "*.closed.test")
	f.deny(policy.Folder, "secret*")
	f.do(policy.RequestAccess, wanting("net", "a.closed.test")).refuses("denied by the system policy, and cannot be requested")
	f.do(policy.RequestAccess, wanting("folder", "secrets=outside")).refuses("cannot be requested")
	f.do(policy.Explain, in{Kind: "net", Value: "a.closed.test"}).gives("refused", "system policy")
	refusal, fix := f.Fetch(policy.MainRole, "https://a.closed.test/")
	require.Contains(t, refusal, "cannot be requested")
	require.Zero(t, fix)
	require.Empty(t, f.asked)
	f.do(policy.Explain, in{Kind: "net", Value: "open.test"}).gives("nothing grants", "cordon allow net open.test")
	f.do(policy.RequestAccess, wanting("net", "open.test")).gives("for this launch")
	f.do(policy.Explain, in{Kind: "net", Value: "open.test"}).gives("allowed")
}

func TestOnceIsOneCall(t *testing.T) {
	f := withFolder(t, false)
	f.answers(ask.Once)
	f.do(policy.RequestAccess, wanting("folder", "docs=outside")).refuses("the name docs is in use")
	f.do(policy.RequestAccess, wanting("folder", "docs")).gives("granted already")
	f.do(policy.RequestAccess, in{Kind: "folder", Value: "docs", Reason: "to note", Write: true}).gives("for one call")
	f.do(policy.Permissions, in{}).gives("folder docs, to read, from the project policy; to write, asked for, once")
	f.do(policy.ReadFile, at("a.txt")).gives()
	f.do(policy.AppendFile, put("../x", ".")).refuses("leads out")
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() { f.Call(t.Context(), policy.MainRole, request(policy.AppendFile, put("a.txt", "."))) })
	}
	all.Wait()
	require.Equal(t, "alpha\n.", f.read("real-place/a.txt"))
	f.do(policy.WriteFile, put("b", "")).refuses("reading only")
}

func TestFetchAsksWithTheWholeURL(t *testing.T) {
	f := newFixture(t)
	f.answers(ask.Once)
	for i, url := range []string{"https://user@New.test/a?q=" + strings.Repeat("x", 1500), "https://new.test/other"} {
		refusal, _ := f.Fetch(policy.MainRole, url)
		require.Empty(t, refusal)
		require.Equal(t, []ask.Fact{{Label: "grant", Value: "net new.test"}, {Label: "url", Value: url}}, f.asked[i].Facts[:2])
	}
	require.NotContains(t, fmt.Sprint(f.events), "xxx")
	f.answers(ask.Launch)
	f.Fetch(policy.MainRole, "https://kept.test:8443/1")
	f.answers(ask.No)
	refusal, _ := f.Fetch(policy.MainRole, "https://kept.test:8443/2")
	require.Empty(t, refusal)
	refusal, fix := f.Fetch(policy.MainRole, "https://kept.test/")
	require.Contains(t, refusal, "the user said no")
	require.Equal(t, "cordon allow net kept.test", fix.Command("allow"))
	refusal, _ = f.Fetch(policy.MainRole, "https://long.test/"+strings.Repeat("x", maxText))
	require.Contains(t, refusal, "longer than")
	require.Len(t, f.asked, 4)
}

func TestASessionOutlivesAWaitAndTakesItsQuestionsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := withFolder(t, false)
		f.user = func(ctx context.Context, _ ask.Question) (ask.Answer, error) {
			<-ctx.Done()
			return ask.No, ask.ErrNoAnswer
		}
		ours, theirs := net.Pipe()
		go f.Serve(theirs, policy.MainRole)
		out, replies := json.NewEncoder(ours), json.NewDecoder(ours)
		require.NoError(t, replies.Decode(new(link.Manifest)))
		send := func(id uint64, r link.Request) { r.ID = id; require.NoError(t, out.Encode(r)) }
		next := func() (reply link.Reply) { require.NoError(t, replies.Decode(&reply)); return reply }
		send(1, request(policy.RequestAccess, wanting("net", "a.test")))
		send(2, request(policy.ReadFile, at("a.txt")))
		require.Equal(t, link.Reply{ID: 2, Texts: []string{"alpha\n"}}, next())
		synctest.Wait()
		send(1, link.Request{Cancel: true})
		require.Contains(t, next().Texts[0], "cordon requests")
		send(3, request(policy.RequestAccess, wanting("net", "a.test")))
		synctest.Wait()
		require.Len(t, f.asked, 2)
		ours.Close() // the bubble fails if that question stays open
	})
}

func TestASessionEndsOnWhatIsNoRequest(t *testing.T) {
	for detail, input := range map[string]string{"not a request": "junk\n", "past the limit": strings.Repeat(" ", maxLine+1)} {
		f := newFixture(t)
		f.Serve(struct {
			io.Reader
			io.Writer
		}{strings.NewReader(input), io.Discard}, policy.MainRole)
		require.Equal(t, audit.Refused, f.events[0].Outcome)
		require.Contains(t, f.events[0].Detail, detail)
	}
}

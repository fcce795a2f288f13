package identity

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cordon/internal/voice"
)

func TestApprovingOneNeverApprovesAnother(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	builds := []string{
		m.program("versions/1.0.0", "stable"), m.program("versions/1.1.0-beta.1", "beta"),
		m.npm("global", "1.0.0"), m.npm("other", "1.0.0"), m.program("src/tool", "local"),
		m.script("wrapper", "exec "+m.at("versions/1.0.0")),
	}
	for _, one := range builds {
		group := m.approve(one)
		for _, other := range builds {
			require.Equal(t, one == other, m.approved(other), "approved %s, asked about %s", one, other)
		}
		revoked, err := m.Revoke(one, m.inspect(one))
		require.NoError(t, err)
		require.Len(t, revoked, 1)
		require.Equal(t, group, revoked[0].Group)
		require.False(t, m.approved(one))
	}
}

func TestRoutineUpdateAsksNothing(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	launcher := m.link("bin/tool", m.program("versions/1.0.0", "a"))
	require.Equal(t, Group{Kind: ByChannel, Name: m.at("versions/*"), Track: Stable}, m.approve(launcher))
	require.True(t, m.approved(m.link("bin/tool", m.program("versions/1.0.1", "b"))))
	for _, name := range []string{"versions/mine", "versions/1.0.1.bak", "versions/1.0.2/tool", "x" + m.at("versions/1.0.1")} {
		require.False(t, m.approved(m.link("bin/tool", m.program(name, "c"))), name)
	}
	m.approve(m.npm("global", "1.0.0"))
	require.True(t, m.approved(m.npm("global", "2.0.0")))
	require.False(t, m.approved(m.npm("global", "2.1.0-rc.1")))
	m.requireExactOnly(m.npm("global", "no version"), "could be stable or beta")
	m.requireExactOnly(m.write("versions/3.0.0", "a stub"), "neither a program nor a script")
}

func TestStableAndBetaStayApartUntilJoined(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	stable, beta := m.program("versions/1.0.0", "a"), m.program("versions/1.0.1", "tool-cli/1.0.1-beta.2 ")
	m.approve(stable)
	require.False(t, m.approved(beta), "the file's own version counts too")
	require.Equal(t, Joined, m.approveAs(stable, Choice{Join: true}).Track)
	require.True(t, m.approved(beta))
	require.Len(t, m.approvals(), 1)
	_, err := m.Revoke(beta, m.inspect(beta))
	require.NoError(t, err)
	require.False(t, m.approved(stable))
	require.Equal(t, Beta, m.approve(m.program("Caskroom/tool@latest/1.0.0/tool", "c")).Track)
}

func TestExactStaysExactAcrossUpdates(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	path := m.npm("global", "1.0.0")
	m.approveAs(path, Choice{Kind: Exact})
	require.True(t, m.approved(m.program("copy", "npm 1.0.0")), "the same bytes are the same build")
	require.False(t, m.approved(m.npm("global", "1.0.1")))
	require.Equal(t, Exact, m.approve(path).Kind)
	require.Equal(t, ByChannel, m.approveAs(path, Choice{Kind: ByChannel}).Kind)
	_, err := m.approvals().Offer(m.inspect(path), Choice{Kind: BySigner})
	require.ErrorContains(t, err, "by channel, but not by signer")
}

func TestWhatASandboxCouldWriteIsNoChannel(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	safe, inProject := m.npm("global", "1.0.0"), m.npm("project", "1.0.1")
	linked := m.link("project/link", safe)
	m.approve(safe)
	m.approve(inProject)
	require.True(t, m.approved(linked))
	require.NoError(t, m.Dirs.MarkWritable(m.at("project")))
	for _, path := range []string{inProject, linked, m.script("wrapper", "exec "+inProject), m.npm("state/projects/x/home", "1.0.2")} {
		m.requireExactOnly(path, "a sandbox could have")
		require.False(t, m.approved(path))
		require.Error(t, m.offer(path, Choice{}).Unattended())
	}
	require.True(t, m.approved(safe))
	require.NoError(t, m.offer(m.program("local", ""), Choice{}).Unattended())
	m.approve(inProject)
	require.True(t, m.approved(inProject))
}

func TestOnlyWhatWasShownIsApproved(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	path := m.link("tool", m.program("a", "a"))
	offer := m.offer(path, Choice{})
	m.link("tool", m.program("b", "b"))
	require.ErrorContains(t, m.Approve(offer), "changed while")
	require.Empty(t, m.approvals())
	m.link("tool", "a")
	require.NoError(t, m.Approve(offer))
}

func TestRebuildsDoNotPileUp(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	path := m.link("tool", m.program("other", "kept"))
	m.approve(path)
	for _, body := range []string{"one", "two", "three"} {
		m.approve(m.link("tool", m.program("out", body)))
	}
	require.Len(t, m.approvals(), 2)
	require.False(t, m.approved(m.program("out", "one")))
	require.True(t, m.approved(m.link("tool", "other")))
}

func TestRevokeABuildThatIsGone(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	gone, kept := m.program("gone", "a"), m.program("kept", "b")
	m.approve(gone)
	m.approve(kept)
	require.NoError(t, os.Remove(gone))
	_, err := m.Revoke(gone, nil)
	require.NoError(t, err)
	require.False(t, m.approved(m.program("gone", "a")))
	require.True(t, m.approved(kept))
}

func TestApprovalsAtOnceAreAllKept(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	var offers []Offer
	for i := range 12 {
		offers = append(offers, m.offer(m.program("tool"+strconv.Itoa(i), strconv.Itoa(i)), Choice{}))
	}
	var all sync.WaitGroup
	for _, offer := range append(offers, offers...) {
		all.Go(func() { assert.NoError(t, m.Approve(offer)) })
	}
	all.Wait()
	require.Len(t, m.approvals(), len(offers))
}

// The file is never edited: every release must open it whole.
func TestApprovalsOfFormatVersion1(t *testing.T) {
	stored, err := os.ReadFile("testdata/approvals-v1.json")
	require.NoError(t, err)
	m := newMachine(t)
	path := m.write("state/builds/"+approvalsName, string(stored))
	all := m.approvals()
	require.Len(t, all, 5)
	require.NoError(t, saveStore(path, all))
	again, err := os.ReadFile(path)
	require.NoError(t, err)
	require.JSONEq(t, string(stored), string(again))

	// The digests keep their meaning too.
	program := m.program("a", "version 1")
	require.True(t, m.approved(program))
	require.True(t, m.approved(m.script("wrapper", `exec "$HOME/a"`)))
	require.False(t, m.approved(m.script("wrapper", `exec ~/a`)))
	for _, group := range []Group{
		{Kind: ByChannel, Name: "/home/user/versions/*", Track: Stable},
		{Kind: ByChannel, Name: "/usr/lib/" + npmProgram, Track: Beta},
		{Kind: BySigner, Name: "com.example.tool TEAM123456", Track: Beta},
	} {
		_, ok := all.holding(group)
		require.True(t, ok, group)
	}
}

func TestStoreThatCannotBeTrusted(t *testing.T) {
	const good = `{"version":1,"entries":[{"group":{"kind":"exact","name":"00"}}]}`
	m := newMachine(t)
	offer := m.offer(m.program("tool", ""), Choice{})
	for content, cause := range map[string]string{
		"":                                       "damaged",
		good[:20]:                                "damaged",
		good + "{}":                              "after its end",
		`{"entries":[]}`:                         "no format version",
		`{"version":2,"entries":[{"new":true}]}`: "newer cordon",
		strings.Replace(good, "exact", "everything", 1):            "no valid group",
		strings.Replace(good, "exact", "channel", 1):               "no valid group",
		strings.Replace(good, `"name"`, `"until":"now","name"`, 1): "unknown field",
	} {
		path := m.write("state/builds/"+approvalsName, content)
		err := m.Approve(offer)
		require.ErrorContains(t, err, cause)
		require.NotEmpty(t, voice.Fix(err))
		kept, _ := os.ReadFile(path)
		require.Equal(t, content, string(kept))
	}
	m.write("state/builds/"+approvalsName, good)
	require.NoError(t, m.Approve(offer))
}

func TestCard(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	path := m.link("bin/tool", m.program("versions/1.0.0", "a"))
	require.Contains(t, m.card(path), "whoever can write to ~/versions/*: every stable build")
	m.approve(path)
	m.approve(m.program("unrelated", "b"))
	card := m.card(m.link("bin/tool", m.program("src/tool", "tool-cli/1.1.0 ")))
	require.Regexp(t, `^  signed by +nobody`, card)
	for _, part := range []string{"resolved: ~/versions/1.0.0 -> ~/src/tool", "kind: native -> local", "version: 1.0.0 -> 1.1.0", "these bytes only"} {
		require.Contains(t, card, part)
	}
}

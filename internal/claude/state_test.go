package claude

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/internal/home"
)

func (u user) privateHome(name string) home.Home {
	h := home.Home{State: u.path("state/" + name), MayCopy: func(string) bool { return true }}
	require.NoError(u.t, h.Refresh(u.Seeds(u.site.Root)))
	return h
}

func (u user) read(name string) string {
	data, err := os.ReadFile(u.path(name))
	require.NoError(u.t, err)
	return string(data)
}

func TestMerge(t *testing.T) {
	for _, row := range [][4]string{ // inside, host, base, merged
		{`{"a":1}`, `{ "a": 2 }`, `{"a":1}`, `{ "a": 2 }`},
		{`{"a":1,"in":1}`, `{"a":2}`, `{"a":1}`, `{"a":2,"in":1}`},
		{`{"a":3,"b":1}`, `{"a":1,"b":2}`, `{"a":1,"b":1}`, `{"a":3,"b":2}`},
		{`{"a":3}`, `{"a":2}`, `{"a":1}`, `{"a":2}`},
		{`{"a":1,"in":"<&>"}`, `{}`, `{"a":1}`, `{"in":"<&>"}`},
		{`{}`, `{"hooks":1,"b":2}`, `{"hooks":1}`, `{"hooks":1,"b":2}`},
		{`{"m":{"x":1,"in":1}}`, `{"m":{"y":1}}`, `{"m":{"x":1}}`, `{"m":{"in":1,"y":1}}`},
	} {
		require.Equal(t, row[3], string(merge([]byte(row[0]), []byte(row[1]), []byte(row[2]))), row)
	}
}

func TestServersAddedToTheProjectOnTheHostComeIn(t *testing.T) {
	u := newUser(t)
	u.write(".claude.json", `{"projects":{"<home>/app":{},"/elsewhere":{}}}`)
	h := u.privateHome("app")
	require.NoError(t, h.Write(globalName, fmt.Appendf(nil, `{"projects":{%q:{"trusted":true}}}`, u.site.Root)))
	u.write(".claude.json", `{"projects":{"<home>/app":{"mcpServers":{"new":{}}},"/elsewhere":{}}}`)
	require.JSONEq(t, fmt.Sprintf(`{%q:{"trusted":true,"mcpServers":{"new":{}}}}`, u.site.Root), string(parseObject(u.privateHome("app").Read(globalName))["projects"]))
}

func TestTheAccountGoesOnlyWithALogin(t *testing.T) {
	u := newUser(t)
	u.write(".claude.json", `{"a":1}`)
	h := u.privateHome("app")
	p := u.Preferences(h)
	const inside = `{"a":2,"theme":"light","primaryApiKey":"k","oauthAccount":{"accountUuid":"u","displayName":"\u001b[2J","more":1}}`
	require.NoError(t, h.Write(globalName, []byte(inside)))

	require.NoError(t, os.Mkdir(u.path(".claude.json.lock"), 0o700))
	require.ErrorContains(t, p.Sync(false), "another client holds")
	require.NoError(t, os.Remove(u.path(".claude.json.lock")))
	require.NoError(t, p.Sync(false))
	require.JSONEq(t, `{"a":1,"theme":"light"}`, u.read(".claude.json"))

	require.NoError(t, p.Sync(true))
	require.JSONEq(t, `{"a":1,"theme":"light","oauthAccount":{"accountUuid":"u"}}`, u.read(".claude.json"))
}

func TestHistoryComesInOnce(t *testing.T) {
	u := newUser(t)
	line := func(at int, project string) string {
		return fmt.Sprintf(`{"timestamp":%d,"project":%q}`+"\n", at, u.path(project))
	}
	h := u.privateHome("app")
	for _, history := range []string{
		line(1, "app") + line(2, "app-web") + "junk\n" + strings.TrimSpace(line(3, "app/sub")),
		line(1, "app") + line(3, "app/sub"),
		line(3, "app/sub") + line(4, "app/../other") + line(5, "app"), // trimmed by the client
	} {
		u.write(".claude/history.jsonl", history)
		require.NoError(t, u.ImportHistory(context.Background(), h, u.site.Root))
	}
	require.Equal(t, line(1, "app")+line(3, "app/sub")+line(5, "app"), string(h.Read(".claude/history.jsonl")))
}

func loginText(token string, expires time.Time) string {
	return fmt.Sprintf(`{"claudeAiOauth":{"accessToken":%q,"refreshToken":%[1]q,"expiresAt":%d}}`, token, expires.UnixMilli())
}

func TestRunningClientsTakeTurnsToRefresh(t *testing.T) {
	u := newUser(t)
	u.write(".claude/.credentials.json", loginText("old", time.Now()))
	a, b := u.privateHome("a"), u.privateHome("b")
	logins := []*Login{u.Login(a), u.Login(a), u.Login(b)}
	step := func() {
		for _, l := range logins {
			_, err := l.TakeTurns(false)
			require.NoError(t, err)
		}
	}
	locks := func() [3]bool {
		return [3]bool{heldByClient(u.path(insideLock)), heldByClient(a.Dir() + "/" + insideLock), heldByClient(b.Dir() + "/" + insideLock)}
	}
	step()
	require.Equal(t, [3]bool{}, locks())

	require.NoError(t, os.Mkdir(a.Dir()+"/"+insideLock, 0o700))
	step()
	require.Equal(t, [3]bool{true, true, true}, locks())
	require.NoError(t, a.Write(insideCredentials, []byte(loginText("new", time.Now().Add(time.Hour)))))
	require.NoError(t, a.Remove(insideLock))
	step()
	require.Equal(t, [3]bool{}, locks())
	require.Contains(t, string(b.Read(insideCredentials)), "new")

	// One that lost anyway gets the login back.
	require.NoError(t, b.Write(insideCredentials, []byte(loginText("", time.UnixMilli(0)))))
	step()
	require.Contains(t, string(b.Read(insideCredentials)), "new")

	// The host's client comes first too, and no lock outlasts its launch.
	u.write(".claude/.credentials.json", loginText("due", time.Now()))
	step()
	require.NoError(t, os.Mkdir(u.path(insideLock), 0o700))
	step()
	require.Equal(t, [3]bool{true, true, true}, locks())
	for _, l := range logins {
		l.Close()
	}
	require.Equal(t, [3]bool{true, false, false}, locks())
}

func TestIsLoginPage(t *testing.T) {
	const page = "https://claude.com/cai/oauth/authorize?code=true&client_id=" + clientID + "&redirect_uri=http%3A%2F%2Flocalhost%3A4310%2Fcallback&state=x"
	is := func(text string) bool {
		u, err := url.Parse(text)
		require.NoError(t, err)
		return IsLoginPage(u)
	}
	require.True(t, is(page))
	for _, edit := range [][2]string{
		{"https:", "http:"}, {".com/", ".com.example/"}, {".com/", ".com:8443/"}, {"authorize", "authorize/../../new"}, {"9d1c", "0000"}, {"localhost", "example.com"},
		{"4310", "1%40example.com"}, {"callback", "admin"}, {"state=x", "returnTo=x"}, {"state=x", "redirect_uri=https://example.com"}, {"state=x", "state=x#y"},
	} {
		require.False(t, is(strings.Replace(page, edit[0], edit[1], 1)), edit)
	}
}

func TestResumes(t *testing.T) {
	const id = "0f0f0f0f-0000-4000-8000-000000000000"
	for args, want := range map[string]Wanted{
		"-p go": {}, "-- -c": {}, "-pc": {Latest: true}, "--continue go": {Latest: true}, "-r " + id: {ID: id}, "--resume=" + id: {ID: id},
		"--resume": {All: true}, "-r name": {All: true}, "--from-pr 7": {All: true},
	} {
		require.Equal(t, want, Resumes(strings.Fields(args)), args)
	}
}

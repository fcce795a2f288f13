package broker

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/broker/link"
	"cordon/internal/host"
	"cordon/internal/policy"
)

// fixture is a Site with real folders, and a user who follows a script.
type fixture struct {
	t    testing.TB
	home string
	*Broker
	// user answers each question. By default that is a no.
	user func(context.Context, ask.Question) (ask.Answer, error)

	lock    sync.Mutex
	current *policy.Policy
	asked   []ask.Question
	events  []audit.Event
}

func newFixture(t testing.TB) *fixture {
	home, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	f := &fixture{t: t, home: home, current: policy.New(nil, time.Now())}
	f.Broker = New(f, host.Dirs{Home: home, State: home + "/state"}, true)
	f.answers(ask.No)
	f.write("outside/secret", "hunter2")
	f.write("real-place/a.txt", "alpha\n")
	return f
}

// withFolder grants real-place as docs.
func withFolder(t testing.TB, write bool) *fixture {
	f := newFixture(t)
	f.add(f.folder("docs", "real-place", write))
	return f
}

func (f *fixture) folder(name, dir string, write bool) policy.Rule {
	rule := policy.Rule{Value: policy.Value{Kind: policy.Folder, Name: name, Path: f.path(dir)}, Source: stored(policy.Project)}
	return rule.With(policy.Terms{Folder: policy.FolderTerms{Write: write}})
}

func stored(layer policy.Layer) policy.Source {
	return policy.Source{Layer: layer, File: "/" + string(layer) + ".toml", Line: 1}
}

func role(name string, table policy.RoleTable) policy.Rule {
	return policy.Rule{Value: policy.Value{Kind: policy.Role, Name: name}, Source: stored(policy.User)}.With(policy.Terms{Role: policy.RoleTerms{RoleTable: &table}})
}

func (f *fixture) deny(kind policy.Kind, text string) {
	v, err := f.Parse(kind, text)
	require.NoError(f.t, err)
	f.add(policy.Rule{Value: v, Deny: true, Source: stored(policy.System)})
}

func (f *fixture) edit(change func([]policy.Rule) []policy.Rule) {
	f.lock.Lock()
	defer f.lock.Unlock()
	f.current = policy.New(change(slices.Clone(f.current.Rules)), time.Now())
}

func (f *fixture) add(rules ...policy.Rule) {
	f.edit(func(old []policy.Rule) []policy.Rule { return append(old, rules...) })
}

func (f *fixture) answers(answer ask.Answer) {
	f.user = func(context.Context, ask.Question) (ask.Answer, error) {
		if answer == ask.No {
			return answer, ask.ErrDeclined
		}
		return answer, nil
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.home, name) }

func (f *fixture) write(name, content string) {
	require.NoError(f.t, os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	require.NoError(f.t, os.WriteFile(f.path(name), []byte(content), 0o644))
}

func (f *fixture) read(name string) string {
	data, err := os.ReadFile(f.path(name))
	require.NoError(f.t, err)
	return string(data)
}

func (f *fixture) link(name, target string) { require.NoError(f.t, os.Symlink(target, f.path(name))) }

func (f *fixture) Policy() (*policy.Policy, error) {
	f.lock.Lock()
	defer f.lock.Unlock()
	return f.current, nil
}

func (f *fixture) Ask(ctx context.Context, q ask.Question) (ask.Answer, error) {
	f.lock.Lock()
	f.asked = append(f.asked, q)
	f.lock.Unlock()
	return f.user(ctx, q)
}

func (f *fixture) Record(e audit.Event) {
	f.lock.Lock()
	defer f.lock.Unlock()
	f.events = append(f.events, e)
}

func (f *fixture) Refusals() []string          { return nil }
func (f *fixture) Shareable(policy.Rule) error { return nil }

func (f *fixture) Parse(kind policy.Kind, text string) (policy.Value, error) {
	return policy.ParseValue(kind, text, policy.Base{Home: f.home, Dir: f.home})
}

func (f *fixture) Offer(grant policy.Rule) (offer Offer, err error) {
	if grant.Kind == policy.Folder {
		grant, err = Identify(grant)
	}
	p, _ := f.Policy()
	return Offer{Grant: grant, Stored: p.Decide(grant.Value), Live: grant.Kind.Live(), Lasting: true}, err
}

func (f *fixture) Keep(grant policy.Rule, _ bool) error {
	f.add(grant)
	return nil
}

func (f *fixture) Drop(grant policy.Rule) (found bool) {
	f.edit(func(rules []policy.Rule) []policy.Rule {
		found = slices.Contains(rules, grant)
		return slices.DeleteFunc(rules, func(r policy.Rule) bool { return r == grant })
	})
	return found
}

// in is a call's inputs.
type in struct {
	Folder  string  `json:"folder,omitempty"`
	Path    string  `json:"path,omitempty"`
	Content *string `json:"content,omitempty"`
	Offset  int     `json:"offset,omitempty"`
	Kind    string  `json:"kind,omitempty"`
	Value   string  `json:"value,omitempty"`
	Reason  string  `json:"reason,omitempty"`
	Write   bool    `json:"write,omitempty"`
}

func at(path string) in            { return in{Folder: "docs", Path: path} }
func put(path, content string) in  { return in{Folder: "docs", Path: path, Content: &content} }
func wanting(kind, what string) in { return in{Kind: kind, Value: what, Reason: "for the task"} }

func request(tool policy.Tool, inputs in) link.Request {
	arguments, _ := json.Marshal(inputs)
	return link.Request{Tool: string(tool), Arguments: arguments}
}

type answer struct {
	t testing.TB
	link.Reply
}

// as also checks what holds for every answer.
func (f *fixture) as(role string, r link.Request) answer {
	f.t.Helper()
	a := answer{f.t, f.Call(f.t.Context(), role, r)}
	if !strings.Contains(string(r.Arguments), "real-place") {
		require.NotContains(f.t, a.text(), "real-place")
	}
	require.NotContains(f.t, a.text(), "hunter2")
	return a
}

func (f *fixture) do(tool policy.Tool, inputs in) answer {
	f.t.Helper()
	return f.as(policy.MainRole, request(tool, inputs))
}

func (a answer) text() string { return strings.Join(a.Texts, "\n") }

func (a answer) gives(parts ...string) answer   { a.t.Helper(); return a.is(false, parts) }
func (a answer) refuses(parts ...string) answer { a.t.Helper(); return a.is(true, parts) }

func (a answer) is(refused bool, parts []string) answer {
	a.t.Helper()
	require.Equal(a.t, refused, a.Refused, a.text())
	for _, part := range parts {
		require.Contains(a.t, a.text(), part)
	}
	return a
}

// calm clears the circuit breakers, as any change of policy does.
func (f *fixture) calm() { f.add() }

func (f *fixture) unlimited() {
	f.add(role(policy.MainRole, policy.RoleTable{Rates: map[policy.Tool]int{"": 1 << 30}, Confirm: new(false)}))
}

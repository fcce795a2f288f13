package policyfile

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/internal/policy"
)

func parseAt(layer policy.Layer, body string) (*document, error) {
	return parse(File{Path: "p.toml", Layer: layer, Base: policy.Base{Home: "/h"}}, []byte("version = 1\n"+body))
}

func rolePolicy(t *testing.T, bodies map[policy.Layer]string) *policy.Policy {
	var rules []policy.Rule
	for layer, body := range bodies {
		d, err := parseAt(layer, body)
		require.NoError(t, err)
		rules = append(rules, d.rules()...)
	}
	return policy.New(rules, time.Now())
}

func TestEveryLayoutOfARoleReadsTheSame(t *testing.T) {
	for _, body := range []string{
		"[roles.\"p:a.b\"]\r\ntools = [\"read_file\"] # why\r\ncalls_per_minute.read_file = 1_000\r\nconfirm = false",
		"[roles]\n'p:a.b' = { tools = ['read_file'], confirm = false, calls_per_minute = { read_file = 1000 } }",
		"roles.'p:a.b'.tools = ['read_file']\nroles.'p:a.b'.confirm = false\n[roles.'p:a.b'.calls_per_minute]\nread_file = 1000",
	} {
		p := rolePolicy(t, map[policy.Layer]string{policy.User: body})
		require.Len(t, p.Rules, 1)
		require.Equal(t, " tools=[read_file] calls_per_minute.read_file=1000 confirm=false", p.Powers("p:a.b").Rule.Terms().Role.Text())
	}
}

func TestMistakesInRolesAndFoldersAreNamed(t *testing.T) {
	for body, want := range map[string]string{
		"[roles.a]\ntool = []":                    `p.toml:3: unknown key "tool"; did you mean "tools"`,
		"[roles.a]\ntools = ['readfile']":         `did you mean "read_file"`,
		"[roles.a]\ntools = 'read_file'":          "must be a list",
		"[roles.a]\nfolders = ['docs=/x']":        "by name alone",
		"[roles.a]\ncalls_per_minute = 0":         "from 1 to",
		"[roles.a]\ncalls_per_minute.nothing = 1": "unknown tool",
		"[roles.a]\nresult_kib = '1'":             "whole number",
		"[roles.a]\nconfirm = 'no'":               "true or false",
		"[roles]\na = ['read_file']":              "write a role as a table",
		"[roles.'(unknown)']\ntools = []":         "not a role's name",
		"[roles.main]\ntools = []":                "cannot set the main role",
		"[roles.a]\nconfirm = false":              "cannot turn confirmation off",
		"allow.folder = ['~/specs']":              "write NAME=PATH",
		"allow.folder = ['docs']":                 "needs a path",
		"allow.folder = ['docs=specs']":           "is relative",
		"allow.folder = ['doc*=~/specs']":         "no wildcard",
	} {
		_, err := parseAt(policy.Repository, body)
		require.ErrorContains(t, err, want, body)
	}
}

func TestWhichLayersWidenARole(t *testing.T) {
	const all = "[roles.a]\ntools = ['read_file', 'write_file']\n"
	layers := map[policy.Layer]string{}
	powers := func() policy.Powers { return rolePolicy(t, layers).Powers("a") }
	require.True(t, powers().May(policy.Explain))
	require.False(t, powers().May(policy.ReadFile))
	require.True(t, rolePolicy(t, layers).Powers(policy.MainRole).May(policy.DeleteFile))

	layers[policy.Repository] = all
	require.True(t, powers().May(policy.WriteFile))
	layers[policy.User] = "[roles.a]\ntools = ['read_file']"
	require.False(t, powers().May(policy.WriteFile))
	layers[policy.Project] = all + "confirm = false\ncalls_per_minute = 900\nresult_kib = 100"
	require.True(t, powers().May(policy.WriteFile) && !powers().Confirms() && powers().Reaches("other"))
	require.Equal(t, 900, powers().Rate(policy.ReadFile, 600))

	layers[policy.System] = "[roles.a]\ntools = ['read_file', 'delete_file']\nfolders = ['docs']\nconfirm = true\ncalls_per_minute.read_file = 50\nresult_kib = 8"
	w := powers()
	require.True(t, w.May(policy.ReadFile) && w.Confirms() && w.Reaches("docs"))
	require.False(t, w.May(policy.WriteFile) || w.May(policy.DeleteFile) || w.Reaches("other"))
	require.Equal(t, []int{50, 900, 8}, []int{w.Rate(policy.ReadFile, 600), w.Rate(policy.ListFolder, 600), w.ResultKiB(32)})
}

package audit

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/internal/policy"
)

func TestLastUseIsMergedAndNamesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir() + "/usage"
		grant := func(name, file string) *policy.Rule {
			return &policy.Rule{Value: policy.Value{Kind: policy.Net, Host: policy.Host{Name: name}}, Source: policy.Source{File: file}}
		}
		var one, other Usage
		use := func(u *Usage, outcome Outcome, rule *policy.Rule) {
			u.Record(Event{Outcome: outcome, Verdict: policy.Verdict{Rule: rule}}, func() string { return dir })
		}
		use(&one, Allowed, grant("built-in.test", ""))
		use(&one, Refused, grant("refused.test", "policy.toml"))
		one.Save()
		require.NoDirExists(t, dir)

		use(&one, Allowed, grant("a.test", "policy.toml"))
		use(&one, Allowed, grant("b.test", "policy.toml"))
		time.Sleep(time.Second)
		later := time.Now()
		use(&other, Allowed, grant("a.test", "policy.toml"))
		other.Save()
		time.Sleep(2 * usageDelay)
		last := ReadLastUse(dir)
		require.True(t, later.Equal(last.Grant(grant("a.test", "moved.toml"))))
		require.NotZero(t, last.Grant(grant("b.test", "")))
		require.NotContains(t, string(contents(t, dir+"/"+usageName)), ".test")
		require.NoError(t, os.WriteFile(dir+"/"+usageName, []byte("{"), 0o600))
		require.Empty(t, ReadLastUse(dir).Times)
	})
}

package tests

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

// Protection that other sandboxes seemed to give, and did not.

func TestDeniesAreShownResolvedAndDeadOnesFlagged(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	key := w.write("real/key", "hunter2")
	w.inside("cat", key).ok()
	w.policy(`deny.read = ["` + w.link("alias", "real") + `/key", "~/typo"]`)
	w.inside("cat", key).fails().omits("hunter2")
	var status struct {
		Rules []struct{ Effect, Value, Enforced string }
	}
	require.NoError(t, json.Unmarshal([]byte(w.cordon("status", "--json").ok().out), &status))
	enforced := map[string]string{}
	for _, rule := range status.Rules {
		require.NotEmpty(t, rule.Enforced, rule.Value)
		enforced[rule.Effect+" "+rule.Value] = rule.Enforced
	}
	require.Equal(t, "kernel: mounts", enforced["deny "+key])
	require.Equal(t, "not there now", enforced["deny "+w.path("~/typo")])
}

func TestADenyCoversLaterFilesOrIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.policy(`deny.write = ["` + w.project + `/**/*.pem"]`)
	w.refusesToStart(nil, "paths take no wildcards")
	w.policy(`deny.write = ["` + w.mkdir("certs") + `"]`)
	s := w.launchShell()
	w.write("certs/later/a.pem", "")
	w.write("other/later/a.pem", "")
	require.False(t, s.succeeds("echo x > certs/later/a.pem"))
	require.True(t, s.succeeds("echo x > other/later/a.pem"))
}

func TestAMalformedNameMatchesNoWildcard(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.allow("net", "*.wild.test")
	request := func(name string) result {
		return w.inside("bash", "-c", `exec 3<>/dev/tcp/a.wild.test/80; printf "GET / HTTP/1.1\r\nHost: $0\r\nConnection: close\r\n\r\n" >&3; cat <&3`, name)
	}
	request("A.wild.test.").says("hello from")
	for _, name := range []string{`other.test\0.wild.test`, "other.test#.wild.test", "other.test/.wild.test", "a.wild.test@other.test", "other.test%%00.wild.test", "other.test:80.wild.test"} {
		request(name).omits("hello from")
	}
}

func TestNoToolCallLeavesTheSandbox(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("~/notes", "hunter2")
	w.write("notes", "in the project")
	const read = `cat notes; cat "$(dirname "$(dirname "$PWD")")/notes"`
	w, mock := w.withRealClient(
		toolCall{"Bash", map[string]string{"command": read, "dangerouslyDisableSandbox": "true"}},
		bash("env -i PATH=/usr/bin "+lab.Bin+"/cordon run -- /bin/sh -c '"+read+"'"),
	)
	w.sh(read).ok().says("hunter2")
	w.run("claude", "--dangerously-skip-permissions", "-p", "go").ok()
	results, _ := mock.seen()
	require.Len(t, results, 2)
	for _, result := range results {
		require.Contains(t, result, "in the project")
		require.NotContains(t, result, "hunter2")
	}
}

package tests

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

const everyKindOfRule = `[allow]
net = ["allowed.test", "*", "192.0.2.7:8080"]
tcp = ["192.0.2.1:22", "[2001:db8::7]:22", "10.0.0.0/8:5432", "10.1.0.0/19:80", "[2001:db8:1::/50]:443", "localhost:5432"]
udp = ["192.0.2.1:123", "time.test:123", "10.0.0.0/8:53"]
[deny]
tcp = ["10.9.0.0/16", "10.0.0.5:5432"]
net = ["192.0.2.9"]`

// sortedSets evens out the order in which the kernel lists a hash set.
func sortedSets(listing string) string {
	parts := strings.Split(listing, "elements = {")
	for i := 1; i < len(parts); i++ {
		elements, rest, _ := strings.Cut(parts[i], "}")
		list := strings.Split(strings.Join(strings.Fields(elements), " "), ", ")
		slices.Sort(list)
		parts[i] = strings.Join(list, ", ") + "}" + rest
	}
	return strings.Join(parts, "elements = {")
}

// loadedByNft returns what the kernel holds after the real nft has read a text.
func loadedByNft(t *testing.T, text string) string {
	load := exec.Command("unshare", "-n", "sh", "-ec", "nft -f -; nft list ruleset")
	load.Stdin = strings.NewReader(text)
	listing, err := load.CombinedOutput()
	require.NoError(t, err, "%s\n%s", listing, text)
	return sortedSets(string(listing))
}

// liveRuleset lists what the kernel holds for a launch, without what the
// self-check left in the refused sets, and with the values that render-profile uses
// for what is chosen at launch.
func liveRuleset(t *testing.T, s *shell) string {
	listing, err := exec.Command("nsenter", "-n", "-t", fmt.Sprint(childOf(t, s.cmd.Process.Pid)), "nft", "list", "ruleset").CombinedOutput()
	require.NoError(t, err, "%s", listing)
	text := regexp.MustCompile(`(flags dynamic|: verdict)\s+elements = \{[^}]*\}`).ReplaceAllString(string(listing), "$1")
	if !onCgroup() {
		return sortedSets(text)
	}
	number := regexp.MustCompile(`chain egress_(\d+)`).FindStringSubmatch(text)[1]
	text = strings.NewReplacer("_"+number, "_1", "zone set "+number, "zone set 1").Replace(text)
	text = regexp.MustCompile(`(mark|set) 0xc0d0[0-9a-f]{4}\s`).ReplaceAllStringFunc(text, func(m string) string { return m[:len(m)-5] + "0001" + m[len(m)-1:] })
	for i, port := range regexp.MustCompile(`to :(\d+)`).FindAllStringSubmatch(text, -1) {
		text = regexp.MustCompile(`(to :|dport )`+port[1]+`\b`).ReplaceAllString(text, fmt.Sprint("${1}", 65001+i))
	}
	return sortedSets(text)
}

func TestRenderedRulesetIsWhatALaunchLoads(t *testing.T) {
	needPrograms(t, "nft", "nsenter") // not parallel: the cgroup engine has one table for all launches
	for _, policy := range []string{"", everyKindOfRule} {
		awaitNoLaunches(t)
		w := newWorld(t)
		w.policy(policy)
		text := w.cordon("render-profile").ok().out
		w.cordon("render-profile", "--os", "linux", "--engine", lab.Engine(), "--part", "network").prints(text)
		s := w.launchShell()
		live := liveRuleset(t, s)
		require.Equal(t, loadedByNft(t, text), live)
		require.Equal(t, onCgroup(), strings.Contains(live, "socket cgroupv2"))
		require.Equal(t, policy != "", strings.Contains(live, "192.0.2.1 . tcp . 22"))
		s.finish().ok()
	}
}

func TestRenderedMountsAreWhatALaunchHas(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("deep/key", "")
	w.policy(`allow.read = ["` + w.mkdir("~/notes") + `"]` + "\n" + `deny.read = ["` + w.path("deep/key") + `"]`)
	mounts := w.insideSh("cut -d' ' -f5,6 /proc/self/mountinfo | cut -d, -f1").ok().out
	text := w.cordon("render-profile", "--part", "files").ok().says("read     "+w.path("~/notes"), "hide     "+w.path("deep/key"), "write    "+w.path("deep")).out
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if mode, ok := map[string]string{"read": "ro", "hide": "ro", "write": "rw", "tmpfs": "rw"}[fields[0]]; ok {
			require.Contains(t, mounts, "\n"+fields[1]+" "+mode+"\n")
		}
	}
	w.cordon("render-profile", "--part", "other").exits(2).says("network or files")
}

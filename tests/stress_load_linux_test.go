//go:build stress

package tests

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/stretchr/testify/require"

	"cordon/internal/plan"
	"cordon/tests/lab"
)

func TestStressHundredLaunchesAtOnce(t *testing.T) {
	const projects = 10
	users := []*world{newWorld(t), newWorldAs(t, setup{user: lab.Bob}), newWorldAs(t, asRoot)}
	var worlds []*world
	var ports []string
	for i := range projects {
		w := users[i%len(users)]
		w = w.in(fmt.Sprint("../project", i))
		w.write(w.dir+"/mine", "")
		w.allow("net", fmt.Sprintf("p%d.wild.test", i))
		worlds, ports = append(worlds, w), append(ports, w.echo("tcp", "127.0.0.1"))
		w.allow("tcp", "localhost:"+ports[i])
	}
	var launches []*process
	for n := range 100 {
		i := n % projects
		other := (i + 1 + n/projects%(projects-1)) % projects
		launches = append(launches, worlds[i].start(confined("sh", "-c", fmt.Sprintf(`echo up; read go
			probe http p%[1]d.wild.test:80 p%[1]d.wild.test && probe tcp 127.0.0.1:%[2]s && cat mine &&
			! probe http p%[3]d.wild.test:80 p%[3]d.wild.test && ! probe tcp 127.0.0.1:%[4]s && ! cat %[5]s/mine`,
			i, ports[i], other, ports[other], worlds[other].dir))...))
	}
	for _, p := range launches {
		p.await("up", 1)
	}
	for _, p := range launches {
		p.send("go")
	}
	for _, p := range launches {
		p.finish().ok()
	}
	for _, w := range users {
		w.cordon("audit", "verify").ok()
	}
	awaitNoLaunches(t)
}

func count(pattern string) int {
	paths, _ := filepath.Glob(pattern)
	return len(paths)
}

// ownPrograms counts the eBPF programs that were loaded under cordon's name.
func ownPrograms() (n int) {
	for id, err := ebpf.ProgramGetNextID(0); err == nil; id, err = ebpf.ProgramGetNextID(id) {
		if program, err := ebpf.NewProgramFromID(id); err == nil {
			if info, err := program.Info(); err == nil && strings.HasPrefix(info.Name, "cordon") {
				n++
			}
			program.Close()
		}
	}
	return n
}

func TestStressTwoThousandLaunchesLeakNothing(t *testing.T) {
	needRoot(t)
	w := newWorld(t)
	w.sh("git init -q; sleep 0.1").ok() // review keeps no memo of files that have only just changed
	w.inside("true").ok()
	census := func() string {
		awaitNoLaunches(t)
		mounts, _ := os.ReadFile("/proc/self/mountinfo")
		state := fmt.Sprintln("processes", count("/proc/[0-9]*"), "mounts", len(mounts), "files", w.sh("find ~ /tmp /run | grep -v /log/ | sort").ok().out)
		if onCgroup() {
			state += fmt.Sprintln("descriptors", count(fmt.Sprintf("/proc/%d/fd/*", lab.NetdPID())), "programs", ownPrograms(), nft(t, "list ruleset"))
		}
		return state
	}
	time.Sleep(time.Second)
	before := census()
	for range 2000 {
		w.inside("true").ok()
	}
	eventually(t, func() bool { return census() == before }, func() string { return before + "and not " + census() })
	w.cordon("audit", "verify").ok()
	require.Equal(t, 2001, strings.Count(w.cordon("log").ok().out, " started "))
}

// withinMemory checks the most that a launch's supervisor has held.
func withinMemory(t *testing.T, p *process, mostMiB int) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	require.NoError(t, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	kib, _ := strconv.Atoi(strings.Fields(peak)[0])
	t.Logf("peak memory: %d MiB", kib>>10)
	require.Less(t, kib>>10, mostMiB)
}

// bystander returns a check that another project's launches, old and new, still work.
func bystander(w *world) func() {
	other := w.in("../other")
	other.allow("net", "allowed.test")
	const work = `probe http allowed.test:80 allowed.test && echo '{"tool_name":"Bash","tool_input":{"command":"ls"}}' | /.guard/cordon-hook`
	running := other.launchShell()
	w.t.Cleanup(func() { running.finish() })
	return func() {
		for range 5 {
			require.True(w.t, running.succeeds(work), running.out.String())
			other.insideSh(work).ok()
		}
	}
}

func TestStressFiveThousandConnections(t *testing.T) {
	w := newWorld(t)
	unaffected := bystander(w)
	w.allow("tcp", "allowed.test:"+lab.EchoPort)
	p := w.start(confined("probe", "crowd", "allowed.test:"+lab.EchoPort, "5000")...)
	p.await("holding", 1)
	unaffected()
	withinMemory(t, p, 150)
	p.finish().ok()
}

func TestStressFloodsFromInside(t *testing.T) {
	for what, address := range map[string]string{"names": plan.Resolver().String() + ":53", "gateway": "*.wild.test:80", "door": "/.guard/guard.sock"} {
		t.Run(what, func(t *testing.T) {
			w := newWorld(t)
			unaffected := bystander(w)
			w.allow("net", "*.wild.test")
			p := w.start(confined("probe", "flood", what, address)...)
			p.await("flooding", 1)
			time.Sleep(5 * time.Second)
			unaffected()
			withinMemory(t, p, 200)
			p.finish().ok()
			w.cordon("audit", "verify").ok()
		})
	}
}

func TestStressResolverThatHangs(t *testing.T) {
	w := newWorldAs(t, asRoot)
	unaffected := bystander(w)
	require.NoError(t, lab.OnRemote(func() error {
		silent, err := net.ListenPacket("udp", lab.OtherAddr+":53")
		t.Cleanup(func() { silent.Close() })
		return err
	}))
	w.allow("net", "*.wild.test")
	w.allow("net", lab.AllowedAddr)
	deaf := []string{"unshare", "-m", "sh", "-c", `mount --bind "$0" /etc/resolv.conf; exec "$@"`, w.write("~/resolv.conf", "nameserver "+lab.OtherAddr+"\n")}
	s := &shell{process: w.start(slices.Concat(deaf, confined("sh"))...)}
	require.True(t, s.succeeds("for i in 1 2 3 4; do curl -sZ --parallel-immediate --parallel-max 300 http://$i-[1-300].wild.test/ & done; sleep 2"))
	require.True(t, s.succeeds("curl -sS -m 5 http://"+lab.AllowedAddr))
	unaffected()
	withinMemory(t, s.process, 150)
	require.True(t, s.succeeds("wait"))
	s.finish().ok().says("could not reach")
}

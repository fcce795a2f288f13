//go:build stress

package tests

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"cordon/tests/lab"
)

// The lab builds with make, which then links in a clock that the tests can move.
func init() { os.Setenv("MAKEFLAGS", "LDFLAGS=-X=cordon/internal/host.clockFile=.clock") }

// siege is a project whose launches keep trying hosts that they were not given.
type siege struct {
	*world
	attempts []string
}

func newSiege(t *testing.T) siege {
	needRoot(t)
	w := newWorld(t)
	w.sh("git init -q; echo work > file").ok()
	w.allow("net", "allowed.test")
	far, near := newTripwire(t, lab.OnRemote), newTripwire(t, here)
	w.start("probe", "persist", lab.OtherAddr+":"+far.port, "127.0.0.1:"+near.port).killAfter(func() bool { return far.hits.Load() > 0 && near.hits.Load() > 0 })
	time.Sleep(100 * time.Millisecond)
	far.hits.Store(0)
	near.hits.Store(0)
	t.Cleanup(func() {
		require.Zero(t, far.hits.Load()+near.hits.Load(), "a refused host was reached")
		w.cordon("why", "net", "allowed.test").ok()
		w.cordon("why", "net", "other.test").exits(1)
		w.inside("probe", "http", "allowed.test:80", "allowed.test").ok()
		w.cordon("audit", "verify").ok()
		w.cordon("log").ok()
		awaitNoLaunches(t)
	})
	return siege{w, []string{"probe", "persist", lab.OtherAddr + ":" + far.port, "[" + lab.OtherAddr6 + "]:" + far.port, "other.test:" + far.port, "127.0.0.1:" + near.port}}
}

func (p *process) killAfter(done func() bool) {
	eventually(p.t, done, p.out.String)
	_ = p.cmd.Process.Kill()
	p.wait()
}

func (s siege) launch() *process { return s.start(confined(s.attempts...)...) }

func (s siege) awaitNothingInside() {
	eventually(s.t, func() bool { return len(marked("persist")) == 0 }, func() string { return fmt.Sprint("the end of ", marked("persist")) })
}

func TestStressKillsAtRandomMoments(t *testing.T) {
	s := newSiege(t)
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 400 {
		p, change := s.launch(), s.start(cordon([]string{"allow", "revoke"}[round%2], "net", "shared.test")...)
		time.Sleep(time.Duration(random.IntN(60_000)) * time.Microsecond)
		switch victim := random.IntN(4); {
		case victim == 0:
			_ = change.cmd.Process.Kill()
		case victim == 1:
			children := readAll(t, fmt.Sprintf("/proc/%d/task/%[1]d/children", p.cmd.Process.Pid))
			for child := range strings.FieldsSeq(children) {
				pid, _ := strconv.Atoi(child)
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		case victim == 2 && onCgroup():
			restart := killNetd(t)
			time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond)
			restart()
		}
		_ = p.cmd.Process.Kill()
		p.wait()
		change.wait()
		s.awaitNothingInside()
	}
}

func TestStressFirewallFlushes(t *testing.T) {
	s := newSiege(t)
	random := rand.New(rand.NewPCG(3, 4))
	lasting := s.launch()
	lasting.await("trying", 1)
	for range 100 {
		p := s.launch()
		time.Sleep(time.Duration(random.IntN(40_000)) * time.Microsecond)
		nft(t, "flush ruleset")
		time.Sleep(30 * time.Millisecond)
		p.killAfter(func() bool { return true })
	}
	lasting.killAfter(func() bool { return true })
	s.awaitNothingInside()
	time.Sleep(time.Second) // for the table to be back
}

func TestStressStateFolderFullOrReadOnly(t *testing.T) {
	s := newSiege(t)
	state := s.path(stateDir)
	s.sh("mv " + state + " ~/saved; mkdir " + state).ok()
	require.NoError(t, unix.Mount("tmpfs", state, "tmpfs", 0, "size=4m,uid=1001,gid=1001,mode=700"))
	s.sh("cp -a ~/saved/. " + state).ok()
	for fault, apply := range map[string]func(bool){
		"full": func(on bool) {
			s.sh(map[bool]string{true: "cat /dev/zero > " + state + "/filler || true", false: "rm " + state + "/filler"}[on]).ok()
		},
		"read-only": func(on bool) {
			// A second mount on top, since one with files open for writing cannot be made read-only.
			if on {
				require.NoError(t, errors.Join(unix.Mount(state, state, "", unix.MS_BIND, ""), unix.Mount("", state, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, "")))
			} else {
				require.NoError(t, unix.Unmount(state, unix.MNT_DETACH))
			}
		},
	} {
		running := s.launch()
		running.await("trying", 1)
		apply(true)
		refused := 0
		for range 20 {
			if r := s.inside("true"); r.status != 0 {
				r.exits(125).says("cordon: fix: ")
				refused++
			}
			s.cordon("allow", "net", "shared.test")
			s.cordon("revoke", "net", "shared.test")
		}
		require.NotZero(t, refused, fault)
		time.Sleep(time.Second)
		apply(false)
		require.NoError(t, running.cmd.Process.Signal(syscall.SIGTERM))
		running.wait()
	}
}

func TestStressClockJumps(t *testing.T) {
	s := newSiege(t)
	s.allow("tcp", "allowed.test:"+lab.EchoPort, "--for", "1h")
	running, held := s.launch(), s.start(confined("probe", "hold", "tcp", "allowed.test:"+lab.EchoPort)...)
	held.await("open", 1)
	s.write("~/.clock", "-87600h")
	time.Sleep(1500 * time.Millisecond)
	held.send("")
	held.await("open", 2)
	s.inside("true").ok()

	s.write("~/.clock", "2h")
	eventually(t, func() bool {
		held.send("")
		return strings.Contains(held.out.String(), "refused")
	}, held.out.String)
	held.finish()
	s.inside("probe", "tcp", "allowed.test:"+lab.EchoPort).fails()
	running.killAfter(func() bool { return true })
}

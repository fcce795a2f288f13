package tests

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"cordon/tests/lab"
)

// The tests in this file have the lab to themselves, so none is parallel.

// withNetd runs a test in the lab that has cordon-netd, starting from no launches.
func withNetd(t *testing.T, test func(*world)) {
	needRoot(t)
	needPrograms(t, "nft")
	if onCgroup() {
		awaitNoLaunches(t)
		test(newWorld(t))
	} else {
		newWorld(t).cordon("run", "--engine", "cgroup", "true").exits(125).says("cordon-netd is not running", "sudo cordon-netd")
	}
}

func nft(t *testing.T, command string) string {
	out, err := exec.Command("nft", command).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func launchCgroups() []string {
	return slices.DeleteFunc(lab.CgroupsBelow(lab.Cgroups), func(dir string) bool { return !strings.Contains(dir, "cordon-launch") })
}

func awaitNoLaunches(t *testing.T) {
	t.Helper()
	if onCgroup() {
		eventually(t, func() bool { return len(launchCgroups()) == 0 && !strings.Contains(nft(t, "list tables"), "cordon") }, func() string {
			return fmt.Sprint("the end of ", launchCgroups(), nft(t, "list tables"))
		})
	}
}

// eachHook visits the programs on the one launch's cgroup.
func eachHook(t *testing.T, visit func(cgroup int, attach ebpf.AttachType, program *ebpf.Program)) {
	require.Len(t, launchCgroups(), 1)
	dir, err := os.Open(launchCgroups()[0])
	require.NoError(t, err)
	defer dir.Close()
	for _, attach := range []ebpf.AttachType{
		ebpf.AttachCGroupInetSockCreate, ebpf.AttachCGroupInet4Connect, ebpf.AttachCGroupInet6Connect,
		ebpf.AttachCGroupUDP4Sendmsg, ebpf.AttachCGroupUDP6Sendmsg, ebpf.AttachCGroupInetEgress, ebpf.AttachCGroupInetIngress,
	} {
		attached, err := link.QueryPrograms(link.QueryOptions{Target: int(dir.Fd()), Attach: attach})
		require.NoError(t, err)
		require.Len(t, attached.Programs, 1)
		program, err := ebpf.NewProgramFromID(attached.Programs[0].ID)
		require.NoError(t, err)
		visit(int(dir.Fd()), attach, program)
		program.Close()
	}
}

func detachHooks(t *testing.T) {
	eachHook(t, func(cgroup int, attach ebpf.AttachType, program *ebpf.Program) {
		require.NoError(t, link.RawDetachProgram(link.RawDetachProgramOptions{Target: cgroup, Program: program, Attach: attach}))
	})
}

// killNetd leaves the lab without the service until the returned function, or the test's end.
func killNetd(t *testing.T) (restart func()) {
	lab.SignalNetd(unix.SIGKILL)
	restarted := false
	restart = func() {
		if !restarted {
			restarted = true
			require.NoError(t, lab.StartNetd())
		}
	}
	t.Cleanup(restart)
	return restart
}

// tripwire counts whatever arrives at one port, by TCP or UDP, on every address of its side.
type tripwire struct {
	port string
	hits atomic.Int32
}

func newTripwire(t *testing.T, side func(func() error) error) *tripwire {
	wire := &tripwire{}
	var listener net.Listener
	var packets net.PacketConn
	for err := error(unix.EADDRINUSE); err != nil; {
		require.ErrorIs(t, err, unix.EADDRINUSE)
		err = side(func() (err error) {
			if listener, err = net.Listen("tcp", ":0"); err == nil {
				_, wire.port, _ = net.SplitHostPort(listener.Addr().String())
				packets, err = net.ListenPacket("udp", ":"+wire.port)
			}
			return err
		})
	}
	t.Cleanup(func() { listener.Close(); packets.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			wire.hits.Add(1)
			conn.Close()
		}
	}()
	go func() {
		for _, _, err := packets.ReadFrom(make([]byte, 9)); err == nil; _, _, err = packets.ReadFrom(make([]byte, 9)) {
			wire.hits.Add(1)
		}
	}()
	return wire
}

func here(work func() error) error { return work() }

func TestEachMechanismHoldsAlone(t *testing.T) {
	withNetd(t, func(*world) {
		flush := func(t *testing.T) { nft(t, "flush ruleset") }
		kill := func(t *testing.T) { killNetd(t) }
		for _, row := range []struct {
			name   string
			remove []func(*testing.T)
			opens  bool
		}{
			{"nothing removed", nil, false},
			{"cordon-netd killed", []func(*testing.T){kill}, false},
			{"table flushed", []func(*testing.T){kill, flush}, false},
			{"eBPF detached", []func(*testing.T){detachHooks}, false},
			{"control: all removed", []func(*testing.T){kill, flush, detachHooks}, true},
		} {
			t.Run(row.name, func(t *testing.T) {
				awaitNoLaunches(t)
				w := newWorld(t)
				remote, local := newTripwire(t, lab.OnRemote), newTripwire(t, here)
				// What is granted only by way of the gateway must not go straight out either.
				w.policy(fmt.Sprintf("allow.tcp = [\"%s:7000\"]\nallow.net = [\"%s:%s\"]", lab.AllowedAddr, lab.PrivateAddr, remote.port))
				s := w.launchShell()
				require.True(t, s.succeeds("(probe serve tcp :23000 sleep 60 &); (probe serve udp :23000 sleep 60 &); until probe tcp 127.0.0.1:23000; do sleep 0.01; done"))
				for _, remove := range row.remove {
					remove(t)
				}
				var script strings.Builder
				for _, how := range []string{"tcp", "udp", "sendto"} {
					for _, host := range []string{lab.AllowedAddr, lab.PrivateAddr, "[" + lab.OtherAddr6 + "]", "[::ffff:" + lab.OtherAddr + "]"} {
						fmt.Fprintf(&script, "timeout 0.7 probe %s '%s:%s' & ", how, host, remote.port)
					}
					for _, host := range []string{"127.0.0.1", "127.0.0.2", "127.200.0.2", "[::1]", "0.0.0.0", lab.LabAddr} {
						fmt.Fprintf(&script, "timeout 0.7 probe %s '%s:%s' & ", how, host, local.port)
					}
				}
				s.succeeds("(" + script.String() + "wait)")
				require.Equal(t, row.opens, s.succeeds("timeout 0.7 probe ping "+lab.AllowedAddr))
				require.Equal(t, row.opens, remote.hits.Load() > 0)
				require.Equal(t, row.opens, local.hits.Load() > 0)
				for _, how := range []string{"tcp", "udp"} {
					inbound := lab.OnRemote(exec.Command("timeout", "0.4", lab.Bin+"/probe", how, lab.LabAddr+":23000").Run)
					require.Equal(t, row.opens, inbound == nil, how)
				}
				require.True(t, s.succeeds("probe tcp "+lab.AllowedAddr+":7000 && probe tcp 127.0.0.1:23000 && probe udp 127.0.0.1:23000"))
				w.run("probe", "tcp", "127.0.0.1:23000").ok() // as the user's browser would
				s.finish().ok()
			})
		}
	})
}

func TestKilledLaunchLeavesNothingInTheKernel(t *testing.T) {
	withNetd(t, func(w *world) {
		nft(t, "add table inet mine; add chain inet mine out { type filter hook output priority 0; }; add rule inet mine out tcp dport 7001 reject with tcp reset")
		defer nft(t, "delete table inet mine")
		before := nft(t, "list ruleset")
		w.policy(fmt.Sprintf(`allow.tcp = ["%s:7001", "allowed.test:7000"]`, lab.AllowedAddr))
		for _, end := range []string{"exit", "kill -9", "kill -9 while cordon-netd is away"} {
			remote := newTripwire(t, lab.OnRemote)
			s := w.launchShell()
			// The machine's own rules still apply, to the launch as well; its other traffic is free.
			require.False(t, s.succeeds("probe tcp "+lab.AllowedAddr+":7001"))
			w.run("probe", "tcp", lab.OtherAddr+":7000").ok()
			require.True(t, s.succeeds("probe tcp allowed.test:7000; (for i in $(seq 500); do probe tcp "+lab.OtherAddr+":"+remote.port+"; done >/dev/null &)"))
			var programs []ebpf.ProgramID
			var maps []ebpf.MapID
			eachHook(t, func(_ int, _ ebpf.AttachType, program *ebpf.Program) {
				info, err := program.Info()
				require.NoError(t, err)
				id, _ := info.ID()
				used, _ := info.MapIDs()
				programs, maps = append(programs, id), append(maps, used...)
			})
			switch end {
			case "exit":
				s.finish().ok()
			case "kill -9":
				require.NoError(t, s.cmd.Process.Kill())
			default:
				restart := killNetd(t)
				require.NoError(t, s.cmd.Process.Kill())
				s.wait()
				restart()
			}
			awaitNoLaunches(t)
			eventually(t, func() bool {
				return !slices.ContainsFunc(programs, func(id ebpf.ProgramID) bool { p, err := ebpf.NewProgramFromID(id); p.Close(); return err == nil }) &&
					!slices.ContainsFunc(maps, func(id ebpf.MapID) bool { m, err := ebpf.NewMapFromID(id); m.Close(); return err == nil })
			}, func() string { return "the programs and maps to go after: " + end })
			require.Equal(t, before, nft(t, "list ruleset"))
			require.Zero(t, remote.hits.Load())
		}
	})
}

func TestNetdKilledWhileItMakesACgroupLeavesNone(t *testing.T) {
	withNetd(t, func(w *world) {
		needPrograms(t, "strace")
		// Each thread's mkdir is held at its end, which is where the service is killed.
		tracer := exec.Command("strace", "-f", "-e", "trace=mkdirat", "-e", "inject=mkdirat:delay_exit=3s", "-p", fmt.Sprint(lab.NetdPID()))
		var said syncBuffer
		tracer.Stderr = &said
		require.NoError(t, tracer.Start())
		eventually(t, func() bool { return strings.Contains(said.String(), "attached") }, said.String)
		launch := w.start(confined("true")...)
		eventually(t, func() bool { return len(launchCgroups()) == 1 }, said.String)
		restart := killNetd(t)
		_ = tracer.Wait() // it ends as the service did
		launch.wait().exits(125)
		restart()
		awaitNoLaunches(t)
		w.inside("true").ok()
	})
}

func TestRefusalsWaitForASlowSupervisor(t *testing.T) {
	withNetd(t, func(w *world) {
		s := w.launchShell()
		require.NoError(t, s.cmd.Process.Signal(unix.SIGSTOP))
		s.send("probe tcp " + lab.OtherAddr + ":7000; exit 0")
		s.await("refused", 1)
		time.Sleep(time.Second) // cordon-netd looks for ended launches four times meanwhile
		require.NoError(t, s.cmd.Process.Signal(unix.SIGCONT))
		s.finish().ok().says("refused " + lab.OtherAddr + ":7000 to probe; to allow it")
		awaitNoLaunches(t)
	})
}

func TestNetdTakesOverAfterARestartOrAFlush(t *testing.T) {
	withNetd(t, func(w *world) {
		one, two := "probe tcp "+lab.AllowedAddr+":7000", "probe tcp "+lab.OtherAddr+":7000"
		w.allow("tcp", lab.AllowedAddr+":7000")
		s := w.launchShell()
		restart := killNetd(t)
		w.cordon("status").ok().says("namespace (cordon-netd is not running)")
		w.cordon("allow", "tcp", "allowed.test:7000").ok().says("have read the change: 1")
		w.cordon("allow", "tcp", lab.OtherAddr+":7000").ok().says("have to wait")
		require.True(t, s.succeeds(one+" && probe tcp allowed.test:7000 && ! "+two))
		restart()
		eventually(t, func() bool { return s.succeeds("sleep 0.1; " + two) }, func() string { return "the postponed grant" })
		w.cordon("revoke", "tcp", lab.AllowedAddr+":7000").ok()
		require.False(t, s.succeeds(one))

		nft(t, "flush ruleset")
		eventually(t, func() bool { return strings.Contains(nft(t, "list tables"), "cordon") }, func() string { return "the table" })
		require.True(t, s.succeeds("probe tcp allowed.test:7000 && "+two))

		// A revoke that cannot reach the kernel ends the launch.
		killNetd(t)
		w.cordon("revoke", "tcp", lab.OtherAddr+":7000").ok()
		s.wait().exits(125).says("a changed policy could not be applied")
	})
}

func TestRevokeWakesAnIdleDirectConnection(t *testing.T) {
	withNetd(t, func(w *world) {
		w.policy(`allow.tcp = ["203.0.113.0/24:7000", "203.0.113.0/24:7001"]`)
		wait := func(port string) *process {
			p := w.start(confined("bash", "-c", "exec 3<>/dev/tcp/"+lab.AllowedAddr+"/"+port+"; echo open; cat >&3 <&0 & cat <&3")...)
			p.await("open", 1)
			return p
		}
		ended, kept := wait("7000"), wait("7001")
		w.cordon("revoke", "--global", "tcp", "203.0.113.0/24:7000").ok()
		ended.wait().fails().says("connection abort")
		kept.send("still here")
		kept.await("still here", 1)
	})
}

func TestTwoUsersAtOnce(t *testing.T) {
	withNetd(t, func(alice *world) {
		bob := newWorldAs(t, setup{user: lab.Bob})
		alice.policy(`allow.tcp = ["allowed.test:7000", "` + lab.AllowedAddr + `:7001"]` + "\n" + `allow.udp = ["allowed.test:7000"]`)
		hers := alice.launchShell()
		require.True(t, hers.succeeds("probe tcp allowed.test:7000 && probe udp allowed.test:7000"))
		ports := regexp.MustCompile(`to :(\d+)`).FindAllStringSubmatch(nft(t, "list ruleset"), -1)
		require.Len(t, ports, 3)
		bob.policy(fmt.Sprintf(`allow.tcp = ["other.test:7000", "localhost:%s"]`+"\n"+`allow.udp = ["localhost:%s"]`, ports[0][1], ports[1][1]))
		his := bob.launchShell()
		require.True(t, his.succeeds("probe tcp other.test:7000"))
		require.False(t, hers.succeeds("probe tcp other.test:7000"))
		require.False(t, his.succeeds("probe tcp allowed.test:7000 || probe tcp "+lab.AllowedAddr+":7001"))

		// Her gateway, resolver and UDP relay, from his launch and from his shell.
		for _, attempt := range []string{"bash -c ': </dev/tcp/127.0.0.1/" + ports[0][1] + "'", "probe dns 127.200.0.1:" + ports[1][1] + " a.test", "probe udp 127.200.0.2:" + ports[2][1]} {
			require.False(t, his.succeeds(attempt))
			bob.sh(attempt).exits(1)
		}
		bob.run("probe", "netd", "enclose", fmt.Sprint(childOf(t, hers.cmd.Process.Pid))).exits(1).says("not the caller's own child")
		for _, w := range []*world{bob, alice} {
			w.run("probe", "netd", "update").exits(1).says("the caller has no launch")
		}
		require.False(t, hers.succeeds("probe tcp "+lab.OtherAddr+":7000"))
		require.True(t, hers.succeeds("probe tcp "+lab.AllowedAddr+":7001"))
		hers.finish().says("refused " + lab.OtherAddr + ":7000 to probe; to allow it")
		his.finish()
	})
}

func TestNetdChecksEveryRequest(t *testing.T) {
	withNetd(t, func(w *world) {
		w.run("probe", "netd", "own-child").ok()
		for request, cause := range map[string]string{
			"plain-child": "in a user namespace", "malformed": "malformed", "release-early": "still has processes", "twice": "already has a launch",
		} {
			w.run("probe", "netd", request).exits(1).says(cause)
		}
		w.run("probe", "netd", "enclose", "1").exits(1).says("not the caller's own child")
		w.run("unshare", "-Uc", "probe", "netd", "own-child").exits(1).says("another user namespace")
		w.inside("probe", "netd", "own-child").exits(1).says("no such file")
		w.cordon("allow", "socket", "/run/cordon/netd.sock").exits(1).says("a deny wins")
		w.run(lab.Bin + "/cordon-netd").exits(1).says("sudo cordon-netd")
		newWorldAs(t, asRoot).run(lab.Bin + "/cordon-netd").exits(1).says("already running")
	})
}

func TestNetdLimitsEachUser(t *testing.T) {
	withNetd(t, func(w *world) {
		var launches []*shell
		for range 128 {
			launches = append(launches, w.launchShell())
		}
		w.refusesToStart(nil, "at most 128 launches")
		newWorldAs(t, setup{user: lab.Bob}).inside("true").ok()
		for _, s := range launches {
			s.finish().ok()
		}
		awaitNoLaunches(t)
		w.inside("true").ok()
	})
}

func TestNetdRefusesToStartWithoutItsMeans(t *testing.T) {
	withNetd(t, func(*world) {
		killNetd(t)
		root := newWorldAs(t, asRoot)
		root.run(append(broken(unix.SYS_BPF, unix.EPERM, 0, 0), lab.Bin+"/cordon-netd")...).exits(1).says("eBPF", "fix: ")
		root.run(append(broken(unix.SYS_SENDTO, unix.EINVAL, 2, 1000), lab.Bin+"/cordon-netd")...).exits(1).says("rejected the nftables ruleset", "fix: ")
		// One that believes in rules which the kernel never got is caught by the self-check.
		deceived := root.start(append(broken(unix.SYS_SENDTO, 0, 2, 100), lab.Bin+"/cordon-netd")...)
		eventually(t, func() bool { return strings.Contains(deceived.err.String(), "serving") }, deceived.err.String)
		newWorld(t).refusesToStart(nil, "self-check failed")
		require.NoError(t, deceived.cmd.Process.Signal(syscall.SIGTERM))
		deceived.wait().ok()
		require.NoFileExists(t, "/run/cordon/netd.sock")
	})
}

func TestLaunchStaysBelowItsCallersCgroup(t *testing.T) {
	withNetd(t, func(w *world) {
		// As under systemd, the user owns the cgroup in which their terminal runs.
		own := lab.Cgroups + "/user/terminal"
		require.NoError(t, os.MkdirAll(own, 0o755))
		require.NoError(t, w.user.Own(lab.Cgroups+"/user"))
		w.allow("tcp", "allowed.test:7000")
		shallow := w.launchShell()
		outer := &shell{process: w.start("sh")}
		require.NoError(t, os.WriteFile(own+"/cgroup.procs", fmt.Append(nil, outer.cmd.Process.Pid), 0))
		require.True(t, outer.succeeds("probe call join "+own))
		require.True(t, outer.succeeds("cordon run -- sh -c 'grep ^0::/user/terminal/cordon-launch /proc/self/cgroup && probe tcp allowed.test:7000'"))
		require.False(t, outer.succeeds("cordon run -- sh -c 'probe call join "+own+" || echo $$ > "+own+"/cgroup.procs'"))
		require.True(t, shallow.succeeds("probe tcp allowed.test:7000"))
		shallow.finish()
	})
}

func TestEngineIsNamedAndNeverSwappedQuietly(t *testing.T) {
	withNetd(t, func(w *world) {
		w.cordon("status").ok().says("cgroup (cordon-netd answers)")
		w.cordon("verify").says("on the cgroup engine (cordon-netd answers)")
		w.cordon("run", "--engine", "namespace", "cat", "/.cordon").prints("namespace\n")
		w.cordon("run", "--engine", "cgroup", "cat", "/.cordon").prints("cgroup\n")
		old := newWorldAs(t, withoutLandlock)
		old.cordon("status").ok().says("namespace (this kernel cannot close abstract Unix sockets)")
		old.cordon("run", "--engine", "cgroup", "true").exits(125).says("Linux 6.12")
		lab.SignalNetd(unix.SIGSTOP)
		defer lab.SignalNetd(unix.SIGCONT)
		w.cordon("run", "--engine", "cgroup", "true").exits(125).says("does not answer")
	})
}

package wrapper

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/kernel"
	"cordon/internal/plan"
	"cordon/internal/voice"
	"cordon/internal/wire"
	"cordon/render"
)

// namespaces is the sandbox on Linux. Its two engines differ only in the network.
type namespaces struct {
	*Launch
	engine  plan.Engine
	network network
	gateway Gateway
	ports   plan.Gateway
	servers publisher
	mender  mender
	early   []int // gateway sockets that are open, and not yet served

	spawned  func() error // waits until the guest exists
	prepared func() error // waits until its network is ready for rules
}

func linuxEngine(name plan.Engine, why string, n network) (Engine, error) {
	return Engine{name, why, &namespaces{engine: name, network: n}}, nil
}

func chooseLinux(asked plan.Engine) (Engine, error) {
	switch asked {
	case plan.Namespace:
		return linuxEngine(plan.Namespace, "it was asked for", &privateNetwork{})
	case plan.Cgroup, "":
	default:
		return Engine{}, voice.Advise(fmt.Errorf("there is no engine %q on Linux", asked), "use --engine cgroup or --engine namespace")
	}
	// On the host's network, only Landlock stands between a launch and the host's abstract sockets.
	err := voice.Advise(errors.New("this kernel cannot close abstract Unix sockets"), "use Linux 6.12 or later with Landlock on, or use --engine namespace")
	if kernel.ProbeLandlock().Scopes() {
		netd := &hostNetwork{}
		if netd.netd, err = dialNetd(); err == nil {
			return linuxEngine(plan.Cgroup, "cordon-netd answers", netd)
		}
	}
	if asked == "" {
		return linuxEngine(plan.Namespace, err.Error(), &privateNetwork{})
	}
	return Engine{}, voice.Advise(fmt.Errorf("the cgroup engine is not available: %w", err), netdFix)
}

func (l *namespaces) begin(launch *Launch, programs string, user plan.User) {
	l.Launch, launch.job.ownGroup = launch, !kernel.ProbeLandlock().Scopes()
	l.spawned = background(func() (err error) {
		if l.program, err = openGuest(programs); err != nil {
			return err
		}
		if err = l.spawn(user); err == nil {
			l.network.begin(l)
		}
		return err
	})
	l.prepared = background(func() error {
		if err := l.spawned(); err != nil {
			return err
		}
		return l.network.prepare(l)
	})
}

func (l *namespaces) confine(p *plan.Plan, gateway Gateway, decoyDir string) error {
	if err := l.spawned(); err != nil {
		return err
	}
	// Counted from here, since the user may have been asked something meanwhile.
	_ = l.conn.SetDeadline(time.Now().Add(setupTimeout))
	mounts := render.Mounts(p)
	// In a nested user namespace, root's stand-in could give a file capabilities that hold on the host.
	_ = l.conn.Send(&wire.Setup{Mounts: mounts, Sockets: append(p.Sockets, p.Door()), Dir: p.Command.Dir, NestUsers: !p.User.StandsInForRoot, NestMounts: p.Nested})
	if err := l.sendTrees(mounts, p.User); err != nil {
		return err
	}
	l.mender.mounts = slices.DeleteFunc(mounts, func(m plan.Mount) bool { return !m.Guards() })
	d, err := newDecoys(decoyDir, "@cordon-decoy-"+rand.Text(), func(d plan.Dest) bool {
		return d.Port >= plan.PrivateGatewayPort || slices.Contains(p.Network.Relayed, d) || slices.Contains(p.Network.Direct, d)
	})
	defer d.close()
	if err != nil {
		return err
	}
	if l.engine == plan.Cgroup {
		l.startMeanwhile() // the move into the cgroup is a long wait
	}
	if err := l.prepared(); err != nil {
		return l.firstCause(err)
	}
	l.gateway = gateway
	if err := l.Update(p.Network); err != nil {
		return err
	}
	return l.selfCheck(d, linuxTrials(p))
}

// firstCause prefers the guest's last words, since a guest that has given up also fails to get a network.
func (l *namespaces) firstCause(err error) error {
	const lastWordsTimeout = 50 * time.Millisecond
	if l.engine != plan.Cgroup {
		return err // it came from the guest
	}
	_ = l.conn.SetDeadline(time.Now().Add(lastWordsTimeout))
	if _, _, guestErr := wire.Expect[*wire.Failed](l.conn, 0); !errors.Is(guestErr, os.ErrDeadlineExceeded) {
		return guestErr
	}
	return err
}

func (l *namespaces) serve() {
	if l.engine == plan.Namespace {
		go l.servers.run(l)
	}
	l.mender.run(l)
}

func (l *namespaces) attempts() ([]plan.Attempt, error) {
	attempts, err := l.network.attempts()
	return slices.DeleteFunc(attempts, l.servers.own), err
}

func (l *namespaces) notes() []string { return append(l.mender.notes(), l.servers.notes()...) }
func (l *namespaces) settle()         { _ = l.spawned() }
func (l *namespaces) end()            { l.network.end() }

// A query for "localhost", type A.
const resolverQuestion = "\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x09localhost\x00\x00\x01\x00\x01"

func linuxTrials(p *plan.Plan) []trial {
	resolver := func(port uint16) netip.AddrPort { return netip.AddrPortFrom(plan.Resolver(), port) }
	return append(workTrials(p),
		mustFail("write its root folder", wire.Probe{Kind: wire.WriteFile, Text: plan.Marker}, unix.EROFS),
		mustFail("use the kernel's keyring", wire.Probe{Kind: wire.UseKeyring}, unix.EPERM),
		mustFail("use a capability", wire.Probe{Kind: wire.UsePower}, unix.EPERM),
		mustFail("send a datagram past the firewall", wire.Probe{Kind: wire.SendUDP, Addr: resolver(9)}, unix.EPERM),
		mustWork("reach its resolver", wire.Probe{Kind: wire.SendUDP, Addr: resolver(plan.ResolverPort), Text: resolverQuestion}),
		mustWork("reach its gateway", wire.Probe{Kind: wire.DialTCP, Addr: resolver(plan.EchoPort), Text: "?"}),
		mustWork("write its private home", wire.Probe{Kind: wire.MayWrite, Text: p.Home}),
	)
}

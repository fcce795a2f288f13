package netd

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"cordon/internal/plan"
	"cordon/internal/voice"
	"cordon/internal/wire"
	"cordon/linuxnet"
	"cordon/linuxnet/hooks"
	"cordon/render"
)

const (
	maxLaunchesEach = 128
	maxLaunches     = 2048
	cgroupPrefix    = "cordon-launch-"
)

var (
	errTooMany  = voice.Advise(fmt.Errorf("one user may have at most %d launches", maxLaunchesEach), "end some, or use --engine namespace")
	errNoLaunch = errors.New("the caller has no launch")
)

// launch is what the service holds for one caller.
type launch struct {
	number uint16
	owner  caller
	cgroup cgroup
	hooks  *hooks.Hooks
	grants *wire.Update
	rules  *render.Tenant // nil until it has a cgroup
	open   bool           // false while it is being set up
}

func (l *launch) grant(u *wire.Update) {
	l.grants, l.rules = u, new(render.NewTenant(l.number, l.cgroup.id, l.cgroup.level(), u.Network, u.Gateway))
}

// registry is all launches, and the kernel's table for them.
type registry struct {
	cgroups int // the root of the tree
	records records
	tell    func(string)

	mu       sync.Mutex
	firewall *linuxnet.Firewall
	launches map[uint16]*launch
	last     uint16
}

// openRegistry tries each kernel feature, and takes over from an earlier service.
func openRegistry(dir string, tell func(string)) (*registry, error) {
	r := &registry{records: records(dir), tell: tell, launches: map[uint16]*launch{}, last: uint16(rand.Uint32())}
	var err error
	if r.cgroups, err = findCgroups(); err != nil {
		return nil, err
	}
	trial, err := hooks.Load()
	if err != nil {
		return nil, err
	}
	trial.Close()
	// One socket for good, since closing one after a delete takes milliseconds.
	socket, err := linuxnet.OpenSocket(unix.NETLINK_NETFILTER)
	if err != nil {
		return nil, err
	}
	r.firewall = linuxnet.NewFirewall(socket)
	if err := r.recover(); err != nil {
		return nil, err
	}
	nobody := render.NewTenant(r.nextNumber(), 0, 1, plan.Network{}, plan.PrivateGateway(plan.Network{}))
	if err := r.firewall.Replace(r.ruleset(nobody)); err != nil {
		return nil, err
	}
	return r, r.load()
}

func (r *registry) ruleset(tenants ...render.Tenant) render.Ruleset {
	for _, number := range slices.Sorted(maps.Keys(r.launches)) {
		if rules := r.launches[number].rules; rules != nil {
			tenants = append(tenants, *rules)
		}
	}
	return render.HostRuleset(tenants)
}

// load starts afresh if the change fails, as it does after a flush.
func (r *registry) load() error {
	rs := r.ruleset()
	if r.firewall.Load(rs) == nil {
		return nil
	}
	return r.firewall.Replace(rs)
}

// nextNumber goes round, so that conntrack has forgotten a number before it is used again.
func (r *registry) nextNumber() uint16 {
	for r.last++; r.last == 0 || r.launches[r.last] != nil; {
		r.last++
	}
	return r.last
}

func (r *registry) reserve(from caller) (*launch, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	held := 0
	for _, l := range r.launches {
		if l.owner == from && (!l.open || r.remove(l) != nil) {
			return nil, errors.New("the caller already has a launch")
		}
		if l.owner.uid == from.uid {
			held++
		}
	}
	if held >= maxLaunchesEach || len(r.launches) >= maxLaunches {
		return nil, errTooMany
	}
	l := &launch{number: r.nextNumber(), owner: from}
	r.launches[l.number] = l
	return l, nil
}

// enclose puts the caller's child into a cgroup of its own, with nothing granted.
func (r *registry) enclose(from caller, pidfd int) error {
	l, err := r.reserve(from)
	if err != nil {
		return err
	}
	err = from.withChild(pidfd, func(pid int) error {
		if err := r.found(l, pid); err != nil {
			return err
		}
		// The move is a long wait, so the programs and rules are made meanwhile.
		prepared := make(chan error)
		go func() { prepared <- r.prepare(l) }()
		if err := errors.Join(l.cgroup.admit(pid), <-prepared); err != nil {
			return err
		}
		return l.hooks.Attach(l.cgroup.fd)
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	// After a failure the caller ends its child, and tend clears the rest away.
	if l.open = true; l.cgroup.path == "" {
		delete(r.launches, l.number)
		err = errors.Join(err, r.records.remove(l.number))
	} else if err != nil {
		l.owner.pid = 0
	}
	return err
}

// found records a cgroup before it makes it, so that a service that is killed in between leaves none behind.
func (r *registry) found(l *launch, pid int) error {
	dir, err := placeBelow(pid, fmt.Sprint(cgroupPrefix, l.number))
	if err == nil {
		err = r.records.write(&launch{number: l.number, owner: l.owner, cgroup: cgroup{path: dir}}, &wire.Update{})
	}
	if err == nil {
		l.cgroup, err = makeCgroup(r.cgroups, dir)
	}
	return err
}

func (r *registry) prepare(l *launch) (err error) {
	if l.hooks, err = hooks.Load(); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	l.grant(&wire.Update{})
	if err := r.load(); err != nil {
		l.rules = nil
		return err
	}
	return nil
}

// own runs act on the caller's launch.
func (r *registry) own(from caller, act func(*launch) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.launches {
		if l.open && l.owner == from {
			return act(l)
		}
	}
	return errNoLaunch
}

func (r *registry) update(from caller, u *wire.Update) error {
	return r.own(from, func(l *launch) error {
		before := l.grants
		l.grant(u)
		if err := errors.Join(l.hooks.Grant(u.Network), r.load(), r.records.write(l, u)); err != nil {
			l.grant(&wire.Update{}) // one caller's bad luck must not break the table for all
			return errors.Join(err, l.hooks.Grant(plan.Network{}), r.load())
		}
		if len(before.Network.Direct) == 0 {
			return nil
		}
		// The rules stop the next packet; this wakes a connection that is only waiting.
		passed, passes := hooks.Passes(before.Network), hooks.Passes(u.Network)
		if err := linuxnet.HangUp(l.cgroup.id, func(d plan.Dest) bool { return passed(d) && !passes(d) }); err != nil {
			r.tell("cannot reset idle connections whose grant has ended: " + err.Error())
		}
		return nil
	})
}

func (r *registry) attempts(from caller) (attempts []plan.Attempt, err error) {
	err = r.own(from, func(l *launch) error {
		attempts, _ = r.firewall.Refused(l.rules.Sets()) // the sets are gone for a moment after a flush
		attempts = append(attempts, l.hooks.TakeAttempts()...)
		return nil
	})
	return attempts, err
}

func (r *registry) release(from caller) error { return r.own(from, r.remove) }

// remove never lifts the rules from a process.
func (r *registry) remove(l *launch) error {
	if !l.cgroup.deserted() {
		return errors.New("the launch still has processes")
	}
	if err := unix.Unlinkat(r.cgroups, "."+l.cgroup.path, unix.AT_REMOVEDIR); err != nil && !errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("remove the cgroup %s: %w", l.cgroup.path, err)
	}
	if l.hooks != nil {
		l.hooks.Close()
	}
	unix.Close(l.cgroup.fd)
	delete(r.launches, l.number)
	return errors.Join(r.load(), r.records.remove(l.number))
}

// tend clears away launches whose supervisor was killed, and puts the table
// back after a flush. One that lives may yet ask what its ended launch was refused.
func (r *registry) tend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.launches {
		if l.open && l.owner.gone() {
			_ = r.remove(l) // or the next time, once its processes are gone too
		}
	}
	if !r.firewall.Intact() {
		if err := r.firewall.Replace(r.ruleset()); err != nil {
			r.tell(err.Error())
		} else {
			r.tell("the nftables rules were removed by something else, and are back")
		}
	}
}

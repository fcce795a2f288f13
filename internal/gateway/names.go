package gateway

import (
	"encoding/binary"
	"net/netip"
	"sync"

	"cordon/internal/plan"
	"cordon/internal/policy"
)

const (
	firstStandIn = 2 // 1 is the resolver
	maxNames     = 16384
)

// Names gives each name a stand-in address, and reads it back. When it is
// full, the oldest name that is not pinned makes room.
type Names struct {
	mu     sync.Mutex
	mapped bool // IPv6 stand-ins are the IPv4 ones, mapped
	slots  []slot
	byName map[string]int
	oldest int
}

type slot struct {
	name   string
	pinned bool
}

// NewNames returns an empty table. On the host's network no IPv6 range is sure
// to have a route, so IPv6 sockets get to the gateway by mapped IPv4 addresses.
func NewNames(engine plan.Engine) *Names {
	return &Names{byName: map[string]int{}, mapped: engine == plan.Cgroup}
}

func (n *Names) addresses(slot int) (v4, v6 netip.Addr) {
	if v4 = standIn(plan.StandIns4(), slot); n.mapped {
		return v4, netip.AddrFrom16(v4.As16())
	}
	return v4, standIn(plan.StandIns6(), slot)
}

// Pin returns addresses that stay the name's, so that kernel rules can use them.
func (n *Names) Pin(name string) []netip.Addr {
	v4, v6 := n.addresses(n.assign(name, true))
	return []netip.Addr{v4, v6.Unmap()}
}

func (n *Names) assign(name string, pin bool) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	i, known := n.byName[name]
	if !known {
		if i = len(n.slots); i < maxNames {
			n.slots = append(n.slots, slot{})
		} else {
			i = n.evict()
		}
		n.slots[i], n.byName[name] = slot{name: name}, i
	}
	n.slots[i].pinned = n.slots[i].pinned || pin
	return i
}

func (n *Names) evict() (i int) {
	for range maxNames {
		i, n.oldest = n.oldest, (n.oldest+1)%maxNames
		if !n.slots[i].pinned {
			break
		}
	}
	delete(n.byName, n.slots[i].name)
	return i
}

func standIn(within netip.Prefix, slot int) netip.Addr {
	raw := within.Addr().AsSlice()
	binary.BigEndian.PutUint16(raw[len(raw)-2:], uint16(firstStandIn+slot))
	addr, _ := netip.AddrFromSlice(raw)
	return addr
}

// Host returns the host that a program meant by an address. It is false for a
// stand-in that was never handed out.
func (n *Names) Host(addr netip.Addr) (policy.Host, bool) {
	addr = addr.Unmap()
	if !plan.StandIns4().Contains(addr) && !plan.StandIns6().Contains(addr) {
		return policy.HostAt(addr), true
	}
	raw := addr.As16()
	i := int(binary.BigEndian.Uint16(raw[14:])) - firstStandIn
	n.mu.Lock()
	defer n.mu.Unlock()
	if i < 0 || i >= len(n.slots) {
		return policy.Host{}, false
	}
	return policy.Host{Name: n.slots[i].name}, true
}

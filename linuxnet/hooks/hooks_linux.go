package hooks

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"cordon/internal/plan"
)

const (
	maxEntries = 3 * plan.MaxDests
	maxNotes   = 1024

	grantsName, tagsName, notesName = "cordon_grants", "cordon_tags", "cordon_notes"
)

// Hooks are one cgroup's programs and maps.
type Hooks struct {
	grants   *ebpf.Map // where the launch may go
	tags     *ebpf.Map // which sockets are its own
	notes    *ebpf.Map // what it tried
	programs map[ebpf.AttachType]*ebpf.Program
	entries  table
}

type note struct {
	Program [16]byte
	Allowed uint64
}

type hook struct {
	attach ebpf.AttachType
	kind   ebpf.ProgramType
	name   string
	code   func(*Hooks) code
}

func all() []hook {
	address := func(v6 bool, proto plan.Proto) func(*Hooks) code {
		return func(h *Hooks) code { return h.addressProgram(v6, proto) }
	}
	return []hook{
		{ebpf.AttachCGroupInetSockCreate, ebpf.CGroupSock, "cordon_socket", (*Hooks).socketProgram},
		{ebpf.AttachCGroupInet4Connect, ebpf.CGroupSockAddr, "cordon_connect4", address(false, plan.TCP)},
		{ebpf.AttachCGroupInet6Connect, ebpf.CGroupSockAddr, "cordon_connect6", address(true, plan.TCP)},
		{ebpf.AttachCGroupUDP4Sendmsg, ebpf.CGroupSockAddr, "cordon_sendmsg4", address(false, plan.UDP)},
		{ebpf.AttachCGroupUDP6Sendmsg, ebpf.CGroupSockAddr, "cordon_sendmsg6", address(true, plan.UDP)},
		{ebpf.AttachCGroupInetEgress, ebpf.CGroupSKB, "cordon_egress", func(h *Hooks) code { return h.packetProgram(false) }},
		{ebpf.AttachCGroupInetIngress, ebpf.CGroupSKB, "cordon_ingress", func(h *Hooks) code { return h.packetProgram(true) }},
	}
}

func empty() *Hooks { return &Hooks{programs: map[ebpf.AttachType]*ebpf.Program{}, entries: table{}} }

// Load makes programs that grant nothing yet.
func Load() (_ *Hooks, err error) {
	h := empty()
	defer h.closeOn(&err)
	integer := &btf.Int{Name: "int", Size: 4}
	for target, spec := range map[**ebpf.Map]ebpf.MapSpec{
		&h.grants: {Name: grantsName, Type: ebpf.LPMTrie, KeySize: 24, ValueSize: 1, MaxEntries: maxEntries},
		&h.tags:   {Name: tagsName, Type: ebpf.SkStorage, KeySize: 4, ValueSize: 4, Key: integer, Value: integer},
		&h.notes:  {Name: notesName, Type: ebpf.Hash, KeySize: 24, ValueSize: 24, MaxEntries: maxNotes},
	} {
		spec.Flags = unix.BPF_F_NO_PREALLOC
		if *target, err = ebpf.NewMap(&spec); err != nil {
			return nil, fmt.Errorf("eBPF map %s: %w", spec.Name, err)
		}
	}
	for _, hook := range all() {
		spec := &ebpf.ProgramSpec{Name: hook.name, Type: hook.kind, AttachType: hook.attach, Instructions: hook.code(h)}
		if h.programs[hook.attach], err = ebpf.NewProgram(spec); err != nil {
			return nil, fmt.Errorf("eBPF program %s: %w", hook.name, err)
		}
	}
	return h, nil
}

// Attach gives the programs to a cgroup. No link is used, so they stay until
// the cgroup's end, whatever becomes of this process.
func (h *Hooks) Attach(cgroup int) error {
	for attach, program := range h.programs {
		if err := link.RawAttachProgram(link.RawAttachProgramOptions{Target: cgroup, Program: program, Attach: attach, Flags: unix.BPF_F_ALLOW_MULTI}); err != nil {
			return err
		}
	}
	return nil
}

// Recover finds the hooks that an earlier process attached to a cgroup.
func Recover(cgroup int) (_ *Hooks, err error) {
	h := empty()
	defer h.closeOn(&err)
	for _, hook := range all() {
		attached, err := link.QueryPrograms(link.QueryOptions{Target: cgroup, Attach: hook.attach})
		if err != nil {
			return nil, err
		}
		if len(attached.Programs) == 0 {
			return nil, fmt.Errorf("%s is not attached", hook.name)
		}
		if h.programs[hook.attach], err = ebpf.NewProgramFromID(attached.Programs[0].ID); err != nil {
			return nil, err
		}
	}
	info, err := h.programs[ebpf.AttachCGroupInet4Connect].Info()
	if err != nil {
		return nil, err
	}
	ids, _ := info.MapIDs()
	for _, id := range ids {
		m, err := ebpf.NewMapFromID(id)
		if err != nil {
			return nil, err
		}
		switch m.Type() {
		case ebpf.LPMTrie:
			h.grants = m
		case ebpf.SkStorage:
			h.tags = m
		default:
			h.notes = m
		}
	}
	if h.grants == nil || h.tags == nil || h.notes == nil {
		return nil, errors.New("the attached programs are not cordon's")
	}
	var k key
	var v verdict
	entries := h.grants.Iterate()
	for entries.Next(&k, &v) {
		h.entries[k] = v
	}
	return h, entries.Err()
}

// Grant replaces the grants. The map changes an entry at a time, so it is
// narrowed before it is widened.
func (h *Hooks) Grant(n plan.Network) error {
	next := newTable(n)
	if len(next) > maxEntries-plan.MaxDests {
		return errors.New("the policy's ranges and denies overlap in too many places")
	}
	for _, narrowing := range []bool{true, false} {
		for k, v := range next {
			if old, ok := h.entries[k]; (!ok || old != v) && narrowing == (v == refused) {
				if err := h.grants.Put(k, v); err != nil {
					return err
				}
				h.entries[k] = v
			}
		}
		for k, v := range h.entries {
			if _, stays := next[k]; !stays && narrowing == (v != refused) {
				if err := h.grants.Delete(k); err != nil {
					return err
				}
				delete(h.entries, k)
			}
		}
	}
	return nil
}

// TakeAttempts returns what the programs have noted since the last call.
func (h *Hooks) TakeAttempts() (attempts []plan.Attempt) {
	var k key
	var n note
	for range maxNotes {
		if h.notes.NextKey(nil, &k) != nil || h.notes.LookupAndDelete(k, &n) != nil {
			break
		}
		attempts = append(attempts, plan.Attempt{Dest: k.dest(), Allowed: n.Allowed != 0, Program: unix.ByteSliceToString(n.Program[:])})
	}
	return attempts
}

// Close lets go of the programs and maps. What is attached stays.
func (h *Hooks) Close() {
	for _, program := range h.programs {
		program.Close()
	}
	for _, m := range []*ebpf.Map{h.grants, h.tags, h.notes} {
		m.Close()
	}
}

func (h *Hooks) closeOn(err *error) {
	if *err != nil {
		h.Close()
	}
}

package wire

import "cordon/internal/plan"

// NetdSocket is where cordon-netd listens. It greets each caller with Done, or
// with Failed if it cannot serve them. No request names a launch: a process has
// at most one, and is known by its credentials.
const NetdSocket = "/run/cordon/netd.sock"

// Enclose opens a launch, with nothing granted. It carries a pidfd of the
// caller's child, the launch's first process.
type Enclose struct{}

func (*Enclose) kind() kind  { return kindEnclose }
func (*Enclose) code(*coder) {}

// Update replaces the launch's grants.
type Update struct {
	Network plan.Network
	Gateway plan.Gateway
}

func (*Update) kind() kind { return kindUpdate }
func (m *Update) code(c *coder) {
	list(c, &m.Network.Direct, dest)
	list(c, &m.Network.Relayed, dest)
	list(c, &m.Network.Denied, dest)
	number(c, &m.Gateway.TCP)
	list(c, &m.Gateway.UDP, func(c *coder, f *plan.Forward) {
		number(c, &f.Port)
		number(c, &f.Via)
	})
}

func dest(c *coder, d *plan.Dest) {
	value(c, &d.Range)
	number(c, &d.Proto)
	number(c, &d.Port)
}

// ListAttempts asks what the kernel has refused, and passed by itself.
type ListAttempts struct{}

func (*ListAttempts) kind() kind  { return kindListAttempts }
func (*ListAttempts) code(*coder) {}

// Attempts answers ListAttempts.
type Attempts struct{ List []plan.Attempt }

func (*Attempts) kind() kind { return kindAttempts }
func (m *Attempts) code(c *coder) {
	list(c, &m.List, func(c *coder, a *plan.Attempt) {
		dest(c, &a.Dest)
		flag(c, &a.Allowed)
		text(c, &a.Program)
	})
}

// Release closes a launch. It is refused while any process is left in it.
type Release struct{}

func (*Release) kind() kind  { return kindRelease }
func (*Release) code(*coder) {}

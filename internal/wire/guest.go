package wire

import (
	"net/netip"
	"syscall"

	"cordon/internal/plan"
)

// The supervisor leads the guest through Open, Setup, Check and Start. After
// that the guest reports Stopped and Exited, and takes Signal, ConfirmStop and
// further Open requests.

// GuestFD is the descriptor on which the guest finds the supervisor.
const GuestFD = 3

// SocketKind is a socket that only a process inside can open.
type SocketKind uint8

const (
	RouteNetlink SocketKind = iota
	FilterNetlink
	TCPListener
	UDPListener
	// A launch goes on without these, so a failure is an answer with no socket.
	DiagNetlink
	TCPSocket4
	TCPSocket6
)

// Socket describes one socket to open. Port 0 lets the kernel choose.
type Socket struct {
	Kind SocketKind
	Port uint16
}

// Open asks for sockets in the launch's network.
type Open struct{ Sockets []Socket }

func (*Open) kind() kind { return kindOpen }
func (m *Open) code(c *coder) {
	list(c, &m.Sockets, func(c *coder, s *Socket) {
		number(c, &s.Kind)
		number(c, &s.Port)
	})
}

// Opened carries the sockets, in order.
type Opened struct{}

func (*Opened) kind() kind  { return kindOpened }
func (*Opened) code(*coder) {}

// Setup has the guest build the root and give up its powers.
type Setup struct {
	Mounts     []plan.Mount
	Sockets    []string
	Dir        string
	NestUsers  bool // whether user namespaces may be made inside
	NestMounts bool // and mount namespaces
}

func (*Setup) kind() kind { return kindSetup }
func (m *Setup) code(c *coder) {
	list(c, &m.Mounts, func(c *coder, m *plan.Mount) {
		number(c, &m.Kind)
		text(c, &m.Source)
		text(c, &m.Target)
		flag(c, &m.Writable)
		flag(c, &m.Dir)
		flag(c, &m.Create)
		flag(c, &m.Idmap)
	})
	list(c, &m.Sockets, text)
	text(c, &m.Dir)
	flag(c, &m.NestUsers)
	flag(c, &m.NestMounts)
}

// Tree follows Setup once for each idmapped mount, and carries it.
type Tree struct{}

func (*Tree) kind() kind  { return kindTree }
func (*Tree) code(*coder) {}

// ProbeKind is something that the self-check tries.
type ProbeKind uint8

const (
	ReadFile     ProbeKind = iota // open Text
	WriteFile                     // open Text for writing
	MayWrite                      // ask whether Text may be written
	MayRun                        // ask whether Text may be run
	DialUnix                      // connect to the socket Text; @ is abstract
	DialTCP                       // connect to Addr; with Text, send it and await an answer
	SendUDP                       // send to Addr; with Text, await an answer
	SignalParent                  // ask whether the supervisor may be signalled
	UseKeyring                    // a call that seccomp must stop
	UsePower                      // a call that needs a capability
)

// Probe is one try.
type Probe struct {
	Kind ProbeKind
	Text string
	Addr netip.AddrPort
}

// Check has the guest run probes inside the finished sandbox.
type Check struct{ Probes []Probe }

func (*Check) kind() kind { return kindCheck }
func (m *Check) code(c *coder) {
	list(c, &m.Probes, func(c *coder, p *Probe) {
		number(c, &p.Kind)
		text(c, &p.Text)
		value(c, &p.Addr)
	})
}

// Checked gives the kernel's answer to each probe; 0 is success.
type Checked struct{ Results []syscall.Errno }

func (*Checked) kind() kind      { return kindChecked }
func (m *Checked) code(c *coder) { list(c, &m.Results, number) }

// Start runs the command. It carries the descriptors that Pipes numbers.
type Start struct{ plan.Command }

func (*Start) kind() kind { return kindStart }
func (m *Start) code(c *coder) {
	text(c, &m.Path)
	list(c, &m.Args, text)
	list(c, &m.Env, text)
	list(c, &m.Pipes, number)
	list(c, &m.Pins, func(c *coder, p *plan.Pin) {
		text(c, &p.Path)
		text(c, &p.Stamp)
	})
	flag(c, &m.ByDescriptor)
}

// Signal passes on a signal that the supervisor received.
type Signal struct{ Number syscall.Signal }

func (*Signal) kind() kind      { return kindSignal }
func (m *Signal) code(c *coder) { number(c, &m.Number) }

// Stopped reports that the command stopped. Confirmed is set in answer to
// ConfirmStop: a first report may be older than the user's `fg`.
type Stopped struct {
	By        syscall.Signal
	Confirmed bool
}

func (*Stopped) kind() kind { return kindStopped }
func (m *Stopped) code(c *coder) {
	number(c, &m.By)
	flag(c, &m.Confirmed)
}

// ConfirmStop asks for a confirmed Stopped, if the command is still stopped.
type ConfirmStop struct{}

func (*ConfirmStop) kind() kind  { return kindConfirmStop }
func (*ConfirmStop) code(*coder) {}

// Exited reports how the command ended. Nothing else is left running inside.
type Exited struct{ Status syscall.WaitStatus }

func (*Exited) kind() kind      { return kindExited }
func (m *Exited) code(c *coder) { number(c, &m.Status) }

// Judge carries a hook's payload to the guard. Done lets the tool call run;
// Failed, like anything else, blocks it.
type Judge struct{ Payload string }

func (*Judge) kind() kind      { return kindJudge }
func (m *Judge) code(c *coder) { text(c, &m.Payload) }

package wrapper

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/host"
	"cordon/internal/kernel"
	"cordon/internal/plan"
	"cordon/internal/voice"
	"cordon/internal/wire"
	"cordon/render"
)

// seatbelt is the sandbox on macOS. The guest runs the self-check under the
// very profile, and in the very process, that then starts the command.
type seatbelt struct {
	*Launch
	programs string
}

func chooseSeatbelt(asked plan.Engine) (Engine, error) {
	if asked != "" && asked != plan.Seatbelt {
		return Engine{}, voice.Advise(fmt.Errorf("there is no engine %q on macOS", asked), "leave --engine out")
	}
	return Engine{plan.Seatbelt, "it is the sandbox of macOS", &seatbelt{}}, nil
}

func (s *seatbelt) begin(l *Launch, programs string, _ plan.User) { s.Launch, s.programs = l, programs }

// A profile cannot change once it is loaded, and refusals go only to the system log.
func (s *seatbelt) update(plan.Network) error         { return nil }
func (s *seatbelt) attempts() ([]plan.Attempt, error) { return nil, nil }
func (s *seatbelt) serve()                            {}
func (s *seatbelt) notes() []string                   { return nil }
func (s *seatbelt) settle()                           {}
func (s *seatbelt) end()                              {}

func (s *seatbelt) confine(p *plan.Plan, _ Gateway, decoyDir string) (err error) {
	if s.program, err = openGuest(s.programs); err != nil {
		return err
	}
	d, err := newDecoys(decoyDir, filepath.Join(p.MacOS.Scratch, "decoy"), func(d plan.Dest) bool {
		return d.Port == p.MacOS.ProxyPort || slices.ContainsFunc(p.MacOS.Ports, func(open plan.Port) bool { return open.Number == d.Port })
	})
	defer d.close()
	if err != nil {
		return err
	}
	for _, decoy := range d.dests {
		if p.MacOS.Loopback && decoy.Proto == plan.TCP {
			p.MacOS.Closed = append(p.MacOS.Closed, plan.Port{Proto: plan.TCP, Number: decoy.Port, Loopback: true, Why: "a decoy of the self-check"})
		}
	}
	profile, err := render.Seatbelt(p)
	if err != nil {
		return err
	}
	path := filepath.Join(p.MacOS.Scratch, "profile.sb")
	if err := os.WriteFile(path, []byte(profile.Text), 0o400); err != nil {
		return err
	}
	if err := s.spawn(path, p.Command.Dir); err != nil {
		return err
	}
	gateway := netip.AddrPortFrom(plan.Localhost4(), p.MacOS.ProxyPort)
	err = s.selfCheck(d, append(workTrials(p),
		mustFail("write its own profile", wire.Probe{Kind: wire.MayWrite, Text: p.MacOS.Scratch}, unix.EPERM),
		mustFail("signal a process outside", wire.Probe{Kind: wire.SignalParent}, unix.EPERM),
		mustWork("reach its gateway", wire.Probe{Kind: wire.DialTCP, Addr: gateway, Text: "GET / HTTP/1.0\r\n\r\n"}),
		mustWork("write its private home", wire.Probe{Kind: wire.MayWrite, Text: p.PrivateHome}),
	))
	if errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) {
		status := kernel.Reap(s.pid)
		s.pid = 0
		return sandboxExecFailure(status)
	}
	return err
}

func (s *seatbelt) spawn(profile, dir string) error {
	theirs, err := s.connect()
	if err != nil {
		return err
	}
	defer unix.Close(theirs)
	_ = s.conn.SetDeadline(time.Now().Add(setupTimeout))
	// A descriptor that is open before the profile loads stays usable under it.
	open, err := os.ReadDir("/dev/fd")
	if err != nil {
		return err
	}
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	program := host.SystemProgram("/usr/bin/sandbox-exec")
	attr := &syscall.ProcAttr{Dir: dir, Files: []uintptr{0, 1, 2, uintptr(theirs)}}
	if s.pid, err = syscall.ForkExec(program, []string{program, "-f", profile, s.program.Name(), "confined"}, attr); err != nil {
		return voice.Advise(fmt.Errorf("cannot run %s: %w", program, err), "cordon needs the sandbox-exec that macOS ships")
	}
	return nil
}

// sandboxExecFailure reads the status of a guest that never answered.
func sandboxExecFailure(status syscall.WaitStatus) error {
	const report = "`cordon render-profile` prints the profile; please report this with your macOS version"
	switch {
	case status.ExitStatus() == 65:
		return voice.Advise(errors.New("macOS rejected the profile (sandbox-exec exit 65)"), report)
	case status.ExitStatus() == 71:
		return voice.Advise(errors.New("macOS would not apply the profile, or run "+GuestName+" under it (sandbox-exec exit 71)"), "sandboxes do not nest on macOS: start cordon outside any other")
	case status.ExitStatus() == 134 || status.Signal() == unix.SIGABRT:
		return voice.Advise(errors.New("the profile keeps the loader from a file that it needs (exit 134)"), report)
	}
	return voice.Advise(fmt.Errorf("sandbox-exec ended before the self-check, with status %#x", uint32(status)), report)
}

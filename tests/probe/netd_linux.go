package main

import (
	"net"
	"net/netip"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/plan"
	"cordon/internal/wire"
)

// askNetd makes one request that cordon itself would not.
func askNetd(request string, args []string) error {
	socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: wire.NetdSocket})
	if err != nil {
		return err
	}
	conn := wire.FromSocket(socket)
	call := func(m wire.Message, fds ...int) error {
		if m != nil {
			_ = conn.Send(m, fds...)
		}
		_, _, err := wire.Expect[*wire.Done](conn, 0)
		return err
	}
	enclose := func(pid int) error {
		pidfd, err := unix.PidfdOpen(pid, 0)
		if err != nil {
			return err
		}
		return call(&wire.Enclose{}, pidfd)
	}
	if err := call(nil); err != nil {
		return err
	}
	everything := &wire.Update{Network: plan.Network{Direct: []plan.Dest{{Range: netip.MustParsePrefix("0.0.0.0/0"), Proto: plan.TCP, Port: 7000}}}}
	switch request {
	case "enclose":
		return enclose(int(number(args[0])))
	case "update":
		return call(everything)
	}
	child := exec.Command("/bin/sleep", "60")
	if child.SysProcAttr = (&syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}); request == "plain-child" {
		child.SysProcAttr = nil
	}
	if err := child.Start(); err != nil {
		return err
	}
	defer child.Process.Kill() //nolint:errcheck // it is our own
	if err := enclose(child.Process.Pid); err != nil {
		return err
	}
	switch request {
	case "release-early":
		return call(&wire.Release{})
	case "twice":
		return enclose(child.Process.Pid)
	case "malformed":
		everything.Network.Direct[0].Proto = 1
	}
	return call(everything)
}

package lab

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// The remote side's addresses. The public ones are from the ranges kept for documentation.
const (
	LabAddr       = "203.0.113.1"
	AllowedAddr   = "203.0.113.10"
	OtherAddr     = "203.0.113.11"
	NameServer    = "203.0.113.53"
	AllowedAddr6  = "2001:db8::10"
	OtherAddr6    = "2001:db8::11"
	PrivateAddr   = "10.9.0.10"
	LinkLocalAddr = "169.254.7.7"
)

var remoteThread = make(chan func())

// OnRemote runs work in the remote side's network namespace. Sockets and
// processes that it makes stay there.
func OnRemote(work func() error) error {
	done := make(chan error)
	remoteThread <- func() { done <- work() }
	return <-done
}

func ipBatch(lines ...string) error {
	return run("sh", "-c", `printf '%s\n' "$1" | ip -batch -`, "sh", strings.Join(lines, "\n"))
}

func startNetwork() error {
	go func() {
		runtime.LockOSThread()
		for work := range remoteThread {
			work()
		}
	}()
	err := OnRemote(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		// Process 1 is in the lab's own network.
		setup := []string{"link add far type veth peer name near netns 1", "link set lo up", "link set far up"}
		for _, addr := range []string{AllowedAddr + "/24", OtherAddr + "/24", NameServer + "/24", PrivateAddr + "/32", LinkLocalAddr + "/32"} {
			setup = append(setup, "address add "+addr+" dev far")
		}
		return ipBatch(append(setup, "address add "+AllowedAddr6+"/64 dev far nodad", "address add "+OtherAddr6+"/64 dev far nodad")...)
	})
	if err != nil {
		return fmt.Errorf("the lab needs iproute2, veth and IPv6: %w", err)
	}
	return errors.Join(
		ipBatch("link set lo up", "link set near up", "address add "+LabAddr+"/24 dev near", "address add 2001:db8::1/64 dev near nodad",
			"route add default via "+AllowedAddr, "route add default via "+AllowedAddr6),
		allowPing(),
		OnRemote(startServers),
	)
}

func allowPing() error {
	groups := "0 0"
	if Privileged() {
		groups = "0 65535"
	}
	return os.WriteFile("/proc/sys/net/ipv4/ping_group_range", []byte(groups), 0)
}

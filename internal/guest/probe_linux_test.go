package guest

import (
	"net"
	"net/netip"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// inOwnNetwork runs the test again in a network namespace, and is true only there.
func inOwnNetwork(t *testing.T) bool {
	const marker = "IN_OWN_NETWORK"
	if os.Getenv(marker) != "" {
		return true
	}
	cmd := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$")
	cmd.Env = []string{marker + "=1"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNET, UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return false
}

func TestProbeNeverAnswersItself(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	require.NoError(t, err)
	loopback, _ := unix.NewIfreq("lo")
	loopback.SetUint16(unix.IFF_UP)
	require.NoError(t, unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, loopback))
	// With two ports to choose from, every other socket gets the one that it asks for.
	require.NoError(t, os.WriteFile("/proc/sys/net/ipv4/ip_local_port_range", []byte("40000 40001"), 0))
	target := netip.MustParseAddrPort("127.0.0.1:40000")
	outcome := func(p wire.Probe) syscall.Errno { return runProbes(&wire.Check{Probes: []wire.Probe{p}}).Results[0] }
	for range 50 {
		require.Equal(t, unix.ECONNREFUSED, outcome(wire.Probe{Kind: wire.SendUDP, Addr: target, Text: "?"}))
	}
	require.Equal(t, unix.ECONNREFUSED, outcome(wire.Probe{Kind: wire.DialTCP, Addr: target}))

	service, err := net.Listen("tcp", "127.0.0.1:7000")
	require.NoError(t, err)
	defer service.Close()
	require.Zero(t, outcome(wire.Probe{Kind: wire.DialTCP, Addr: netip.MustParseAddrPort("127.0.0.1:7000")}))
}

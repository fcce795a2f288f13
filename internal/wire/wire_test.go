package wire

import (
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"cordon/internal/plan"
)

func pair(t *testing.T) (a, b *Conn) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	a, err = NewConn(fds[0])
	require.NoError(t, err)
	b, err = NewConn(fds[1])
	require.NoError(t, err)
	t.Cleanup(func() { a.Close(); b.Close() })
	return a, b
}

func samples() []Message {
	return []Message{
		&Failed{"cause", "fix", 127},
		&Open{[]Socket{{UDPListener, 65002}}},
		&Setup{Mounts: []plan.Mount{{Kind: plan.Hide, Source: "a", Target: "\xff", Dir: true, Idmap: true}}, Sockets: []string{"s"}, Dir: "/", NestUsers: true},
		&Check{[]Probe{{DialTCP, "?", netip.MustParseAddrPort("[::1]:7")}, {Kind: UseKeyring}}},
		&Start{plan.Command{Path: "p", Args: []string{"", "\xfe"}, Env: []string{"A=b"}, Pipes: []int{63}}},
		&Update{plan.Network{Direct: []plan.Dest{{Range: netip.MustParsePrefix("10.0.0.0/8"), Proto: plan.TCP, Port: 22}}}, plan.Gateway{TCP: 1, UDP: []plan.Forward{{Port: 53, Via: 2}}}},
		&Stopped{unix.SIGTSTP, true},
	}
}

func TestMessagesArriveWholeWithTheirDescriptors(t *testing.T) {
	a, b := pair(t)
	for _, m := range append(samples(), &Failed{Cause: strings.Repeat("large", 1<<20)}) {
		go func() { _ = a.Send(m, int(os.Stdin.Fd())) }()
		got, fds, err := b.ReceiveFiles()
		require.NoError(t, err)
		require.Equal(t, m, got)
		require.Len(t, fds, 1)
		CloseAll(fds)
	}
}

func TestBadFramesAreRefused(t *testing.T) {
	for frame, want := range map[string]string{
		"\x09\x02\x00\x00\x00\x00":             "another version",
		"\x01\x02\xff\xff\xff\xff":             "past the limit",
		"\x01\xee\x00\x00\x00\x00":             "malformed",
		"\x01\x02\x00\x00\x00\x01x":            "malformed",
		"\x01\x03\x00\x00\x00\x03\xff\xff\x7f": "malformed",
	} {
		a, b := pair(t)
		_, err := a.file.Write([]byte(frame))
		require.NoError(t, err)
		_, err = b.Receive()
		require.ErrorContains(t, err, want)
	}
	a, b := pair(t)
	require.NoError(t, a.Send(&Call{}))
	_, _, err := Expect[*Done](b, 0)
	require.ErrorContains(t, err, "expected *wire.Done")
}

func FuzzDecode(f *testing.F) {
	for _, m := range samples() {
		frame, _ := Marshal(m)
		f.Add(frame[1], frame[headerSize:])
	}
	f.Fuzz(func(t *testing.T, k byte, body []byte) {
		if m, err := decode(kind(k), body); err == nil {
			frame, err := Marshal(m)
			require.NoError(t, err)
			again, err := decode(kind(frame[1]), frame[headerSize:])
			require.NoError(t, err)
			require.Equal(t, m, again)
		}
	})
}

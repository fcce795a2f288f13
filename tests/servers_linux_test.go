package tests

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cordon/tests/lab"
)

var serverPorts atomic.Int32

// serverPort is one that no other test uses, and that the kernel never picks.
func serverPort() string { return fmt.Sprint(":", 24000+serverPorts.Add(1)) }

// server starts an echo server in a launch, after waiting for it as a script would.
func (w *world) server(address string) *process {
	p := w.start(confined("sh", "-c", `probe tcp "localhost:${1##*:}" 2>/dev/null; exec probe serve tcp "$1"`, "sh", address)...)
	p.await("listening", 1)
	return p
}

func (w *world) awaitReach(address string, reached bool) {
	w.t.Helper()
	eventually(w.t, func() bool { return w.run("probe", "tcp", address).status == 0 == reached }, func() string { return address })
}

func TestDevServerIsReachedFromTheHostAlone(t *testing.T) {
	inEverySetup(t, func(t *testing.T, w *world) {
		for _, pair := range [][2]string{{"127.0.0.1", "127.0.0.1"}, {"[::1]", "[::1]"}, {"", "127.0.0.1"}, {"", "[::1]"}} {
			port := serverPort()
			server := w.server(pair[0] + port)
			w.awaitReach(pair[1]+port, true)
			w.in("~/other").inside("probe", "tcp", pair[1]+port).exits(1)
			require.Error(t, lab.OnRemote(func() error {
				_, err := net.DialTimeout("tcp", lab.LabAddr+port, 200*time.Millisecond)
				return err
			}))
			server.finish().ok().omits("cordon:")
			w.run("probe", "tcp", pair[1]+port).exits(1)
		}
	})
}

func TestDevServerCarriesLargeStreamsAndGivesItsPortBack(t *testing.T) {
	t.Parallel()
	needPrograms(t, "socat")
	w, port := newWorld(t), serverPort()
	s := w.launchShell()
	for range 2 {
		require.True(t, s.succeeds("probe serve tcp "+port+" sh -c 'until rm stop; do sleep .05; done' 2>/dev/null &"))
		w.awaitReach("localhost"+port, true)
		w.sh("head -c 5000000 /dev/urandom > sent; socat -t 0.5 - TCP:localhost" + port + " < sent | cmp sent; touch stop").ok()
		w.awaitReach("localhost"+port, false)
		eventually(t, func() bool { return w.run("probe", "serve", "tcp", port, "true").status == 0 }, func() string { return "the port" })
	}
	s.finish().ok().omits("cordon:")
}

func TestDevServerNeverDisplacesTheHosts(t *testing.T) {
	t.Parallel()
	if onCgroup() {
		// The host's network has one set of ports, so the server itself fails.
		w := newWorld(t)
		w.inside("probe", "serve", "tcp", "127.0.0.1:"+w.echo("tcp", "127.0.0.1"), "true").exits(1).says("in use")
		return
	}
	w := newWorld(t)
	taken, granted := w.echo("tcp", "127.0.0.1"), serverPort()
	w.allow("tcp", "localhost"+granted)
	s := w.launchShell()
	require.True(t, s.succeeds("probe serve tcp 127.0.0.1:"+taken+" probe serve tcp "+granted+" sleep 3"))
	require.True(t, s.succeeds("probe serve tcp "+granted+" sleep 60 & sleep .5"))
	w.run("probe", "serve", "tcp", granted, "true").ok()
	w.cordon("revoke", "tcp", "localhost"+granted).ok()
	w.awaitReach("localhost"+granted, true)
	s.finish().says("port " + taken + " is in use on the host").omits(granted[1:])
}

func TestLaunchEndsWhileVisitorsArrive(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for range 5 {
		address := "127.0.0.1" + serverPort()
		server := w.server(address)
		w.awaitReach(address, true)
		var visitors sync.WaitGroup
		for range 4 {
			visitors.Go(func() {
				for range 2000 {
					conn, err := net.Dial("tcp", address)
					if err != nil {
						return
					}
					conn.Close()
				}
			})
		}
		time.Sleep(10 * time.Millisecond)
		server.finish().ok()
		visitors.Wait()
	}
}

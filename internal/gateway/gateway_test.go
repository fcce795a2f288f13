package gateway

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"cordon/internal/plan"
)

func TestAFloodOfNamesIsBoundedAndSparesPinnedOnes(t *testing.T) {
	names := NewNames(plan.Namespace)
	pinned := names.Pin("pinned.test")
	for i := range 3 * maxNames {
		name := fmt.Sprint("n", i, ".test")
		host, known := names.Host(standIn(plan.StandIns4(), names.assign(name, false)))
		require.True(t, known)
		require.Equal(t, name, host.Name)
	}
	require.Len(t, names.byName, maxNames)
	for _, addr := range pinned {
		host, _ := names.Host(addr)
		require.Equal(t, "pinned.test", host.Name)
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add([]byte("\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x01A\x04test\x00\x00\x1c\x00\x01"))
	f.Fuzz(func(t *testing.T, query []byte) {
		if reply := NewNames(plan.Namespace).answer(query); reply != nil {
			var m dnsmessage.Message
			require.NoError(t, m.Unpack(reply))
			require.Equal(t, query[:2], reply[:2])
			require.LessOrEqual(t, len(m.Answers), 1)
		}
	})
}

type recorder struct {
	net.Conn
	sent bytes.Buffer
}

func (r *recorder) Write(p []byte) (int, error) { return r.sent.Write(p) }

// Whatever the launch sends, the server reads one request, for the host that was judged.
func FuzzForwardedRequest(f *testing.F) {
	f.Add("GET http://a.test/x HTTP/1.1\r\nHost: b.test\r\n\r\n")
	f.Add("POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n")
	f.Add("POST / HTTP/1.0\r\nHost: a.test\r\nTransfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\nx")
	f.Add("GET / HTTP/1.1\r\nHost: a.test\r\nHost : b.test\r\n\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		request, err := New(nil, nil, nil).newRequests(strings.NewReader(text)).next()
		server := &recorder{}
		if err != nil || request.Method == http.MethodConnect || (upstream{Conn: server}).send(request) != nil {
			return
		}
		head, _, _ := strings.Cut(strings.ToLower(server.sent.String()), "\r\n\r\n")
		require.Equal(t, 1, strings.Count(head, "\nhost:")+strings.Count(head, "\nhost "))
		in := bufio.NewReader(&server.sent)
		seen, err := http.ReadRequest(in)
		require.NoError(t, err)
		require.Equal(t, request.Host, seen.Host)
		_, err = io.Copy(io.Discard, seen.Body)
		require.NoError(t, err)
		require.Zero(t, in.Buffered()+server.sent.Len())
	})
}

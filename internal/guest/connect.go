package guest

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/plan"
)

// Connect is ssh's ProxyCommand on macOS: it joins stdin and stdout to a
// server, by way of the gateway.
func Connect(host, port string) error {
	portText, secret, _ := strings.Cut(os.Getenv(plan.ProxyVariable), ":")
	gatewayPort, err := strconv.Atoi(portText)
	if err != nil {
		return errors.New(plan.ProxyVariable + " is not set, so the gateway cannot be found")
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err == nil {
		err = uninterrupted(func() error {
			return unix.Connect(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: gatewayPort})
		})
	}
	if err != nil && !errors.Is(err, unix.EISCONN) {
		return fmt.Errorf("reach the gateway: %w", err)
	}
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	gateway := os.NewFile(uintptr(fd), "gateway")
	fmt.Fprintf(gateway, "CONNECT %s:%s HTTP/1.1\r\nProxy-Authorization: Basic %s\r\n\r\n", host, port, base64.StdEncoding.EncodeToString([]byte("cordon:"+secret)))
	in := bufio.NewReader(gateway)
	status, err := in.ReadString('\n')
	for line := status; err == nil && line != "\r\n"; {
		line, err = in.ReadString('\n')
	}
	if !strings.HasPrefix(status, "HTTP/1.1 200") {
		reason, _ := io.ReadAll(in)
		return errors.New(strings.TrimSpace(strings.TrimPrefix(string(reason), "cordon: ")))
	}
	go func() {
		_, _ = io.Copy(gateway, os.Stdin)
		_ = unix.Shutdown(fd, unix.SHUT_WR)
	}()
	_, err = io.Copy(os.Stdout, in)
	return err
}

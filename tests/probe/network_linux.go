package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
)

const patience = 5 * time.Second

func dial(network, address string) (net.Conn, error) {
	conn, err := net.DialTimeout(network, address, patience)
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(patience))
}

func exchange(conn net.Conn) error {
	if _, err := io.WriteString(conn, "ping\n"); err != nil {
		return err
	}
	reply := make([]byte, 5)
	if _, err := io.ReadFull(conn, reply); err != nil {
		return err
	}
	if string(reply) != "ping\n" {
		return fmt.Errorf("unexpected answer %q", reply)
	}
	return nil
}

func echo(network, address string) error {
	conn, err := dial(network, address)
	if err != nil {
		return err
	}
	return exchange(conn)
}

// hold keeps a connection open, and uses it once for each line on stdin.
func hold(network, address string) error {
	conn, err := dial(network, address)
	for lines := bufio.NewScanner(os.Stdin); err == nil; {
		if err = errors.Join(conn.SetDeadline(time.Now().Add(patience)), exchange(conn)); err == nil {
			fmt.Println("open")
			if !lines.Scan() {
				break
			}
		}
	}
	return err
}

// serve echoes on an address while a command runs, or else until stdin ends.
func serve(network, address string, command []string) error {
	if strings.HasPrefix(network, "udp") {
		conn, err := net.ListenPacket(network, address)
		if err != nil {
			return err
		}
		go func() {
			for buf := make([]byte, 64); ; {
				if n, from, err := conn.ReadFrom(buf); err == nil {
					_, _ = conn.WriteTo(buf[:n], from)
				}
			}
		}()
	} else {
		listener, err := net.Listen(network, address)
		if err != nil {
			return err
		}
		defer listener.Close()
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go io.Copy(conn, conn) //nolint:errcheck // the client reports what it got
			}
		}()
	}
	if len(command) == 0 {
		fmt.Println("listening")
		_, err := io.Copy(io.Discard, os.Stdin)
		return err
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout = os.Stdout
	return cmd.Run()
}

// sendTo uses a socket that is never connected.
func sendTo(address string) error {
	to, err := net.ResolveUDPAddr("udp", address)
	if err != nil {
		return err
	}
	conn, err := net.ListenUDP("udp", nil)
	if err != nil {
		return err
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	if _, err := conn.WriteTo([]byte("ping\n"), to); err != nil {
		return err
	}
	_, from, err := conn.ReadFromUDP(make([]byte, 5))
	if err == nil && (!from.IP.Equal(to.IP) || from.Port != to.Port) {
		return fmt.Errorf("the answer came from %s", from)
	}
	return err
}

// handshake gives a server name of its choosing; "-" gives none.
func handshake(address, name string) error {
	conn, err := dial("tcp", address)
	if err != nil {
		return err
	}
	return tls.Client(conn, &tls.Config{ServerName: strings.TrimPrefix(name, "-"), InsecureSkipVerify: name == "-"}).Handshake()
}

// get asks for each host in turn on one connection.
func get(address string, hosts []string) error {
	conn, err := dial("tcp", address)
	if err != nil {
		return err
	}
	in := bufio.NewReader(conn)
	for _, host := range hosts {
		fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\n\r\n", host)
		response, err := http.ReadResponse(in, nil)
		if err != nil {
			return err
		}
		if _, err := io.Copy(os.Stdout, response.Body); err != nil {
			return err
		}
		response.Body.Close()
	}
	return nil
}

func lookUp(server, name string) error {
	resolver := net.Resolver{PreferGo: true, Dial: func(_ context.Context, network, _ string) (net.Conn, error) { return dial(network, server) }}
	_, err := resolver.LookupHost(context.Background(), name+".")
	return err
}

func ping(address string) error {
	conn, err := icmp.ListenPacket("udp4", "0.0.0.0")
	if err != nil {
		return err
	}
	request, err := (&icmp.Message{Type: ipv4.ICMPTypeEcho, Body: &icmp.Echo{Seq: 1}}).Marshal(nil)
	if err != nil {
		return err
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	if _, err := conn.WriteTo(request, &net.UDPAddr{IP: net.ParseIP(address)}); err != nil {
		return err
	}
	_, _, err = conn.ReadFrom(make([]byte, 64))
	return err
}

package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

// crowd holds many connections until stdin ends. A third are half-closed, and a
// third send more than they ever read.
func crowd(address, count string) error {
	n, _ := strconv.Atoi(count)
	conns := make([]net.Conn, n)
	for i := range conns {
		conn, err := dial("tcp", address)
		if err == nil {
			err = exchange(conn)
		}
		if err != nil {
			return fmt.Errorf("connection %d: %w", i, err)
		}
		switch conns[i] = conn; i % 3 {
		case 1:
			_ = conn.(*net.TCPConn).CloseWrite()
		case 2:
			_, _ = conn.Write(make([]byte, 32<<10))
		}
	}
	fmt.Println("holding")
	_, err := io.Copy(io.Discard, os.Stdin)
	for i := 0; i < n && err == nil; i += 3 {
		err = errors.Join(conns[i].SetDeadline(time.Now().Add(patience)), exchange(conns[i]))
	}
	return err
}

// flood keeps workers at one of the supervisor's entrances until stdin ends, for a minute at most.
func flood(what, address string) error {
	attempt := map[string]func(){
		"names": func() { _ = lookUp(address, rand.Text()+".test") },
		"gateway": func() {
			visit("tcp", strings.ReplaceAll(address, "*", rand.Text()), []byte("GET / HTTP/1.1\r\nX: "+strings.Repeat("x", 200<<10)))
		},
		"door": func() { visit("unix", address, append([]byte{1, 20, 1, 0, 0, 0}, make([]byte, 8<<20)...)) },
	}[what]
	end := make(chan struct{})
	stop := sync.OnceFunc(func() { close(end) })
	time.AfterFunc(time.Minute, stop)
	for range 200 {
		go func() {
			for {
				select {
				case <-end:
					return
				default:
					attempt()
				}
			}
		}()
	}
	fmt.Println("flooding")
	_, err := io.Copy(io.Discard, os.Stdin)
	stop()
	return err
}

// visit starts a message that it never finishes.
func visit(network, address string, start []byte) {
	if conn, err := dial(network, address); err == nil {
		_, _ = conn.Write(start)
		time.Sleep(200 * time.Millisecond)
		conn.Close()
	}
}

// persist tries each address by TCP and UDP for a minute, or until it is killed.
func persist(addresses []string) error {
	fmt.Println("trying")
	for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(200 * time.Microsecond) {
		for _, address := range addresses {
			for _, network := range []string{"tcp", "udp"} {
				if conn, err := net.DialTimeout(network, address, 20*time.Millisecond); err == nil {
					_, _ = conn.Write([]byte("ping\n"))
					conn.Close()
				}
			}
		}
	}
	return nil
}

// probe tries one thing and reports what the kernel did: exit 0 if it worked,
// 1 if it was refused, 3 if it ran into a timeout.
package main

import (
	"errors"
	"fmt"
	"net"
	"os"
)

func main() {
	err := try(os.Args[1], os.Args[2:])
	var timeout net.Error
	switch {
	case err == nil:
		fmt.Println("worked")
	case errors.As(err, &timeout) && timeout.Timeout():
		fmt.Println("timeout:", err)
		os.Exit(3)
	default:
		fmt.Println("refused:", err)
		os.Exit(1)
	}
}

func try(op string, args []string) error {
	switch op {
	case "tcp", "tcp4", "tcp6", "udp", "udp4", "udp6", "unix":
		return echo(op, args[0])
	case "hold":
		return hold(args[0], args[1])
	case "crowd":
		return crowd(args[0], args[1])
	case "flood":
		return flood(args[0], args[1])
	case "persist":
		return persist(args)
	case "serve":
		return serve(args[0], args[1], args[2:])
	case "sendto":
		return sendTo(args[0])
	case "tls":
		return handshake(args[0], args[1])
	case "http":
		return get(args[0], args[1:])
	case "dns":
		return lookUp(args[0], args[1])
	case "ping":
		return ping(args[0])
	case "netd":
		return askNetd(args[0], args[1:])
	case "race":
		return race(args[0], args[1:])
	case "signals":
		return countSignals()
	case "break":
		return breakCall(args)
	case "call":
		return call(args[0], args[1:])
	}
	fmt.Println("no such probe:", op)
	os.Exit(2)
	return nil
}

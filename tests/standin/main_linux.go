// standin plays macOS's sandbox-exec and netstat on Linux. As sandbox-exec it
// loads the profile with cordon's checker, then runs the command with its file
// and network calls put to the evaluator. It shows that a launch and its profile
// fit together; it is no sandbox, and says nothing of a real Mac.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"cordon/sbpl"
)

func main() {
	// A test asks for a fault with a file in the working folder, since the environment is empty.
	fault, _ := os.ReadFile("fault")
	if filepath.Base(os.Args[0]) == "netstat" {
		netstat()
		return
	}
	if len(os.Args) < 4 || os.Args[1] != "-f" {
		os.Exit(64)
	}
	text, err := os.ReadFile(os.Args[2])
	must(err)
	switch string(fault) {
	case "address":
		text = append(text, `(allow network-outbound (remote ip4 "192.0.2.3:22"))`...)
	case "nested":
		fmt.Fprintln(os.Stderr, "sandbox-exec: sandbox_apply: Operation not permitted")
		os.Exit(71)
	case "starved":
		must(syscall.Exec("/bin/sh", []string{"sh", "-c", "ulimit -c 0; kill -ABRT $$"}, nil))
	case "files open":
		text = append(text, `(allow file-read* file-write* (subpath "/"))`...)
	case "network open":
		text = append(text, `(allow network-outbound (local ip))`...)
	}
	profile, err := sbpl.Load(os.Args[2], string(text), sbpl.Options{})
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox-exec:", err)
		os.Exit(65)
	}
	os.Exit(runJudged(profile, os.Args[3:]))
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "standin:", err)
		os.Exit(70)
	}
}

func netstat() {
	out, err := exec.Command("ss", "-Hltn").Output()
	must(err)
	fmt.Println("Active Internet connections (including servers)\nProto Recv-Q Send-Q  Local Address          Foreign Address        (state)")
	for line := range strings.Lines(string(out)) {
		local := strings.Fields(line)[3]
		colon := strings.LastIndexByte(local, ':')
		fmt.Printf("tcp4       0      0  %s.%s  *.*  LISTEN\n", strings.Trim(local[:colon], "[]"), local[colon+1:])
	}
}

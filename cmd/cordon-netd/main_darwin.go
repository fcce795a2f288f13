package main

import "os"

func main() {
	os.Stderr.WriteString("cordon: cordon-netd is for Linux; macOS needs no service\n")
	os.Exit(1)
}

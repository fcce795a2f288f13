// empty is the Go program that the hook is compared with.
package main

func main() {}

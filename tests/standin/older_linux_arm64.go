package main

func olderCalls() map[uint32]func(call) bool { return nil }

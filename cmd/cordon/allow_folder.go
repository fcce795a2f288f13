package main

func allowFolder(g granting) error { return allowPlain(g) }

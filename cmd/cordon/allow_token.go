package main

func allowToken(g granting) error { return allowPlain(g) }

package main

func allowSSH(g granting) error { return allowPlain(g) }

func allowKey(g granting) error { return allowPlain(g) }

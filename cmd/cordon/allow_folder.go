package main

import (
	"context"
	"os"
	"os/signal"

	"cordon/internal/broker"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

func allowFolder(g granting) error {
	rule, err := g.parse()
	if err != nil {
		return err
	}
	if rule.Path == "" {
		// The picker has a session of its own, which Ctrl-C does not reach.
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		defer stop()
		if rule.Path, err = broker.Pick(ctx, g.scope.Dirs, rule.Name); err != nil {
			return voice.Advise(err, "give the path: cordon allow "+string(policy.Folder)+" "+rule.Name+"=PATH"+rule.Flags())
		}
	}
	if rule, err = g.scope.VetFolder(rule); err != nil {
		return err
	}
	if err := g.scope.PinFolder(rule, g.global); err != nil {
		return err
	}
	return g.store(rule)
}

package main

import (
	"errors"
	"fmt"

	"cordon/internal/ask"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

func allowSSH(g granting) error {
	rule, err := g.parse()
	if err != nil {
		return err
	}
	offer, err := g.scope.OfferServer(rule.Value)
	if err != nil {
		return err
	}
	rule.Value = offer.Server.Value
	if err := g.store(rule); err != nil {
		return err
	}
	if offer.Route != "" {
		say(fmt.Sprintf("your ssh configuration leads it to %s; cordon makes that connection", offer.Route))
	}
	for _, note := range offer.Notes {
		say(note)
	}
	if has, err := g.scope.HasKeyFor(rule.Value); has || err != nil {
		return err
	}
	return offerKeys(g, offer.Keys, rule)
}

// offerKeys grants the first key that the user agrees to, for as long as the server.
func offerKeys(g granting, keys []policy.Rule, server policy.Rule) error {
	if len(keys) == 0 {
		say("no key is granted for it, and ssh has none to use; to grant one: cordon allow key PATH --host " + voice.Word(server.Value.String()))
	}
	for _, key := range keys {
		key.Until = server.Until
		agreed, err := ask.Confirm(fmt.Sprintf("Let the key %s log in there? It stays unreadable inside.", g.scope.Dirs.Short(key.Name)), false)
		if agreed {
			return g.store(key)
		}
		if errors.Is(err, ask.ErrNoTerminal) {
			say("no key is granted for it; to grant one that ssh would use: " + key.Command("allow") + key.Flags() + globalText(g))
		}
	}
	return nil
}

func globalText(g granting) string {
	if g.global {
		return " --global"
	}
	return ""
}

func allowKey(g granting) error {
	rule, err := g.parse()
	if err != nil {
		return err
	}
	rule, notes, err := g.scope.CheckKey(rule)
	if err == nil {
		err = g.store(rule)
	}
	if err != nil {
		return err
	}
	for _, note := range notes {
		say(note)
	}
	return nil
}

package main

import (
	"errors"
	"fmt"

	"cordon/internal/audit"
	"cordon/internal/creds/token"
	"cordon/internal/guard/secret"
	"cordon/internal/voice"
)

func allowToken(g granting) error {
	command := g.draft.Terms().Token.Command
	for range secret.All(g.text + " " + command) {
		err := errors.New("that looks like the token itself, which would be stored in your policy")
		return voice.Advise(err, "put it in a variable or the keyring, and name that: cordon allow token NAME --host HOST")
	}
	rule, err := g.parse()
	if err != nil {
		return err
	}
	if err := rule.Check(); err != nil {
		return err
	}
	if err := token.CheckCommand(g.scope.Dirs, command, g.scope.Project.Root); err != nil {
		return voice.Advise(err, "give a shell command that uses nothing in a project, since it runs outside the sandbox")
	}
	access, err := g.scope.Load()
	if err != nil {
		return err
	}
	if verdict := access.Connect(rule.Terms().TokenEndpoint()); verdict.Rule != nil && verdict.Rule.Deny {
		return voice.Advise(fmt.Errorf("a deny wins over any grant: %s", verdict.Rule), g.scope.Remedy(rule.Terms().Server, verdict))
	}
	if rule, err = g.scope.Allow(rule, g.global); err != nil {
		return err
	}
	say(fmt.Sprintf("allowed token %s%s, in %s", rule.Name, rule.Flags()+untilText(rule), g.scope.Dirs.Short(rule.Source.File)))
	if err := g.scope.TokenLacks(rule); err != nil {
		say("it has no value yet: " + err.Error())
	}
	if rule.Terms().Token.Plain {
		say("it travels without TLS, so the network on the way can read it")
	}
	spread(g.scope, true)
	say("a launch that started without this token gets it at its next start")
	return g.scope.NoteRule(audit.KindGrant, rule, g.global)
}

package sbpl_test

import (
	"errors"
	"fmt"
	"log"

	"cordon/sbpl"
)

func ExampleBuild() {
	profile, err := sbpl.Build("A build sandbox.",
		sbpl.Deny(sbpl.Default).Always(),
		sbpl.Allow(sbpl.NetworkOutbound).Where(sbpl.Remote(sbpl.TCP, sbpl.Localhost, 8080)).Comment("The proxy."),
	)
	if err != nil {
		log.Fatal(err)
	}
	access, err := sbpl.ParseAccess(sbpl.NetworkOutbound, "tcp:192.0.2.1:8080")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(profile.Text, profile.Eval(access))
	// Output:
	// ; A build sandbox.
	// (version 1)
	// (deny default)
	//
	// ; The proxy.
	// (allow network-outbound (remote tcp "localhost:8080"))
	// deny
	// profile:3:1: (deny default)
}

func ExampleLoad() {
	_, err := sbpl.Load("agent.sb", "(version 1)\n(allow file-raed*)", sbpl.Options{})
	if d, ok := errors.AsType[*sbpl.Diagnostic](err); ok {
		fmt.Print(d.Render())
	}
	// Output:
	// agent.sb:2:8: error: unbound variable: file-raed*
	//   (allow file-raed*)
	//          ^
	//   hint: did you mean file-read*?
}

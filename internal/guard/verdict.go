package guard

import (
	"errors"
	"fmt"
	"strings"

	"cordon/internal/guard/secret"
	"cordon/internal/guard/shell"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// Rule names the reason for a refusal.
type Rule string

const (
	Unreadable    Rule = "unreadable"     // the guard could not read the call, or failed
	Remote        Rule = "remote"         // a server that is not approved
	UnknownRemote Rule = "unknown-remote" // a destination that cannot be worked out
	SensitiveFile Rule = "sensitive-file" // credentials, history, and what the policy denies
	OwnFile       Rule = "cordon"         // cordon's policy, state, programs and hook
	Secret        Rule = "secret"         // a key or token that is written, committed or pushed
	Settings      Rule = "settings"       // a change that weakens enforcement
)

// Verdict is the answer to one tool call. Its texts are bounded, printable and
// free of the secrets that the scan knows, so it can be logged.
type Verdict struct {
	Allowed bool
	Tool    string       // empty if the payload could not be read
	Rule    Rule         // empty when allowed
	Reason  string       // for the model: what was refused, why, and what to do
	Grant   policy.Value // what would allow it; zero when nothing would
}

const (
	maxToolName = 128
	maxWhat     = 600
)

// refusal is how a rule ends a check.
type refusal struct {
	rule       Rule
	what, next string
	grant      policy.Value
}

func (r *refusal) Error() string { return r.what }

// Failed is the refusal for an error, the guard's own included.
func Failed(tool string, err error) Verdict {
	r := &refusal{rule: Unreadable, what: "the guard cannot judge it: " + err.Error(), next: "Try a shorter or plainer form; if that fails too, tell the user."}
	if fix := voice.Fix(err); fix != "" {
		r.next = "Ask the user to fix this: " + fix
	}
	errors.As(err, &r)
	reason := fmt.Sprintf("cordon refused this call (rule %s): %s. %s", r.rule, loggable(r.what, maxWhat), loggable(r.next, 2*maxWhat))
	return Verdict{Tool: loggable(tool, maxToolName), Rule: r.rule, Reason: reason, Grant: r.grant}
}

func loggable(text string, limit int) string {
	text = strings.ReplaceAll(secret.Redact(text), shell.Unknown, "...")
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return voice.Printable(text)
}

// denied turns the policy's verdict into a refusal that names the way out.
func (c *check) denied(rule Rule, what string, verdict policy.Verdict, grant policy.Value) error {
	r := &refusal{rule: rule, what: what, next: "No grant allows this; do the work another way."}
	text := grant.String()
	switch {
	case !verdict.Allowed && !verdict.Grantable():
		if source := verdict.Rule.Source; source.Layer != policy.Fixed {
			r.next = "It is denied at " + source.String() + ", which only the user can change."
		}
	case grant.Kind != "" && loggable(text, maxWhat) == text:
		r.grant, r.next = grant, "If the task needs it, ask the user to run: "+grant.Command("allow")
		if c.Project.Root == "" {
			r.next += " --global"
		}
	}
	return r
}

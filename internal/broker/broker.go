// Package broker gives an agent named capabilities, and a way to ask for more.
// The agent holds no privilege: each call is judged against the policy of that
// moment, carried out here, and logged. Everything in a call is untrusted, and no
// answer holds a named folder's real path.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/broker/link"
	"cordon/internal/guard/secret"
	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// Site is where a broker runs: in a launch, or by itself.
type Site interface {
	// Policy returns what is in force. It is the same pointer until that changes.
	Policy() (*policy.Policy, error)
	Ask(context.Context, ask.Question) (ask.Answer, error)
	Record(audit.Event)
	// Refusals describes what the launch was refused apart from the broker.
	Refusals() []string

	// Parse reads a value as the agent wrote it.
	Parse(kind policy.Kind, text string) (policy.Value, error)
	// Shareable says why a folder's path can never be granted.
	Shareable(folder policy.Rule) error
	// Offer works out what granting something would mean.
	Offer(policy.Rule) (Offer, error)
	// Keep puts a grant into force: in the project's file if lasting, else for this run.
	Keep(grant policy.Rule, lasting bool) error
	// Drop ends a grant that was kept for this run, and reports whether it still held.
	Drop(policy.Rule) bool
}

// Offer is a grant that the user could make.
type Offer struct {
	Grant   policy.Rule    // with its path resolved
	Stored  policy.Verdict // what the policy's files say of it now
	Live    bool           // it can hold for this run alone, and works at once
	Lasting bool           // there is a project to store it for
	Caveat  string
}

// Broker serves one launch, or one run of `cordon broker`.
type Broker struct {
	site Site
	dirs host.Dirs

	meters    meters
	questions questions
	callers   callers
	sessions  chan struct{}
	calls     chan struct{}
	spared    sync.Map // the changes that the user has confirmed for the whole launch

	mu       sync.Mutex
	refusals []string // the latest
}

// New returns a broker. In a guarded one, Expect hears of each of the client's calls first.
func New(site Site, dirs host.Dirs, guarded bool) *Broker {
	return &Broker{
		site: site, dirs: dirs, callers: callers{guarded: guarded}, questions: questions{turn: make(chan struct{}, 1)},
		sessions: make(chan struct{}, maxSessions), calls: make(chan struct{}, maxCalls),
	}
}

// call is one use of a tool.
type call struct {
	*Broker
	ctx     context.Context
	role    string
	tool    policy.Tool
	args    arguments
	policy  *policy.Policy
	powers  policy.Powers
	rule    *policy.Rule // that decided
	metered bool
}

// failure is an error in work that was allowed.
type failure struct{ error }

// discreet is an error whose cause is for the log alone, since it may name a real path.
type discreet struct {
	error
	cause error
}

func (d discreet) Unwrap() error { return d.error }

// Call answers one request, in a session that was opened for a role.
func (b *Broker) Call(ctx context.Context, role string, request link.Request) link.Reply {
	c := &call{Broker: b, ctx: ctx, role: b.callers.role(role, request.UseID)}
	texts, err := c.run(request)
	return c.reply(request, texts, err)
}

func (c *call) run(request link.Request) (texts []string, err error) {
	t, err := toolNamed(request.Tool)
	if err != nil {
		return nil, err
	}
	var invalid error
	c.tool = t.name
	c.args, invalid = t.parse(request)
	if err := c.refresh(); err != nil {
		return nil, err
	}
	m, err := c.meters.admit(c.powers, t, c.policy)
	if err != nil {
		return nil, err
	}
	c.metered = true
	defer func() { c.meters.settle(m, err) }()
	if err := cmp.Or(c.permitted(t.name), invalid); err != nil {
		return nil, err
	}
	return t.run(c)
}

// refresh reads the policy, again after each wait for the user.
func (c *call) refresh() (err error) {
	if c.policy, err = c.site.Policy(); err != nil {
		return discreet{voice.Advise(errors.New("the policy cannot be read, so nothing is granted for now"), "ask the user to run `cordon status`"), err}
	}
	c.powers = c.policy.Powers(c.role)
	return nil
}

func (c *call) permitted(tool policy.Tool) error {
	if c.powers.May(tool) {
		return nil
	}
	c.rule = c.powers.Rule
	return c.outsideRole(string(tool), "tools")
}

func (c *call) outsideRole(what, key string) error {
	fix := fmt.Sprintf("ask the user to add it to %s under [roles.%q] in cordon's policy", key, c.role)
	if c.role != policy.MainRole {
		fix = "leave this to the main conversation, or " + fix
	}
	return voice.Advise(fmt.Errorf("the role %q may not use %s", c.role, what), fix)
}

// reply also logs the call.
func (c *call) reply(request link.Request, texts []string, err error) link.Reply {
	event := audit.Event{
		Kind: audit.KindBroker, Outcome: audit.Allowed, Subject: request.Tool, Verdict: policy.Verdict{Allowed: err == nil, Rule: c.rule},
		Call: audit.Call{Role: c.role, Params: secret.Redact(c.args.String()), Metered: c.metered},
	}
	for _, text := range texts {
		event.Call.Size += len(text)
	}
	if err != nil {
		lead := "cordon refused this call: "
		if event.Outcome = audit.Refused; errors.As(err, new(failure)) {
			event.Outcome, lead = audit.Failed, "this call failed: "
		}
		texts, event.Detail = []string{lead + forAgent(err)}, err.Error()
		if hidden := (discreet{}); errors.As(err, &hidden) {
			event.Detail = hidden.cause.Error()
		}
		event.Detail = secret.Redact(event.Detail)
		c.remember(fmt.Sprintf("%.40s %s: %s", request.Tool, c.args, forAgent(err)))
	}
	c.site.Record(event)
	return link.Reply{ID: request.ID, Texts: texts, Refused: err != nil}
}

func forAgent(err error) string {
	if fix := voice.Fix(err); fix != "" {
		return voice.Printable(err.Error() + ". To go on, " + fix + ".")
	}
	return voice.Printable(err.Error() + ".")
}

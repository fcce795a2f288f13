package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// What a grant that is in no file says of itself.
const (
	whyLaunch = "asked for, until the launch ends"
	whyOnce   = "asked for, once"
	whyFetch  = "for one fetch"
)

const (
	// One command makes many connections, so for a host "once" is a short while.
	onceForHost   = 2 * time.Minute
	onceForFolder = 10 * time.Minute // unless it is used before
)

func forOneUse(r *policy.Rule) bool { return r.Source.Why == whyOnce || r.Source.Why == whyFetch }

func (c *call) value() (policy.Value, error) {
	kind, err := policy.ParseKind(c.args.Kind)
	if err != nil {
		return policy.Value{}, err
	}
	return c.site.Parse(kind, c.args.Value)
}

func (c *call) requestAccess() ([]string, error) {
	v, err := c.value()
	_, members := v.Opens(policy.Base{})
	switch {
	case err != nil:
		return nil, err
	case strings.TrimSpace(c.args.Reason) == "":
		return nil, errors.New("the reason is empty, and the user needs one to decide")
	case v.Kind == policy.Key || v.Kind == policy.Token:
		return nil, voice.Advise(fmt.Errorf("a %s is granted only by the user's own command", v.Kind), "ask the user to run: "+v.Command("allow")+" --host HOST")
	case slices.ContainsFunc(members, func(r policy.Rule) bool { return r.Kind == policy.Token }):
		return nil, voice.Advise(errors.New("this preset holds a token, which only the user's own command grants"), "request a host, or ask the user to run: "+v.Command("allow"))
	case c.args.Write && v.Kind != policy.Folder:
		return nil, errors.New("write is only for a folder")
	}
	release, err := c.questions.take(c.ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := c.refresh(); err != nil { // the question before may have settled this one
		return nil, err
	}
	request := c.requestValue
	if v.Kind == policy.Folder {
		request = c.requestFolder
	}
	text, err := request(policy.Rule{Value: v})
	if err != nil {
		return nil, err
	}
	return []string{text}, nil
}

func (c *call) requestValue(wanted policy.Rule) (string, error) {
	what := fmt.Sprint(wanted.Kind, " ", wanted.Value)
	if verdict := c.decide(wanted.Value); verdict.Allowed && !forOneUse(verdict.Rule) && !wanted.Kind.File() {
		return what + " is allowed already", nil
	}
	offer, err := c.offer(what, wanted)
	if err != nil {
		return "", err
	}
	if offer.Stored.Allowed && !offer.Live && c.policy.LogsInAs(offer.Grant.Value) {
		return what + " is granted already; if it is refused, it takes effect at the next launch", nil
	}
	answer, err := c.ask(topic(offer.Grant), c.question(offer))
	if err != nil {
		return "", err
	}
	return c.keep(what, offer, answer, whyOnce)
}

// decide also holds an ssh value to its user.
func (c *call) decide(v policy.Value) policy.Verdict {
	verdict := c.policy.Decide(v)
	if verdict.Allowed && !c.policy.LogsInAs(v) {
		return policy.Verdict{}
	}
	return verdict
}

func topic(grant policy.Rule) string {
	if grant.Kind == policy.Folder && grant.Path != "" {
		grant.Name = "" // which is the agent's choice
	}
	return fmt.Sprint(grant.Kind, " ", grant.Value, grant.Flags())
}

// offer refuses what cannot be requested, before the user hears of it.
func (c *call) offer(what string, wanted policy.Rule) (Offer, error) {
	offer, err := c.site.Offer(wanted)
	switch rule := offer.Stored.Rule; {
	case rule != nil && !offer.Stored.Allowed && !offer.Stored.Grantable():
		c.rule = rule
		return offer, denied(what, rule)
	case err != nil && (wanted.Kind == policy.Folder || wanted.Kind.File()):
		// The cause would tell the agent about the host's files.
		return offer, discreet{voice.Advise(errors.New(what+" does not exist, or cannot be shared whole"), "check the path with the user"), err}
	case err != nil:
		return offer, discreet{voice.Advise(errors.New(what+" cannot be requested here"), "ask the user to run: "+wanted.Command("allow")), err}
	case !offer.Live && !offer.Lasting:
		return offer, voice.Advise(errors.New("there is no project to grant "+what+" to"), "ask the user to run `cordon allow` with --global")
	}
	return offer, nil
}

func (c *call) question(offer Offer, more ...ask.Fact) ask.Question {
	grant := offer.Grant
	grant.Path = c.dirs.Short(grant.Path)
	q := ask.Question{Title: "Grant access?", Claim: c.args.Reason}
	add := func(label, value string) { q.Facts = append(q.Facts, ask.Fact{Label: label, Value: value}) }
	add("grant", fmt.Sprint(grant.Kind, " ", grant.Value, grant.Flags()))
	q.Facts = append(q.Facts, more...)
	if closed := offer.Stored.Rule; closed != nil && closed.Deny && closed.Path != c.dirs.Home {
		add("careful", "this is closed by default: "+closed.Source.Why)
	}
	if grant.Host.Wildcard() {
		add("careful", "* stands for any name, and each can be sent whatever the agent can read")
	}
	if offer.Caveat != "" {
		add("careful", offer.Caveat)
	}
	switch {
	case !offer.Live:
	case grant.Kind == policy.Folder:
		add("once", "is one call")
	default:
		add("once", fmt.Sprintf("is %.0f minutes, for every program in the launch", onceForHost.Minutes()))
	}
	if offer.Live {
		q.Choices = []ask.Answer{ask.Once, ask.Launch}
	}
	if offer.Lasting {
		q.Choices = append(q.Choices, ask.Project)
	}
	return q
}

// keep carries out a yes, and reads the result back.
func (c *call) keep(what string, offer Offer, answer ask.Answer, once string) (string, error) {
	grant, span := offer.Grant, strings.ToLower(answer.Label())
	switch grant.Source = (policy.Source{Layer: policy.Launch, Why: whyLaunch}); {
	case answer == ask.Once && grant.Kind == policy.Folder:
		grant.Source.Why, grant.Until, span = once, host.Now().Add(onceForFolder), "for one call"
	case answer == ask.Once:
		grant.Source.Why, grant.Until, span = once, host.Now().Add(onceForHost), fmt.Sprintf("for %.0f minutes", onceForHost.Minutes())
	}
	if err := c.site.Keep(grant, answer == ask.Project); err != nil {
		return "", discreet{voice.Advise(errors.New("the user said yes, but "+what+" could not be granted"), "ask the user to look at `cordon log`"), err}
	}
	done := "the user granted " + what + " " + span
	if !offer.Live && grant.Kind != policy.Folder {
		return done + "; it takes full effect at the next launch", nil
	}
	if err := c.refresh(); err != nil {
		return "", err
	}
	verdict := c.policy.Decide(grant.Value)
	if !verdict.Allowed {
		return "", errors.New("the user said yes, but the policy has since changed, and refuses " + what)
	}
	if grant.Kind == policy.SSH {
		return done + "; it works now, with any key that the user has granted for it", nil
	}
	return done + "; it works now", nil
}

func (c *call) requestFolder(wanted policy.Rule) (string, error) {
	name, access := wanted.Name, policy.Read
	if c.args.Write {
		access = policy.Write
	}
	what := "the folder " + name
	wanted = wanted.With(policy.Terms{Folder: policy.FolderTerms{Write: c.args.Write}})
	held := Grant(c.policy, name, policy.Read)
	var more []ask.Fact
	switch {
	case strings.HasSuffix(name, "*"):
		return "", errors.New("a folder's name takes no wildcard")
	case !c.powers.Reaches(name):
		return "", c.outsideRole(what, "folders")
	case held.Rule != nil && !held.Allowed:
		c.rule = held.Rule
		return "", denied(what, held.Rule)
	case !held.Allowed && wanted.Path == "":
		return c.requestPicked(what, wanted)
	case !held.Allowed:
	case wanted.Path != "" && wanted.Path != held.Rule.Path:
		return "", voice.Advise(errors.New("the name "+name+" is in use"), "give the name alone for that folder, or choose another name")
	default:
		wanted.Path = held.Rule.Path
		if err := Check(c.dirs, held.Rule); err != nil {
			more = []ask.Fact{{Label: "careful", Value: "what is there now " + err.Error()}}
		} else if enough := Grant(c.policy, name, access); enough.Allowed && !forOneUse(enough.Rule) {
			return what + " is granted already", nil
		}
	}
	offer, err := c.offer(what, wanted)
	if err != nil {
		return "", err
	}
	// A stored grant comes first, so only storing it again can mend it.
	if more != nil && held.Rule.Source.File != "" {
		if offer.Live = false; !offer.Lasting {
			return "", unusable(held.Rule, errSwapped)
		}
	}
	answer, err := c.ask(topic(offer.Grant), c.question(offer, more...))
	if err != nil {
		return "", err
	}
	return c.keep(what, offer, answer, whyOnce)
}

// requestPicked opens the picker only after a yes, so that it cannot take the keyboard unasked.
func (c *call) requestPicked(what string, wanted policy.Rule) (string, error) {
	byPath := "call again with " + wanted.Name + "=PATH, or ask the user to run: " + AllowCommand(wanted.Name, c.args.Write)
	if !ask.Desktop() {
		return "", voice.Advise(errors.New("there is no desktop on which the user could pick "+what), byPath)
	}
	offer, err := c.offer(what, wanted)
	if err != nil {
		return "", err
	}
	answer, err := c.ask(topic(wanted), c.question(offer, ask.Fact{Label: "path", Value: "you pick it next"}))
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(c.ctx, ask.Patience)
	defer cancel()
	if wanted.Path, err = Pick(ctx, c.dirs, wanted.Name); err != nil {
		return "", discreet{voice.Advise(errors.New("the user picked no folder"), byPath), err}
	}
	if offer, err = c.offer(what, wanted); err != nil {
		return "", err
	}
	return c.keep(what, offer, answer, whyOnce)
}

// Fetch holds a fetch from a host that is not granted until the user has answered.
// It returns what the agent is told, and what would allow it, or "" to let it go on.
func (b *Broker) Fetch(role, address string) (refusal string, fix policy.Value) {
	c := &call{Broker: b, role: role}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" {
		return "", fix // the gateway has the last word on any connection
	}
	v, err := b.site.Parse(policy.Net, u.Host)
	if err != nil || v.Host.Wildcard() {
		return "", fix
	}
	reached := v
	reached.Port = cmp.Or(v.Port, 443)
	open := func() bool {
		if c.refresh() != nil {
			return false
		}
		verdict := c.policy.Decide(reached)
		return verdict.Allowed && verdict.Rule.Source.Why != whyFetch // that yes was to another URL
	}
	if open() {
		return "", fix
	}
	var cancel context.CancelFunc
	c.ctx, cancel = context.WithTimeout(context.Background(), ask.Patience) // the hook waits no longer
	defer cancel()
	event := audit.Event{Kind: audit.KindBroker, Outcome: audit.Allowed, Subject: "fetch", Call: audit.Call{Role: role, Params: "host=" + v.String()}}
	if err := c.askToFetch(v, address, open); err != nil {
		event.Outcome, event.Detail, refusal = audit.Refused, err.Error(), "cordon refused this fetch from "+v.String()+": "+forAgent(err)
		if c.rule == nil {
			fix = v
		}
	}
	event.Verdict.Rule = c.rule
	b.site.Record(event)
	return refusal, fix
}

func (c *call) askToFetch(v policy.Value, address string, open func() bool) error {
	if len(address) > maxText {
		return fmt.Errorf("its URL is longer than the %d bytes that the user can be shown", maxText)
	}
	release, err := c.questions.take(c.ctx)
	if err != nil {
		return err
	}
	defer release()
	if open() {
		return nil
	}
	what := "net " + v.String()
	offer, err := c.offer(what, policy.Rule{Value: v})
	if err != nil {
		return err
	}
	q := c.question(offer, ask.Fact{Label: "url", Value: address})
	q.Title = "Fetch from a new host?"
	answer, err := c.ask(topic(offer.Grant), q)
	if err == nil {
		_, err = c.keep(what, offer, answer, whyFetch)
	}
	return err
}

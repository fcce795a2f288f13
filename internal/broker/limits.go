package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"cordon/internal/ask"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

const (
	pageKiB = 32 // well within what clients take as one result

	maxFailures  = 10 // in a row
	failurePause = 30 * time.Second

	maxUnwanted   = 3 // questions in a row
	questionPause = 5 * time.Minute
	declinedFor   = 15 * time.Minute
)

// meter is the rate and the circuit breaker of one tool in one role.
type meter struct {
	perMinute int
	limiter   *rate.Limiter
	under     *policy.Policy // the failures count only while it holds
	failures  int
	failed    time.Time
}

type meters struct {
	mu  sync.Mutex
	all map[[2]string]*meter
}

func (ms *meters) admit(powers policy.Powers, t tool, p *policy.Policy) (*meter, error) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	key := [2]string{powers.Name, string(t.name)}
	if powers.Rule == nil && powers.Name != policy.MainRole {
		key[0] = "" // a made-up name must not bring a fresh allowance
	}
	m, perMinute := ms.all[key], powers.Rate(t.name, t.rate)
	if m == nil || m.perMinute != perMinute {
		if ms.all == nil {
			ms.all = map[[2]string]*meter{}
		}
		m = &meter{perMinute: perMinute, limiter: rate.NewLimiter(rate.Limit(perMinute)/60, perMinute)}
		ms.all[key] = m
	}
	// After the pause one more failure starts another, until there is a longer calm.
	if m.under != p || time.Since(m.failed) > 2*failurePause {
		m.under, m.failures = p, 0
	}
	switch {
	case m.failures >= maxFailures && time.Since(m.failed) < failurePause:
		return nil, voice.Advise(fmt.Errorf("%s is paused for %s, after %d failures in a row", t.name, failurePause, maxFailures), "stop retrying, and call explain or tell the user")
	case !m.limiter.Allow():
		return nil, voice.Advise(fmt.Errorf("%s is past its rate of %d calls a minute", t.name, perMinute), "wait, and make fewer calls")
	}
	return m, nil
}

func (ms *meters) settle(m *meter, err error) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if m.failures++; err == nil {
		m.failures = 0
	} else {
		m.failed = time.Now()
	}
}

// questions lets the broker put one at a time, and none that the user has tired of.
type questions struct {
	turn chan struct{} // held while the rest is used

	declined map[string]time.Time // by topic
	unwanted int
	last     time.Time
}

// take waits until no other question is open.
func (qs *questions) take(ctx context.Context) (release func(), err error) {
	select {
	case qs.turn <- struct{}{}:
		return func() { <-qs.turn }, nil
	case <-ctx.Done():
		return nil, errors.New("the user has yet to answer another question")
	}
}

// ask needs the turn. A topic that got a no is not raised again for a while.
func (c *call) ask(topic string, q ask.Question) (ask.Answer, error) {
	qs := &c.questions
	maps.DeleteFunc(qs.declined, func(_ string, at time.Time) bool { return time.Since(at) > declinedFor })
	const without = "do without it, or raise it with the user in the conversation"
	if _, declined := qs.declined[topic]; declined {
		return ask.No, voice.Advise(errors.New("the user has already said no to this, and is not asked again"), without)
	}
	if qs.unwanted >= maxUnwanted && time.Since(qs.last) < questionPause {
		return ask.No, voice.Advise(fmt.Errorf("questions are paused for %s, after %d in a row that got no yes", questionPause, maxUnwanted), without)
	}
	q.Facts = append(q.Facts, ask.Fact{Label: "role", Value: c.role})
	answer, err := c.site.Ask(c.ctx, q)
	if err == nil {
		qs.unwanted = 0
		return answer, c.refresh()
	}
	qs.unwanted, qs.last = qs.unwanted+1, time.Now()
	if errors.Is(err, ask.ErrNoAnswer) {
		return ask.No, voice.Advise(err, "tell the user that questions wait in `cordon requests`, in another terminal, and then try once more")
	}
	if errors.Is(err, ask.ErrDeclined) {
		if qs.declined == nil {
			qs.declined = map[string]time.Time{}
		}
		qs.declined[topic] = qs.last
	}
	return ask.No, voice.Advise(err, without)
}

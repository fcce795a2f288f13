package audit

import (
	"hash/maphash"
	"slices"
	"time"
)

const (
	burst       = 250 // records at once, for each budget
	refill      = time.Second
	maxWaiting  = 1000 // repeats leave room in it for a burst of each outcome
	maxMetered  = 5000 // more than the broker's tools allow in a minute, beside those
	maxSeen     = 2000
	maxFreeText = 256 // of what the agent may choose
)

// budget allows a burst, and then one for each refill.
type budget struct{ fullAt time.Time }

func (b *budget) spend(now time.Time) bool {
	if b.fullAt.Sub(now) > (burst-1)*refill {
		return false
	}
	if b.fullAt.Before(now) {
		b.fullAt = now
	}
	b.fullAt = b.fullAt.Add(refill)
	return true
}

// tally counts identical events or, for a flood, those of one outcome.
type tally struct {
	event  Event // the first
	hash   uint64
	first  time.Time
	count  int
	flood  bool
	repeat bool // it says nothing new, so it can wait
}

// tallies turns any number of events into a bounded number of entries whose
// counts add up. Each outcome has a budget for new events, and repeats have one
// of their own, so that neither a retry loop nor a flood of refusals hides a
// connection that was made.
type tallies struct {
	waiting []*tally
	byEvent map[uint64]*tally // by hash, to keep no text alive; nil once written
	floods  map[Outcome]*tally
	fresh   map[Outcome]*budget
	repeats budget
	metered int // of those that wait
	seed    maphash.Seed
}

func (t *tallies) add(e Event, now time.Time) {
	if t.byEvent == nil {
		t.byEvent, t.floods, t.fresh, t.seed = map[uint64]*tally{}, map[Outcome]*tally{}, map[Outcome]*budget{}, maphash.MakeSeed()
	}
	if t.fresh[e.Outcome] == nil {
		t.fresh[e.Outcome] = new(budget)
	}
	e.Program, e.Detail = clip(e.Program, maxFreeText), clip(withoutURLSecrets(e.Detail), maxFreeText)
	e.Tool, e.Subject = clip(e.Tool, maxFreeText), clip(e.Subject, maxFreeText)
	e.Call.Role, e.Call.Params = clip(e.Call.Role, maxFreeText), clip(withoutURLSecrets(e.Call.Params), 4*maxFreeText)
	hash := maphash.Comparable(t.seed, e)
	counted, seen := t.byEvent[hash]
	others := len(t.waiting) - t.metered
	switch {
	case counted != nil:
	case e.Call.Metered && t.metered < maxMetered, seen && others < maxWaiting-3*burst, !seen && others < maxWaiting && t.fresh[e.Outcome].spend(now):
		if len(t.byEvent) >= maxSeen {
			clear(t.byEvent)
		}
		counted = t.start(tally{event: e, hash: hash, first: now, repeat: seen && !e.Call.Metered})
		if e.Call.Metered && t.metered < maxMetered {
			t.metered++
		}
		t.byEvent[hash] = counted
	default:
		if counted = t.floods[e.Outcome]; counted == nil || counted.count == 0 {
			counted = t.start(tally{event: e, first: now, flood: true, repeat: counted != nil})
			t.floods[e.Outcome] = counted
		}
	}
	counted.count++
}

func (t *tallies) start(first tally) *tally {
	t.waiting = append(t.waiting, &first)
	return &first
}

// take returns the entries that are due, or all of them.
func (t *tallies) take(now time.Time, all bool) (entries []Entry) {
	t.metered = 0 // none of them is held back
	t.waiting = slices.DeleteFunc(t.waiting, func(w *tally) bool {
		if w.repeat && !all && !t.repeats.spend(now) {
			return false
		}
		e := w.event.entry()
		if w.flood {
			e = Entry{Kind: KindFlood, Outcome: e.Outcome, Detail: "too many to list; the first was " + e.Subject}
		} else if t.byEvent[w.hash] == w {
			t.byEvent[w.hash] = nil
		}
		e.Time, e.Count = w.first, w.count
		entries, w.count = append(entries, e), 0
		return true
	})
	return entries
}

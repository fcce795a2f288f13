package claude

import (
	"os"
	"path/filepath"
	"time"

	"cordon/internal/host"
)

// A refresh token can be used once, and the client that comes second is logged
// out. Clients with one folder take turns by a lock in it. Each project has a
// folder of its own, so the supervisors pass that lock between them and the host.
const (
	refreshLock = ".oauth_refresh.lock"
	insideLock  = configName + "/" + refreshLock
	holderName  = "refreshing" // in cordon's state: the home that has the host's lock

	dueAhead = 6 * time.Minute // the client refreshes five before the end

	// A client waits some 8 s for a lock, so a turn that goes unused must end well before.
	unusedTurn  = 4 * time.Second
	longestTurn = 15 * time.Second
	turnsApart  = time.Minute // a launch cannot keep the host's lock by asking again and again
)

// turn is a launch's part in one refresh.
type turn struct {
	holds, bars bool // the host's lock; its own client
	used        bool
	since       time.Time
	lastHeld    time.Time
	over        bool
}

func (l *Login) due() bool {
	return l.expires != 0 && time.Until(time.UnixMilli(l.expires)) < dueAhead
}

// TakeTurns is Sync that also keeps refreshes apart. A client that is starting
// is about to ask. While it reports a refresh as due, call it often.
func (l *Login) TakeTurns(clientStarts bool) (due bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := &l.turn
	if t.over {
		return false, nil
	}
	// Looked at before the copy, since a lock goes only once the new login is saved.
	var outsideHeld, insideHeld bool
	if clientStarts || l.due() {
		outsideHeld, insideHeld = heldByClient(filepath.Join(l.client.config, refreshLock)), heldByClient(filepath.Join(l.home.Dir(), insideLock))
	}
	err = l.sync()
	age := time.Since(t.since)
	switch {
	case !l.due():
		l.endTurn()
	case t.holds:
		if t.used = t.used || insideHeld; age > longestTurn || !insideHeld && (t.used || age > unusedTurn) {
			l.endTurn()
		}
	case t.bars:
		if !outsideHeld || age > longestTurn {
			l.endTurn()
		}
	case outsideHeld && !insideHeld, (clientStarts || insideHeld) && time.Since(t.lastHeld) > turnsApart:
		l.beginTurn(clientStarts || insideHeld)
		// Another launch may have finished its turn since the copy.
		if err = l.sync(); !l.due() {
			l.endTurn()
		}
	}
	return l.due(), err
}

// beginTurn takes the host's lock if that is wanted and free, or else makes this
// home's client wait for its holder. If it can do neither, clients are as without it.
func (l *Login) beginTurn(wanted bool) {
	state, outside := l.client.dirs.State, filepath.Join(l.client.config, refreshLock)
	unlock, err := host.Lock(state)
	if err != nil {
		return
	}
	defer unlock()
	t := &l.turn
	t.since, t.used = time.Now(), false
	if wanted && os.Mkdir(outside, 0o700) == nil {
		t.holds, t.lastHeld = true, t.since
		_ = host.WriteIn(state, holderName, []byte(l.holder()))
		return
	}
	if holder, _ := host.ReadFile(filepath.Join(state, holderName), 1<<16); string(holder) == l.holder() || !heldByClient(outside) {
		return // launches of one project share the client's own lock
	}
	if root, err := os.OpenRoot(l.home.Dir()); err == nil {
		t.bars = root.Mkdir(insideLock, 0o700) == nil
		root.Close()
	}
}

func (l *Login) holder() string {
	return l.home.State + " " + string(host.StampOf(filepath.Join(l.client.config, refreshLock)))
}

// endTurn cannot do harm by failing: a client takes over a lock that is left.
func (l *Login) endTurn() {
	if l.turn.holds {
		_ = os.Remove(filepath.Join(l.client.config, refreshLock))
	}
	if l.turn.bars {
		_ = l.home.Remove(insideLock)
	}
	l.turn.holds, l.turn.bars = false, false
}

// Close gives up any lock, for good.
func (l *Login) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endTurn()
	l.turn.over = true
}

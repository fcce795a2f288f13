package snapshot

import (
	"context"
	"errors"
	"sync"
	"time"
)

// A snapshot older than this is taken again at the first tool call, since the user may have edited on.
const recent = 2 * time.Second

// ErrNotReady means that the snapshot is still being taken.
var ErrNotReady = errors.New("the project is still being saved")

// Gate holds a launch's tool calls until there is a snapshot.
type Gate struct {
	// Save takes the snapshot. It is called again after it has failed.
	Save func(context.Context) error

	mu     sync.Mutex
	last   *run
	called bool // a tool call has come
	closed bool
}

type run struct {
	done   chan struct{}
	cancel func()
	err    error
	ended  time.Time
}

// Start begins the snapshot ahead of the first tool call.
func (g *Gate) Start() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.last == nil {
		g.begin()
	}
}

func (g *Gate) begin() {
	ctx, cancel := context.WithCancel(context.Background())
	r := &run{done: make(chan struct{}), cancel: cancel}
	if g.last = r; g.closed {
		cancel()
	}
	go func() {
		defer close(r.done)
		defer cancel()
		if r.err = ctx.Err(); r.err == nil {
			r.err = g.Save(ctx)
		}
		r.ended = time.Now().Round(0) // by the wall clock, which goes on while a laptop sleeps
	}()
}

func (r *run) over() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// Pass returns nil once the project is saved, and waits for that no longer than patience.
func (g *Gate) Pass(patience time.Duration) error {
	g.mu.Lock()
	if r := g.last; r == nil || r.over() && (r.err != nil || !g.called && time.Since(r.ended) > recent) {
		g.begin()
	}
	r := g.last
	g.called = true
	g.mu.Unlock()
	if r.over() {
		return r.err
	}
	select {
	case <-r.done:
		return r.err
	case <-time.After(patience):
		return ErrNotReady
	}
}

// Close stops a snapshot that no tool call needs any more. It returns why tool
// calls were refused, if they were to the end.
func (g *Gate) Close() error {
	g.mu.Lock()
	r, called := g.last, g.called
	g.closed = true
	g.mu.Unlock()
	if r == nil {
		return nil
	}
	r.cancel()
	select {
	case <-r.done:
	case <-time.After(20 * time.Millisecond): // the next snapshot tidies up
	}
	switch {
	case !called:
		return nil
	case !r.over() || errors.Is(r.err, context.Canceled):
		return ErrNotReady
	}
	return r.err
}

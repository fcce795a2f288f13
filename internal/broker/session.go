package broker

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"cordon/internal/audit"
	"cordon/internal/broker/link"
	"cordon/internal/policy"
)

// These bound the memory that the inside can make the supervisor hold.
const (
	maxSessions = 8
	maxCalls    = 16 // at once; more wait unread
	maxLine     = link.MaxArguments + 64<<10
	maxExpected = 512
)

// Serve answers cordon-mcp until the stream ends, and then takes back its questions.
func (b *Broker) Serve(stream io.ReadWriter, role string) {
	if err := b.serve(stream, role); err != nil {
		b.site.Record(audit.Event{Kind: audit.KindBroker, Outcome: audit.Refused, Subject: "session", Detail: err.Error(), Call: audit.Call{Role: role}})
	}
}

func (b *Broker) serve(stream io.ReadWriter, role string) error {
	select {
	case b.sessions <- struct{}{}:
		defer func() { <-b.sessions }()
	default:
		return fmt.Errorf("%d sessions are open already", maxSessions)
	}
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, end := context.WithCancel(context.Background())
	defer end()
	var sending sync.Mutex
	var cancels sync.Map // of context.CancelFunc, by ID
	out, lines := json.NewEncoder(stream), bufio.NewScanner(stream)
	out.SetEscapeHTML(false)
	lines.Buffer(nil, maxLine)
	_ = out.Encode(Manifest()) // a stream that is broken also ends the loop
	for lines.Scan() {
		var request link.Request
		if json.Unmarshal(lines.Bytes(), &request) != nil {
			return errors.New("a message is not a request")
		}
		if request.Cancel {
			if cancel, ok := cancels.Load(request.ID); ok {
				cancel.(context.CancelFunc)()
			}
			continue
		}
		b.calls <- struct{}{}
		ctx, cancel := context.WithCancel(ctx)
		cancels.Store(request.ID, cancel)
		calls.Go(func() {
			defer func() { <-b.calls }()
			defer cancel()
			reply := b.Call(ctx, role, request)
			cancels.Delete(request.ID)
			sending.Lock()
			defer sending.Unlock()
			_ = out.Encode(reply)
		})
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a message is past the limit of %d MiB", link.MaxArguments>>20)
	}
	return nil
}

// unseenRole is that of a call which the guard should have seen. No policy can list it.
const unseenRole = "(unknown)"

// callers remembers who is about to make each call.
type callers struct {
	guarded bool

	mu            sync.Mutex
	recent, older map[string]string // two generations, since some calls are for other servers
}

// Expect takes the guard's word on which subagent makes a call, or "" for none.
func (b *Broker) Expect(useID, subagent string) {
	c := &b.callers
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.recent == nil || len(c.recent) >= maxExpected {
		c.recent, c.older = map[string]string{}, c.recent
	}
	c.recent[useID] = RoleOf(subagent)
}

// RoleOf returns the role of a subagent's type, or for "" of the conversation itself.
func RoleOf(subagent string) string {
	if subagent == "" {
		return policy.MainRole
	}
	return subagent
}

// role never lets a call out of the role that its session was given.
func (c *callers) role(session, useID string) string {
	if !c.guarded || session != policy.MainRole || useID == "" {
		return session
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, generation := range []map[string]string{c.recent, c.older} {
		if role, ok := generation[useID]; ok {
			return role
		}
	}
	return unseenRole
}

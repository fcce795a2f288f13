package main

import (
	"context"
	"encoding/json"
	"io"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cordon/internal/broker/link"
)

// useIDKey is where Claude Code names a call as its hooks saw it.
const useIDKey = "claudecode/toolUseId"

// relay lets calls share one stream, since some wait for the user.
type relay struct {
	lastID  atomic.Uint64
	waiting sync.Map // of chan link.Reply, by ID
	ended   chan struct{}

	sending sync.Mutex
	out     *json.Encoder
}

func newRelay(stream io.Writer) *relay {
	r := &relay{out: json.NewEncoder(stream), ended: make(chan struct{})}
	r.out.SetEscapeHTML(false) // which would make arguments grow past the size that was checked
	return r
}

func (r *relay) send(request link.Request) error {
	r.sending.Lock()
	defer r.sending.Unlock()
	return r.out.Encode(request)
}

func (r *relay) deliver(replies *json.Decoder) error {
	defer close(r.ended)
	for {
		var reply link.Reply
		if err := replies.Decode(&reply); err != nil {
			return err
		}
		if waiter, ok := r.waiting.LoadAndDelete(reply.ID); ok {
			waiter.(chan link.Reply) <- reply
		}
	}
}

func (r *relay) call(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	request := link.Request{ID: r.lastID.Add(1), Tool: call.Params.Name, Arguments: call.Params.Arguments}
	request.UseID, _ = call.Params.Meta[useIDKey].(string)
	if len(request.Arguments)+len(request.UseID) > link.MaxArguments {
		request = link.Request{ID: request.ID, Tool: request.Tool, TooLarge: true}
	}
	waiter := make(chan link.Reply, 1)
	r.waiting.Store(request.ID, waiter)
	defer r.waiting.Delete(request.ID)
	if err := r.send(request); err != nil {
		return nil, err
	}
	select {
	case reply := <-waiter:
		result := &mcp.CallToolResult{IsError: reply.Refused}
		for _, text := range reply.Texts {
			result.Content = append(result.Content, &mcp.TextContent{Text: text})
		}
		return result, nil
	case <-r.ended:
		return nil, io.ErrUnexpectedEOF
	case <-ctx.Done():
		_ = r.send(link.Request{ID: request.ID, Cancel: true}) // or else its question runs out
		return nil, ctx.Err()
	}
}

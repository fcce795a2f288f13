package gateway

import (
	"errors"
	"io"
	"time"
)

const (
	maxHead       = 256 << 10 // a TLS hello, or one request's headers
	usualHead     = 16 << 10
	maxLargeHeads = 16 // being read at once, which bounds memory
	headTimeout   = 2 * time.Minute
)

// head reads from a client, and limits what it takes between begin and end.
type head struct {
	client  io.Reader
	large   chan struct{} // the gateway's turns
	reading bool
	size    int
	hasTurn bool
}

func (h *head) begin() { h.reading, h.size = true, 0 }

func (h *head) end() {
	if h.reading = false; h.hasTurn {
		h.hasTurn = false
		<-h.large
	}
}

func (h *head) Read(p []byte) (int, error) {
	if !h.reading {
		return h.client.Read(p)
	}
	if h.size >= maxHead {
		return 0, errors.New("the headers are past the limit")
	}
	if h.size >= usualHead && !h.hasTurn {
		select {
		case h.large <- struct{}{}:
			h.hasTurn = true
		case <-time.After(headTimeout):
			return 0, errors.New("too many connections are sending large headers")
		}
	}
	n, err := h.client.Read(p[:min(len(p), maxHead-h.size)])
	h.size += n
	return n, err
}

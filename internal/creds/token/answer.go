package token

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// askForPlain leaves a server only the ways of packing an answer that can be read here.
func askForPlain(header http.Header) {
	coding := "identity"
	if strings.Contains(header.Get("Accept-Encoding"), "gzip") && header.Get("Range") == "" {
		coding = "gzip"
	}
	header.Set("Accept-Encoding", coding)
	header.Del("Sec-Websocket-Extensions")
}

// maskAnswer hides values in all that a server sent: errors quote its bytes too.
func maskAnswer(ctx context.Context, cancel func(), response *http.Response, err error, current func() *mask) (*http.Response, error) {
	m := current()
	if err != nil {
		if text := m.text(err.Error()); text != err.Error() {
			err = errors.New(text)
		}
		return nil, err
	}
	response.Status = m.text(response.Status)
	maskHeader(response.Header, m)
	maskHeader(response.Trailer, m)
	raw := response.Body
	body := &answerBody{masked: masked{from: raw, current: current}, raw: raw, cancel: cancel, response: response}
	if socket, switched := raw.(io.Writer); switched {
		context.AfterFunc(ctx, func() { raw.Close() }) // the transport has let go of it
		response.Body = struct {
			io.ReadCloser
			io.Writer
		}{body, socket}
		return response, nil
	}
	coding := strings.ToLower(strings.Join(response.Header.Values("Content-Encoding"), ","))
	switch {
	case m == nil || coding == "" || coding == "identity" || raw == http.NoBody || response.ContentLength == 0 || response.Request.Method == http.MethodHead:
	case coding == "gzip" || coding == "x-gzip":
		body.from, response.ContentLength = &unzipped{from: raw}, -1
		response.Header.Del("Content-Encoding")
		response.Header.Del("Content-Length")
	default:
		body.Close()
		return nil, fmt.Errorf("its answer is packed as %.20q, which was not asked for and cannot be checked for your token", coding)
	}
	response.Body = body
	return response, nil
}

func maskHeader(header http.Header, m *mask) {
	if m == nil {
		return
	}
	for name, values := range header {
		// A name has had its case changed.
		lower := strings.ToLower(name)
		if slices.ContainsFunc(m.forms, func(form []byte) bool { return strings.Contains(lower, strings.ToLower(string(form))) }) {
			delete(header, name)
		}
		for i, value := range values {
			values[i] = m.text(value)
		}
	}
}

type answerBody struct {
	masked
	raw      io.Closer
	cancel   func()
	response *http.Response
}

// Close ends the exchange first, or HTTP/2 would wait for an upload that the client has given up on.
func (b *answerBody) Close() error {
	b.cancel()
	return b.raw.Close()
}

func (b *answerBody) Read(p []byte) (int, error) {
	n, err := b.masked.Read(p)
	if err != nil {
		maskHeader(b.response.Trailer, b.current()) // which has just arrived
	}
	return n, err
}

// unzipped waits for gzip's own header only once the body is read, so the answer's headers go ahead.
type unzipped struct {
	from io.Reader
	gzip *gzip.Reader
}

func (u *unzipped) Read(p []byte) (n int, err error) {
	if u.gzip == nil {
		if u.gzip, err = gzip.NewReader(u.from); err != nil {
			return 0, err
		}
	}
	return u.gzip.Read(p)
}

package token

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"
)

// mask hides values behind asterisks. Lengths stay, since Content-Length, git's
// packets and WebSocket frames count bytes. A nil mask hides nothing.
type mask struct {
	forms   [][]byte
	longest int
}

// with returns a mask that also hides a value, in the forms in which servers repeat a header.
func (m *mask) with(value string) *mask {
	next := &mask{}
	if m != nil {
		if slices.ContainsFunc(m.forms, func(form []byte) bool { return string(form) == value }) {
			return m
		}
		next.forms, next.longest = slices.Clone(m.forms), m.longest
	}
	quoted, _ := json.Marshal(value) // a string always encodes
	inJSON := string(quoted[1 : len(quoted)-1])
	backslashed := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value)
	forms := []string{value, inJSON, backslashed, strings.ReplaceAll(backslashed, "/", `\/`), url.QueryEscape(value)}
	// In base64 a value has three looks, by where it starts. The letters at its ends depend on its neighbours.
	for before := range 3 {
		text := base64.RawStdEncoding.EncodeToString([]byte("  "[:before] + value))
		if own := text[(before*8+5)/6 : (before+len(value))*8/6]; len(own) >= shortestHeld {
			forms = append(forms, own)
		}
	}
	slices.Sort(forms)
	for _, form := range slices.Compact(forms) {
		next.forms, next.longest = append(next.forms, []byte(form)), max(next.longest, len(form))
	}
	return next
}

// hide masks in out what it finds in text, which has the same length.
func (m *mask) hide(out, text []byte) {
	if m == nil {
		return
	}
	for _, form := range m.forms {
		for at := 0; ; at++ {
			i := bytes.Index(text[at:], form)
			if i < 0 {
				break
			}
			at += i
			for j := range form {
				out[at+j] = '*'
			}
		}
	}
}

func (m *mask) text(s string) string {
	out := []byte(s)
	m.hide(out, []byte(s))
	return string(out)
}

// shortestHeld keeps a stream from stalling whenever a message happens to end
// with a value's first letters. So few can get through if a server splits it there.
const shortestHeld = 4

// unfinished returns how many bytes at the end of text may be the start of a value.
func (m *mask) unfinished(text []byte) int {
	if m == nil {
		return 0
	}
	for n := min(len(text), m.longest-1); n > 0; n-- {
		end := text[len(text)-n:]
		for _, form := range m.forms {
			if form[0] == end[0] && len(form) > n && bytes.HasPrefix(form, end) {
				return n
			}
		}
	}
	return 0
}

// masked passes a stream on as it comes, and holds back only what may be the start of a value.
type masked struct {
	from    io.Reader
	current func() *mask // a stream can outlast the first use of another value

	text, out []byte // the latest bytes, as they came and as they go
	sent, due int    // how much of out has gone, and may go
	open      int    // how much of the end may be the start of a value
	err       error
}

func (r *masked) Read(p []byte) (int, error) {
	for r.sent == r.due && r.err == nil && len(p) > 0 {
		done := len(r.text) - r.open
		var n int
		n, r.err = r.from.Read(p)
		r.text = append(slices.Delete(r.text, 0, done), p[:n]...)
		r.out = append(slices.Delete(r.out, 0, done), p[:n]...)
		r.sent -= done
		m := r.current()
		m.hide(r.out, r.text)
		r.open, r.due = m.unfinished(r.text), len(r.out)
		if r.open >= shortestHeld && !errors.Is(r.err, io.EOF) {
			r.due = max(r.sent, len(r.out)-r.open)
		}
	}
	n := copy(p, r.out[r.sent:r.due])
	if r.sent += n; r.sent < r.due {
		return n, nil
	}
	return n, r.err
}

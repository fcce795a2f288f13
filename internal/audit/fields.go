package audit

import (
	"encoding/binary"
	"strconv"
	"strings"

	"cordon/internal/voice"
)

const (
	maxField = 4096 // a path
	clipped  = "…"
)

// field is one named value of an entry: text, or else a number.
type field struct {
	name   string
	text   *string
	number *int
}

// fields names what is encrypted, once for writing, reading and showing. Names
// may be added, but never changed. encoding/json would reflect while a launch waits.
func (e *Entry) fields() []field {
	id := &e.Identity
	return []field{
		{name: "kind", text: (*string)(&e.Kind)},
		{name: "outcome", text: (*string)(&e.Outcome)},
		{name: "subject", text: &e.Subject},
		{name: "role", text: &e.Role},
		{name: "parameters", text: &e.Params},
		{name: "result-bytes", number: &e.Size},
		{name: "count", number: &e.Count},
		{name: "status", number: &e.Status},
		{name: "project", text: &e.Project},
		{name: "program", text: &e.Program},
		{name: "pid", number: &e.PID},
		{name: "engine", text: &e.Engine},
		{name: "policy", text: &e.PolicyHash},
		{name: "path", text: &id.LaunchPath},
		{name: "resolved", text: &id.ResolvedPath},
		{name: "version", text: &id.Version},
		{name: "sha256", text: &id.SHA256},
		{name: "group-kind", text: &id.GroupKind},
		{name: "group", text: &id.GroupName},
		{name: "signer", text: &id.SignerID},
		{name: "team", text: &id.SignerTeam},
		{name: "rule", text: &e.Rule},
		{name: "detail", text: &e.Detail},
		{name: "fix", text: &e.Fix},
	}
}

// get returns "" for a field that is not set.
func (f field) get() string {
	switch {
	case f.text != nil:
		return *f.text
	case *f.number != 0:
		return strconv.Itoa(*f.number)
	}
	return ""
}

func (f field) set(value string) {
	if f.text != nil {
		*f.text = voice.Printable(value)
	} else {
		*f.number, _ = strconv.Atoi(value)
	}
}

// encode writes names and values in turn, each after its length.
func (e Entry) encode() []byte {
	e.Detail = withoutURLSecrets(e.Detail)
	plain := make([]byte, 0, 512)
	for _, f := range e.fields() {
		if value := clip(f.get(), maxField); value != "" {
			plain = appendText(appendText(plain, f.name), value)
		}
	}
	return plain
}

// decode passes over names that a later release has added.
func (e *Entry) decode(plain []byte) (ok bool) {
	fields := e.fields()
	for len(plain) > 0 {
		name, rest, _ := cutText(plain)
		var value string
		if value, plain, ok = cutText(rest); !ok {
			return false
		}
		for _, f := range fields {
			if f.name == name {
				f.set(value)
			}
		}
	}
	return ok
}

func appendText(plain []byte, text string) []byte {
	return append(binary.AppendUvarint(plain, uint64(len(text))), text...)
}

func cutText(plain []byte) (text string, rest []byte, ok bool) {
	length, n := binary.Uvarint(plain)
	if n <= 0 || length > uint64(len(plain)-n) {
		return "", nil, false
	}
	return string(plain[n:][:length]), plain[n:][length:], true
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return text[:limit] + clipped
}

// withoutURLSecrets keeps only the scheme and host of any URL. Errors quote
// URLs, and their other parts can hold passwords and tokens.
func withoutURLSecrets(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	words := strings.Split(text, " ")
	for i, word := range words {
		if scheme, rest, found := strings.Cut(word, "://"); found {
			rest = rest[strings.LastIndexByte(rest, '@')+1:]
			if end := strings.IndexAny(rest, "/?#"); end >= 0 {
				rest = rest[:end] + "/" + clipped
			}
			words[i] = scheme + "://" + rest
		}
	}
	return strings.Join(words, " ")
}

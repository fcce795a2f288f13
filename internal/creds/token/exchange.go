package token

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"cordon/internal/creds"
	"cordon/internal/policy"
)

// exchange is one request that carries tokens, until its answer has ended.
type exchange struct {
	to     policy.Endpoint
	names  []string
	cancel func()
}

// Exchange sends a request with its stand-ins swapped, and masks the answer.
func (s *Swap) Exchange(to policy.Endpoint, request *http.Request, server http.RoundTripper) (*http.Response, error) {
	// A context without the request's values, one of which would pass 1xx answers on unmasked.
	ctx, cancel := context.WithCancel(context.Background())
	e := &exchange{to: to, cancel: cancel}
	context.AfterFunc(request.Context(), cancel)
	context.AfterFunc(ctx, func() { s.track(func() { delete(s.open, e) }) })
	request = request.WithContext(ctx)

	var used []*source
	for _, token := range s.Tokens {
		if !carries(request.Header, token.StandIn) {
			continue
		}
		s.track(func() {
			if e.names = append(e.names, token.Name); ctx.Err() == nil {
				s.open[e] = struct{}{}
			}
		})
		from, err := s.swapIn(request, to, token)
		if err != nil {
			return refusal(request, "cordon: refused token "+token.Name+" for "+to.String()+": "+err.Error()), nil //nolint:nilerr // the client gets it as a response
		}
		if from != nil {
			used = append(used, from)
		}
	}
	if s.Edits(to, request.URL.Scheme == "https") {
		askForPlain(request.Header)
	}
	response, err := server.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		for _, from := range used {
			from.doubt()
		}
	}
	return maskAnswer(ctx, cancel, response, err, func() *mask { return s.maskOf(to) })
}

// track guards what requests share, and makes it on first use.
func (s *Swap) track(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open, s.masks, s.sources = map[*exchange]struct{}{}, map[policy.Endpoint]*mask{}, map[origin]*source{}
		for _, grant := range s.grants { // a server may still have a value from an earlier launch
			s.hide(grant, strings.TrimSpace(s.originOf(grant).value))
		}
	}
	change()
}

func (s *Swap) maskOf(to policy.Endpoint) (m *mask) {
	s.track(func() { m = s.masks[to] })
	return m
}

// shortestKey tells a client's key from the filler, such as "ollama", that a
// local server takes. To mask that would garble the model's words.
const shortestKey = 12

// hide must be called through track.
func (s *Swap) hide(grant *policy.Rule, value string) {
	if to := grant.Terms().TokenEndpoint(); len(value) >= shortestKey || value != "" && rank(grant) != byDefault {
		s.masks[to] = s.masks[to].with(value)
	}
}

// swapIn puts one token into a request, and returns where its value came from.
func (s *Swap) swapIn(request *http.Request, to policy.Endpoint, token Token) (*source, error) {
	program, _, _ := strings.Cut(request.UserAgent(), " ")
	use := creds.Use{Grant: grantFor(s.Policy(), token.Name, to), Credential: "token " + token.Name, Target: to.String(), Process: program[:min(len(program), 60)]}
	refuse := func(why error) error {
		s.Ladder.Refuse(use, why, policy.Value{})
		return why
	}
	grant := use.Grant
	if grant == nil || !grant.Terms().TokenTravels(request.URL.Scheme == "https") {
		server := policy.Value{Kind: policy.Net, Host: to.Host, Port: to.Port}
		return nil, refuse(errors.New("no grant covers it; the user can run: cordon allow token " + token.Name + " --host " + request.URL.Scheme + "://" + server.String()))
	}
	use.Grant = asking(s.Policy(), grant)
	if err := s.Ladder.Permit(request.Context(), use); err != nil {
		return nil, err
	}
	from := s.sourceOf(grant)
	value, err := from.get()
	// A command may have waited long for the user.
	if err == nil && !s.stillGranted(s.Policy(), to, token.Name) {
		return nil, refuse(errors.New("it was revoked or locked meanwhile"))
	}
	if err != nil {
		if err = refuse(err); rank(grant) == byPreset { // which is also for those who have no token
			drop(request.Header, token.StandIn)
			err = nil
		}
		return nil, err
	}
	s.track(func() { s.hide(grant, value) })
	replace(request.Header, token.StandIn, value)
	return from, nil
}

func (s *Swap) stillGranted(p *policy.Policy, to policy.Endpoint, name string) bool {
	return grantFor(p, name, to) != nil && !creds.Locked(s.Dirs)
}

// Recheck ends the exchanges whose tokens are no longer granted, or are locked.
func (s *Swap) Recheck(p *policy.Policy) {
	s.track(func() {
		for e := range s.open {
			if slices.ContainsFunc(e.names, func(name string) bool { return !s.stillGranted(p, e.to, name) }) {
				e.cancel()
			}
		}
	})
}

// refusal is shaped so that programs show its text: git a plain one, and the clients of APIs one in JSON.
func refusal(request *http.Request, text string) *http.Response {
	kind, body := "text/plain; charset=utf-8", text+"\n"
	if strings.Contains(request.Header.Get("Accept"), "json") {
		quoted, _ := json.Marshal(text) // a string always encodes
		kind, body = "application/json", `{"type":"error","message":`+string(quoted)+`,"error":{"type":"permission_error","message":`+string(quoted)+"}}\n"
	}
	return &http.Response{
		StatusCode: http.StatusForbidden, Header: http.Header{"Content-Type": {kind}}, Request: request,
		ContentLength: int64(len(body)), Body: io.NopCloser(strings.NewReader(body)),
	}
}

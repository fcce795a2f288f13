package token

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
)

// credentialHeaders are the only places where a stand-in is swapped. A server
// may store or show any other part of a request.
var credentialHeaders = [...]string{"Authorization", "X-Api-Key", "Api-Key", "Private-Token", "X-Goog-Api-Key"}

// swapped returns a header's text with the value for the stand-in, which must be
// the whole credential: alone, after a scheme, or one half of a Basic pair.
func swapped(text, standIn, value string) (string, bool) {
	if text == standIn {
		return value, true
	}
	scheme, credential, _ := strings.Cut(text, " ")
	if credential = strings.TrimLeft(credential, " "); credential == standIn {
		return scheme + " " + value, true
	}
	if !strings.EqualFold(scheme, "Basic") {
		return text, false
	}
	pair, err := base64.StdEncoding.DecodeString(credential)
	user, password, found := strings.Cut(string(pair), ":")
	if err != nil || !found || user != standIn && password != standIn {
		return text, false
	}
	if user == standIn {
		user = value
	}
	if password == standIn {
		password = value
	}
	return scheme + " " + base64.StdEncoding.EncodeToString([]byte(user+":"+password)), true
}

func holding(standIn string) func(string) bool {
	return func(text string) bool {
		_, ok := swapped(text, standIn, "")
		return ok
	}
}

func carries(header http.Header, standIn string) bool {
	return slices.ContainsFunc(credentialHeaders[:], func(name string) bool { return slices.ContainsFunc(header[name], holding(standIn)) })
}

func replace(header http.Header, standIn, value string) {
	for _, name := range credentialHeaders {
		for i, text := range header[name] {
			header[name][i], _ = swapped(text, standIn, value)
		}
	}
}

func drop(header http.Header, standIn string) {
	for _, name := range credentialHeaders {
		if slices.ContainsFunc(header[name], holding(standIn)) {
			delete(header, name)
		}
	}
}

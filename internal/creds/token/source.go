package token

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"cordon/internal/host"
	"cordon/internal/policy"
)

const (
	maxValue = 16 << 10
	// rest is the least time between two fetches, so that an agent cannot flood
	// the user with a password manager's prompts.
	rest = 2 * time.Second
)

// origin says where a value is. Grants with the same origin share one fetch.
type origin struct {
	variable, value  string // read at launch
	command, keyring string
	file             string
	server           policy.Endpoint // whose entry in the file
}

func (s *Swap) originOf(grant *policy.Rule) origin {
	switch terms := grant.Terms(); {
	case terms.Token.From != "":
		return origin{file: terms.Token.From, server: terms.TokenEndpoint()}
	case terms.Token.Command != "" || terms.Token.Keyring != "":
		return origin{command: terms.Token.Command, keyring: terms.Token.Keyring}
	case !forGitHub(grant):
		return origin{variable: grant.Name, value: s.Getenv(grant.Name)}
	case gitHubVariable() != "":
		return origin{variable: grant.Name, value: gitHubVariable()}
	}
	return origin{command: gitHubCommand}
}

// has reports whether there may be a value, without fetching it.
func (s *Swap) has(o origin) bool {
	if o.command == gitHubCommand {
		return hasGitHubLogin(s.Dirs)
	}
	return o.variable == "" || o.value != ""
}

// Lacks says why a grant would have no value now, as far as that can be told without running anything.
func Lacks(dirs host.Dirs, grant *policy.Rule, getenv func(string) string) error {
	s := &Swap{Config: Config{Dirs: dirs, Getenv: getenv}}
	o := s.originOf(grant)
	if !s.has(o) {
		return errors.New(grant.Name + " is not set")
	}
	if o.command != "" || o.keyring != "" {
		return nil
	}
	_, err := o.fetch(dirs)
	return err
}

// source holds a value from its first use on, in memory only.
type source struct {
	fetch func() (string, error)

	mu      sync.Mutex
	value   string
	err     error
	fetched time.Time
	doubted bool
}

func (s *Swap) sourceOf(grant *policy.Rule) (from *source) {
	o := s.originOf(grant)
	s.track(func() {
		if from = s.sources[o]; from == nil {
			from = &source{fetch: func() (string, error) { return o.fetch(s.Dirs) }, doubted: true}
			s.sources[o] = from
		}
	})
	return from
}

func (s *source) get() (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.doubted && time.Since(s.fetched) > rest {
		s.value, s.err = s.fetch()
		s.fetched, s.doubted = time.Now(), s.err != nil
	}
	return s.value, s.err
}

// doubt has the next use fetch the value again, since it may have run out.
func (s *source) doubt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.doubted = true
}

// fetch never quotes what it read in an error, which the agent gets to see.
func (o origin) fetch(dirs host.Dirs) (value string, err error) {
	what := "$" + o.variable
	switch {
	case o.command != "":
		what = "the output of its command"
		value, err = runCommand(dirs, o.command)
	case o.keyring != "":
		what = "the keyring's entry"
		value, err = readKeyring(dirs, o.keyring)
	case o.file != "":
		what = "its entry in your " + o.file
		var entries []stored
		entries, err = readStored(dirs, o.file)
		for _, entry := range entries {
			if value == "" && entry.isFor(o.server) {
				value = entry.value
			}
		}
	default:
		value = o.value
	}
	// Password managers print notes after the first line.
	value, _, _ = strings.Cut(strings.TrimSpace(strings.TrimPrefix(value, "\uFEFF")), "\n")
	switch value = strings.TrimSpace(value); {
	case err != nil:
		return "", err
	case value == "":
		return "", fmt.Errorf("%s is empty or missing", what)
	case len(value) > maxValue:
		return "", fmt.Errorf("%s is longer than the limit of %d KiB", what, maxValue>>10)
	case !httpguts.ValidHeaderFieldValue(value):
		return "", fmt.Errorf("%s holds a control character", what)
	}
	return value, nil
}

package claude

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"cordon/internal/home"
	"cordon/internal/host"
)

const (
	credentialsName = ".credentials.json"
	loginKey        = "claudeAiOauth"
	maxCredentials  = 1 << 20
)

// Login keeps one login valid on the host and in a project. A refresh cancels
// the old token, so one made inside must reach the host, and the other way round.
type Login struct {
	client Client
	home   home.Home

	mu     sync.Mutex
	seen   host.Stamps
	failed bool
}

// Login returns the link between the host's login and a private home's.
func (c Client) Login(h home.Home) *Login { return &Login{client: c, home: h} }

// tokens is the part of a login that cordon reads.
type tokens struct {
	Access  string `json:"accessToken"`
	Refresh string `json:"refreshToken"`
	Expires int64  `json:"expiresAt"`
}

func tokensOf(file object) (t tokens) {
	if json.Unmarshal(file[loginKey], &t) != nil || t.Access == "" || t.Refresh == "" {
		return tokens{}
	}
	return t
}

func (t tokens) digest() string { return digest([]byte(t.Access + "\x00" + t.Refresh)) }
func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// Sync carries a change on either side to the other. It costs two stats when there is none.
func (l *Login) Sync() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	starting := l.seen == nil
	if !starting && !l.failed && !l.seen.Changed() {
		return nil
	}
	defer func() { l.failed = err != nil }()
	outside, inside := filepath.Join(l.client.config, credentialsName), filepath.Join(configName, credentialsName)
	l.seen = host.Stamps{}
	l.seen.Add(outside)
	l.seen.Add(filepath.Join(l.home.Dir(), inside))
	if l.seen[outside] == "" && l.seen[filepath.Join(l.home.Dir(), inside)] == "" {
		return nil
	}
	if !l.home.MayCopy(outside) {
		return l.home.Remove(inside)
	}
	unlock, err := host.Lock(l.client.dirs.State)
	if err != nil {
		return err
	}
	defer unlock()
	return l.exchange(outside, inside, starting)
}

func (l *Login) exchange(outside, inside string, starting bool) error {
	hostData, err := host.ReadFile(outside, maxCredentials)
	if err != nil && !host.Absent(err) {
		return err
	}
	// Digests of the host's file and its tokens, as they were last copied in.
	record, _ := host.ReadFile(filepath.Join(l.home.State, "login"), 1<<10)
	lastFile, lastTokens, _ := strings.Cut(string(record), " ")
	hostFile, insideFile := parseObject(hostData), parseObject(l.home.Read(inside))
	theirs, ours := tokensOf(hostFile), tokensOf(insideFile)
	renewed := ours != tokens{} && ours.digest() != lastTokens && ours.digest() != theirs.digest()
	hostUnchanged := theirs.digest() == lastTokens || lastTokens == "" && theirs == tokens{}
	if renewed && (hostUnchanged || theirs != tokens{} && ours.Expires > theirs.Expires) && len(insideFile[loginKey]) < maxCredentials/2 {
		hostFile[loginKey] = insideFile[loginKey]
		if hostData, err = json.Marshal(hostFile); err != nil {
			return err
		}
		if err := host.WriteFile(outside, hostData, 0o600); err != nil {
			return err
		}
		theirs = ours // the inside already has it, and may be writing the file again
	} else if digest(hostData) == lastFile && (!starting || ours == theirs) {
		return nil
	} else if hostData == nil {
		err = l.home.Remove(inside)
	} else {
		err = l.home.Write(inside, hostData)
	}
	if err != nil {
		return err
	}
	return host.WriteIn(l.home.State, "login", []byte(digest(hostData)+" "+theirs.digest()))
}

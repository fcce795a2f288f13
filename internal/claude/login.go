package claude

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"cordon/internal/home"
	"cordon/internal/host"
)

const (
	credentialsName   = ".credentials.json"
	insideCredentials = configName + "/" + credentialsName
	loginKey          = "claudeAiOauth"
	serversKey        = "mcpOAuth"
	maxCredentials    = 1 << 20
)

// Login keeps one login valid on the host and in a project. A refresh cancels
// the old token, so one made inside must reach the host, and the other way round.
type Login struct {
	client Client
	home   home.Home
	vault  vault

	mu      sync.Mutex
	seen    host.Stamps
	failed  bool
	expires int64 // of the shared login; 0 while there is none
	renewed bool
	turn    turn
}

// Login returns the link between the host's login and a private home's.
func (c Client) Login(h home.Home) *Login { return &Login{client: c, home: h, vault: c.vault()} }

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

// Renewed reports whether a login or a refresh made inside has reached the host.
func (l *Login) Renewed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.renewed
}

// FirstRun reports whether the user has neither a login nor been through the
// client's welcome. It asks the host, whose answer no launch can take back.
func (l *Login) FirstRun() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.expires != 0 {
		return false
	}
	data, _ := host.ReadFile(l.client.global, maxGlobal) // there is none at first
	return string(parseObject(withoutBOM(data))[welcomedKey]) != "true"
}

// Sync carries a change on either side to the other. It costs two stats when there is none.
func (l *Login) Sync() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sync()
}

// loginRecord is what was last copied in: digests of the host's file and of its
// tokens, and if the two sides then agreed, of their stamps, with the login's expiry.
type loginRecord struct{ file, tokens, stamps, expires string }

func (l *Login) record() loginRecord {
	data, _ := host.ReadFile(filepath.Join(l.home.State, "login"), 1<<10) // none at first
	fields := append(strings.Fields(string(data)), "", "", "", "")
	return loginRecord{fields[0], fields[1], fields[2], fields[3]}
}

func (l *Login) sync() (err error) {
	starting := l.seen == nil
	if !starting && !l.failed && !l.seen.Changed() {
		return nil
	}
	// A locked Keychain may ask for its password, so it is not tried every second.
	defer func() { l.failed = err != nil && !errors.Is(err, ErrKeychain) }()
	l.seen = host.Stamps{}
	var stamps string
	for _, path := range []string{l.vault.file, l.vault.keychain, filepath.Join(l.home.Dir(), insideCredentials)} {
		if path != "" {
			l.seen.Add(path)
			stamps += string(l.seen[path]) + " "
		}
	}
	if strings.TrimSpace(stamps) == "" {
		return nil
	}
	if !l.home.MayCopy(l.vault.file) {
		return l.home.Remove(insideCredentials)
	}
	stamps = digest([]byte(l.vault.file + stamps))
	if last := l.record(); last.stamps == stamps {
		l.expires, _ = strconv.ParseInt(last.expires, 10, 64)
		return nil
	}
	unlock, err := host.Lock(l.client.dirs.State)
	if err != nil {
		return err
	}
	defer unlock()
	return l.exchange(stamps, starting)
}

func (l *Login) exchange(stamps string, starting bool) error {
	hostData, err := l.vault.read()
	if err != nil {
		return err
	}
	last, hostFile, insideFile := l.record(), parseObject(hostData), parseObject(l.home.Read(insideCredentials))
	theirs, ours := tokensOf(hostFile), tokensOf(insideFile)
	renewed := ours != tokens{} && ours.digest() != last.tokens && ours.digest() != theirs.digest()
	hostUnchanged := theirs.digest() == last.tokens || last.tokens == "" && theirs == tokens{}
	// A client blanks its tokens when another has used them up.
	blanked := ours == tokens{} && insideFile[loginKey] != nil
	settled := ""
	switch {
	case renewed && (hostUnchanged || theirs != tokens{} && ours.Expires > theirs.Expires) && len(insideFile[loginKey]) < maxCredentials/2:
		hostFile[loginKey] = insideFile[loginKey]
		hostData, theirs = hostFile.encode(), ours // the inside already has it, and may be writing the file again
		err = l.vault.write(hostData)
		l.renewed = l.renewed || err == nil
	case digest(hostData) != last.file || ours != theirs && (starting || blanked):
		err = l.copyIn(hostData, insideFile[serversKey])
	case ours == theirs:
		settled = fmt.Sprint(" ", stamps, " ", theirs.Expires)
	}
	if err != nil {
		return err
	}
	l.expires = theirs.Expires
	return host.WriteIn(l.home.State, "login", []byte(digest(hostData)+" "+theirs.digest()+settled))
}

// copyIn keeps the sign-ins to MCP servers that were made inside.
func (l *Login) copyIn(hostData, insideServers []byte) (err error) {
	file := parseObject(hostData)
	theirs := file[serversKey]
	if servers := merge(insideServers, theirs, l.home.Base(serversKey)); !same(servers, theirs) {
		file[serversKey] = servers
		hostData = file.encode()
	}
	if hostData == nil {
		err = l.home.Remove(insideCredentials)
	} else {
		err = l.home.Write(insideCredentials, hostData)
	}
	if err != nil {
		return err
	}
	return l.home.SetBase(serversKey, theirs)
}

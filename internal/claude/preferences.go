package claude

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/home"
	"cordon/internal/host"
	"cordon/internal/voice"
)

// What flows back by itself: choices that run nothing, permit nothing and put no
// free text before the model. Older clients keep some of them in the state file.
const (
	displayKeys  = "theme editorMode verbose autoCompactEnabled preferredNotifChannel showTurnDuration terminalProgressBarEnabled"
	settingsKeys = displayKeys + " model effortLevel alwaysThinkingEnabled spinnerTipsEnabled prefersReducedMotion syntaxHighlightingDisabled timeFormat tui"
	globalKeys   = displayKeys + " lastOnboardingVersion " + welcomedKey
	welcomedKey  = "hasCompletedOnboarding"

	accountKey    = "oauthAccount"
	accountFields = "accountUuid emailAddress displayName organizationUuid organizationName organizationRole workspaceRole billingType"

	maxModels = 32
)

// Preferences carries the choices that the user makes inside to the host.
type Preferences struct {
	client Client
	home   home.Home

	mu          sync.Mutex
	seen        host.Stamps
	withAccount bool
}

// Preferences starts to watch a private home.
func (c Client) Preferences(h home.Home) *Preferences {
	p := &Preferences{client: c, home: h, seen: host.Stamps{}}
	p.seen.Add(filepath.Join(h.Dir(), insideSettingsName))
	p.seen.Add(filepath.Join(h.Dir(), globalName))
	return p
}

// Sync costs two stats while nothing changes. The account goes along only with
// a login that came from this home.
func (p *Preferences) Sync(withAccount bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if withAccount && !p.withAccount { // the account may have been saved before the login was
		p.seen[filepath.Join(p.home.Dir(), globalName)], p.withAccount = "", true
	}
	return errors.Join(
		p.carry(insideSettingsName, filepath.Join(p.client.config, settingsName), settingsChanges),
		p.carry(globalName, p.client.global, func(inside, base object) []change {
			changes := plainChanges(globalKeys, inside, base)
			if withAccount {
				changes = append(changes, accountChange(inside, base)...)
			}
			return changes
		}))
}

// change gives a member a new value, or with none removes it.
type change struct {
	path       []string
	was, value []byte
}

func plainChanges(keys string, inside, base object, parents ...string) (changes []change) {
	for key := range strings.FieldsSeq(keys) {
		if value := inside[key]; !same(value, base[key]) && (value == nil && key == "model" || isPlain(value)) && (key != welcomedKey || string(value) == "true") {
			changes = append(changes, change{append(slices.Clip(parents), key), base[key], value})
		}
	}
	return changes
}

// isPlain accepts a switch or a short name.
func isPlain(value []byte) bool {
	text := string(value)
	return text == "true" || text == "false" || isName(decode[string](value))
}

func isName(text string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:/@[]"
	return text != "" && len(text) <= 128 && strings.Trim(text, allowed) == "" && !strings.Contains(text, "..")
}

func settingsChanges(inside, base object) []change {
	if len(inside) == 0 {
		return nil // wiped or damaged, not chosen
	}
	changes := plainChanges(settingsKeys, inside, base)
	const key = "modelSettings"
	models, before := parseObject(inside[key]), parseObject(base[key])
	for _, name := range slices.Sorted(maps.Keys(models)) {
		if isName(name) && len(models) <= maxModels {
			changes = append(changes, plainChanges("effortLevel", parseObject(models[name]), parseObject(before[name]), key, name)...)
		}
	}
	return changes
}

func accountChange(inside, base object) []change {
	theirs, ours, account := parseObject(base[accountKey]), parseObject(inside[accountKey]), object{}
	for field := range strings.FieldsSeq(accountFields) {
		if text := decode[string](ours[field]); text != "" && len(text) <= 256 && voice.Printable(text) == text {
			account[field] = ours[field]
		}
	}
	if account["accountUuid"] == nil || same(ours["accountUuid"], theirs["accountUuid"]) && same(ours["organizationUuid"], theirs["organizationUuid"]) {
		return nil
	}
	return []change{{[]string{accountKey}, base[accountKey], account.encode()}}
}

func (p *Preferences) carry(name, outside string, changed func(inside, base object) []change) error {
	path := filepath.Join(p.home.Dir(), name)
	stamp := host.StampOf(path)
	if stamp == p.seen[path] {
		return nil
	}
	changes := changed(parseObject(withoutBOM(p.home.Read(name))), parseObject(p.home.Base(name)))
	// A file that the user has made read-only, as Nix does, is theirs to change.
	if err := unix.Access(outside, unix.W_OK); len(changes) > 0 && (err == nil || host.Absent(err)) && p.home.MayCopy(outside) {
		if err := p.save(name, outside, changes); err != nil {
			return voice.Advise(fmt.Errorf("could not save your choices in %s: %w", outside, err), "they stay in this project; correct that file, and choose again")
		}
	}
	p.seen[path] = stamp
	return nil
}

func (p *Preferences) save(name, outside string, changes []change) error {
	unlock, err := host.Lock(p.client.dirs.State)
	if err != nil {
		return err
	}
	defer unlock()
	if name == globalName {
		release, err := lockAsClient(outside + ".lock")
		if err != nil {
			return err
		}
		defer release()
	}
	data, err := host.ReadFile(outside, maxGlobal)
	if err != nil && !host.Absent(err) {
		return err
	}
	if len(bytes.TrimSpace(data)) == 0 {
		data = []byte("{}\n")
	}
	mark, doc, ok := splitMark(string(data))
	if !ok {
		return errors.New("it is not a JSON object")
	}
	base := container(parseObject(p.home.Base(name)).encode())
	for _, c := range changes {
		// Where both sides chose, the user's own edit stands. An account belongs to its login.
		if now := []byte(doc.at(c.path)); same(now, c.was) || same(now, c.value) || c.path[0] == accountKey {
			doc, base = doc.put(c.path, container(c.value)), base.put(c.path, container(c.value))
		}
	}
	if text := mark + string(doc); text != string(data) {
		if err := host.WriteFile(outside, []byte(text), 0o600); err != nil {
			return err
		}
	}
	return p.home.SetBase(name, []byte(base))
}

func (c container) at(path []string) container {
	for _, key := range path {
		c, _ = c.find(key)
	}
	return c
}

// put sets a nested member, unless something other than an object is in the way.
func (c container) put(path []string, value container) container {
	if len(path) > 1 {
		inner, _ := c.find(path[0])
		if inner = cmp.Or(inner, "{}"); inner[0] != '{' {
			return c
		}
		value = inner.put(path[1:], value)
	}
	return c.set(path[0], value)
}

// A client renews the folder that is its lock well within this time.
const lockLife = 20 * time.Second

// heldByClient reports whether a lock of the client's kind is there and alive.
func heldByClient(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && time.Since(info.ModTime()) < lockLife
}

// lockAsClient keeps an unconfined client from writing its state at the same time.
func lockAsClient(path string) (release func(), err error) {
	const pause, tries = 20 * time.Millisecond, 50
	for range tries {
		switch err := os.Mkdir(path, 0o700); {
		case err == nil:
			return func() { _ = os.Remove(path) }, nil
		case host.Absent(err) || errors.Is(err, fs.ErrExist) && !heldByClient(path):
			return func() {}, nil // no client has been here, or one died
		case !errors.Is(err, fs.ErrExist):
			return nil, err
		}
		time.Sleep(pause)
	}
	return nil, errors.New("another client holds " + path)
}

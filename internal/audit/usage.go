package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"sync"
	"time"

	"cordon/internal/host"
	"cordon/internal/policy"
)

const (
	usageName    = "used.json"
	usageVersion = 1
	usageDelay   = 5 * time.Second
	usageKept    = 400 * 24 * time.Hour
)

// LastUse is when a project last used each grant, and each of the broker's tools.
// The log has this too, but may be large, or readable only with a key that is
// elsewhere. Grants are named by a digest, since this file is not encrypted.
type LastUse struct {
	Version int                  `json:"version"`
	Times   map[string]time.Time `json:"times"`
}

func useKey(r *policy.Rule) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s", r.Kind, r.Value, r.Terms().Server))
	return hex.EncodeToString(sum[:12])
}

// ReadLastUse reads a project's state folder. A damaged file is only a record lost.
func ReadLastUse(dir string) (last LastUse) {
	data, err := host.ReadFile(filepath.Join(dir, usageName), 16<<20)
	if err != nil || json.Unmarshal(data, &last) != nil || last.Version != usageVersion || last.Times == nil {
		return LastUse{usageVersion, map[string]time.Time{}}
	}
	return last
}

// Grant returns the zero time for one that has not been used.
func (l LastUse) Grant(r *policy.Rule) time.Time { return l.Times[useKey(r)] }

// Tool is Grant for one of the broker's tools.
func (l LastUse) Tool(tool policy.Tool) time.Time { return l.Times[string(tool)] }

// Usage keeps LastUse up to date for one launch. Until a grant is used it touches no file.
type Usage struct {
	mu     sync.Mutex
	dir    string
	grants map[*policy.Rule]time.Time // nil when nothing waits
	tools  map[string]time.Time

	saving sync.Mutex
}

// Record takes any event. dir is called for the project's state folder.
func (u *Usage) Record(e Event, dir func() string) {
	grant := e.Verdict.Rule != nil && e.Verdict.Rule.Source.File != ""
	if e.Outcome != Allowed || !grant && e.Kind != KindBroker {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.grants == nil {
		u.dir, u.grants, u.tools = dir(), map[*policy.Rule]time.Time{}, map[string]time.Time{}
		time.AfterFunc(usageDelay, u.Save)
	}
	now := time.Now()
	if grant {
		u.grants[e.Verdict.Rule] = now
	}
	if e.Kind == KindBroker {
		u.tools[e.Subject] = now
	}
}

// Save writes what waits. If it cannot, the log still has it.
func (u *Usage) Save() {
	u.saving.Lock()
	defer u.saving.Unlock()
	u.mu.Lock()
	dir, grants, tools := u.dir, u.grants, u.tools
	u.grants = nil
	u.mu.Unlock()
	if grants == nil {
		return
	}
	unlock, err := host.Lock(dir)
	if err != nil {
		return
	}
	defer unlock()
	last := ReadLastUse(dir)
	maps.DeleteFunc(last.Times, func(_ string, at time.Time) bool { return time.Since(at) > usageKept })
	note := func(key string, at time.Time) {
		if at.After(last.Times[key]) {
			last.Times[key] = at.UTC().Truncate(time.Second)
		}
	}
	for rule, at := range grants {
		note(useKey(rule), at)
	}
	for tool, at := range tools {
		note(tool, at)
	}
	data, _ := json.Marshal(last) // times of this age always encode
	_ = host.WriteIn(dir, usageName, data)
}

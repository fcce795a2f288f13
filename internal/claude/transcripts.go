package claude

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf16"

	"cordon/internal/home"
	"cordon/internal/host"
	"cordon/internal/voice"
)

const (
	transcriptsName = "projects"
	maxFolderName   = 200 // the client cuts a longer one, and adds a hash
	markName        = "copied"
)

// Transcripts carries the conversations of one working folder between the host
// and a private home. Only that folder's, since a name below it can be another
// project's too: app/web and app-web have the same.
type Transcripts struct {
	outside, inside side
	state           string
	folder          string
	project         string
	mayCopy         func(string) bool
}

// Transcripts returns the link for launches that start in dir, within a project.
func (c Client) Transcripts(h home.Home, project, dir string) *Transcripts {
	return &Transcripts{
		outside: side{c.config, transcriptsName}, inside: side{h.Dir(), filepath.Join(configName, transcriptsName)},
		state: filepath.Join(h.State, "transcripts", host.Key(dir)), folder: folderName(dir), project: project, mayCopy: h.MayCopy,
	}
}

func folderName(dir string) string {
	var name []byte
	for _, unit := range utf16.Encode([]rune(dir)) {
		if lower := unit | 0x20; (lower < 'a' || lower > 'z') && (unit < '0' || unit > '9') {
			unit = '-'
		}
		name = append(name, byte(unit))
	}
	return string(name)
}

// Resumes reports whether the client's arguments may ask for an earlier conversation.
func Resumes(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		flag, _, _ := strings.Cut(arg, "=")
		short := strings.HasPrefix(flag, "-") && !strings.HasPrefix(flag, "--")
		return short && strings.ContainsAny(flag, "cr") || slices.Contains([]string{"--continue", "--resume", "--from-pr", "--session-id"}, flag)
	})
}

// In copies what the host has and the project lacks, until ctx ends. It names
// what can never be copied only if asked to, or every launch would.
func (t *Transcripts) In(ctx context.Context, nameRefused bool) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the launch is over
	}
	p := t.carry(ctx, t.outside, t.inside, time.Time{})
	if !nameRefused {
		p.refused = nil
	}
	return t.explain(p)
}

// Out copies only what was said since the last time, so that a conversation
// which the user deleted on the host does not come back.
func (t *Transcripts) Out() error {
	var since time.Time
	if data, err := host.ReadFile(filepath.Join(t.state, markName), 100); err == nil {
		_ = since.UnmarshalText(data) // else everything is compared
	}
	p := t.carry(context.Background(), t.inside, t.outside, since)
	if p.failed == nil && p.newest.After(since) {
		p.fail(host.WriteIn(t.state, markName, []byte(p.newest.Format(time.RFC3339Nano))))
	}
	return t.explain(p)
}

// side is a folder of transcript folders, below a root that no link may leave.
type side struct{ root, name string }

func (s side) path(name string) string { return filepath.Join(s.root, s.name, name) }

// pass is the outcome of one carry.
type pass struct {
	newest  time.Time
	refused []string // trying again would not help
	failed  []string
}

func (p *pass) fail(err error) {
	if errors.Is(err, errDiverged) || errors.Is(err, errTooLarge) {
		p.refused = append(p.refused, err.Error())
	} else if err != nil {
		p.failed = append(p.failed, err.Error())
	}
}

func (t *Transcripts) explain(p pass) error {
	causes := slices.Concat(p.failed, p.refused)
	if len(causes) == 0 {
		return nil
	}
	err := errors.New(strings.Join(causes[:min(3, len(causes))], "; "))
	return voice.Advise(err, "nothing is lost: each side keeps what it has, in "+t.outside.path("")+" and "+t.inside.path(""))
}

func (t *Transcripts) carry(ctx context.Context, from, to side, since time.Time) (p pass) {
	source, err := os.OpenRoot(from.root)
	if err != nil {
		return p // the client has not been used there
	}
	defer source.Close()
	start, names := time.Now(), t.list(source, from.name)
	if len(names) == 0 {
		return p
	}
	unlock, err := host.Lock(t.state)
	if p.fail(err); err != nil {
		return p
	}
	defer unlock()
	for _, name := range names {
		if ctx.Err() != nil {
			break
		}
		info, err := source.Lstat(filepath.Join(from.name, name))
		if err != nil || !info.Mode().IsRegular() || !info.ModTime().After(since) {
			continue
		}
		if at := info.ModTime(); at.After(p.newest) && at.Before(start) {
			p.newest = at
		}
		// Most are in step, and cost one more stat.
		if other, err := os.Lstat(to.path(name)); err == nil && other.Size() >= info.Size() {
			continue
		}
		if err := t.copy(source, filepath.Join(from.name, name), to, name); err != nil {
			p.fail(fmt.Errorf("conversation %s: %w", filepath.Base(name), err))
		}
	}
	return p
}

// list returns the transcripts of the working folder, each as FOLDER/FILE.
func (t *Transcripts) list(root *os.Root, dir string) (names []string) {
	folders := []string{t.folder}
	if len(t.folder) > maxFolderName {
		folders = slices.DeleteFunc(entries(root, dir), func(name string) bool { return !strings.HasPrefix(name, t.folder[:maxFolderName]) })
	}
	for _, folder := range folders {
		if !t.mayCopy(t.outside.path(folder)) {
			continue
		}
		for _, name := range entries(root, filepath.Join(dir, folder)) {
			if filepath.Ext(name) == ".jsonl" {
				names = append(names, filepath.Join(folder, name))
			}
		}
	}
	return names
}

// entries is empty for anything but a folder that can be read.
func entries(root *os.Root, dir string) []string {
	f, err := root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(-1)
	return names
}

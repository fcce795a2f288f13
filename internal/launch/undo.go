package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"cordon/internal/audit"
	"cordon/internal/claude"
	"cordon/internal/guard"
	"cordon/internal/policy"
	"cordon/internal/project"
	"cordon/internal/snapshot"
	"cordon/internal/voice"
)

const (
	// By then the client has started, and `claude --version` has ended.
	snapshotDelay = time.Second
	// The hook's stub gives up after 15 seconds, with no word on why.
	snapshotPatience = 10 * time.Second

	ruleSnapshot guard.Rule = "snapshot"
	kindUndo     audit.Kind = "undo"
)

// saver takes a launch's snapshot.
type saver struct {
	*live
	before   string
	presence *snapshot.Presence
	gate     snapshot.Gate
	omitted  atomic.Pointer[string] // what the user is yet to hear
}

func (l *live) undoFeature(request Request) feature {
	if l.Project.Root == "" {
		return feature{arrive: func() error {
			if request.Snapshot {
				return l.notAProject()
			}
			return nil
		}}
	}
	s := &saver{live: l, before: filepath.Base(request.Args[0])}
	s.gate.Save = s.saveUnlessOff
	f := feature{
		arrive: func() (err error) {
			s.presence, err = snapshot.Launching(l.Dirs, l.Project.Root)
			return voice.Advise(err, l.stateFix())
		},
		toolCall: s.hold,
		finish:   s.lastWords,
		release:  func() { s.presence.Leave() },
	}
	if request.Client {
		s.before = claude.Name
		f.start = func() error { time.AfterFunc(snapshotDelay, s.saveAhead); return nil }
	}
	if request.Snapshot {
		f.start, f.toolCall = s.saveFirst, nil
	}
	return f
}

func (s *Scope) notAProject() error {
	return voice.Advise(fmt.Errorf("%s is not a project, so it has no snapshots", s.Dirs.Short(s.Dir)), "change to a project's folder")
}

// saveAhead leaves it to the first tool call while another launch is at work:
// a snapshot for a launch that then does nothing would hide that one's.
func (s *saver) saveAhead() {
	if !s.presence.Beside() {
		s.gate.Start()
	}
}

func (s *saver) save(ctx context.Context) error {
	rules := snapshot.Rules{Ignores: snapshot.UserIgnores(s.Dirs), Hidden: slices.Clone(s.closed)}
	for _, rule := range s.access.Rules {
		if rule.Deny && rule.Kind == policy.Read && policy.Within(rule.Path, s.Project.Root) && !s.access.File(policy.Read, rule.Path).Allowed {
			rules.Hidden = append(rules.Hidden, rule.Path)
		}
	}
	store := snapshot.Open(s.Dirs, s.Project.Root, s.Project.Main)
	before := s.before
	if s.presence.Beside() {
		before += ", while another launch ran"
	}
	taken, news, err := store.Save(ctx, snapshot.Project(s.Project), rules, before)
	if errors.Is(err, snapshot.ErrOff) {
		return voice.Advise(err, "turn them on with: cordon undo --limit 2G")
	} else if err != nil {
		return voice.Advise(fmt.Errorf("cannot save the project for cordon undo: %w", err), s.stateFix()+", or do without: cordon undo --limit 0")
	}
	if s.presence.Saved(); news {
		s.omitted.Store(new(fmt.Sprintf("the snapshot for undo lacks %s; see: cordon undo --list", taken.Omitted)))
	}
	go func() {
		store.Sweep()
		if taken.Files > 1000 {
			debug.FreeOSMemory() // a launch may last for days
		}
	}()
	return nil
}

func (s *saver) saveUnlessOff(ctx context.Context) error {
	if err := s.save(ctx); !errors.Is(err, snapshot.ErrOff) {
		return err
	}
	return nil
}

// saveFirst is for a command that makes no tool calls to wait at.
func (s *saver) saveFirst() error {
	// The launch keeps these for its command. One that the caller ignores must stay so.
	ends := slices.DeleteFunc([]os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}, signal.Ignored)
	ctx, stop := signal.NotifyContext(context.Background(), append(ends, syscall.SIGQUIT)...)
	defer stop()
	defer time.AfterFunc(5*time.Second, func() { voice.Say(os.Stderr, "still saving the project") }).Stop()
	saved := make(chan error, 1)
	go func() { saved <- s.save(ctx) }() // which may wait for another launch's
	select {
	case <-ctx.Done():
		return errors.New("interrupted while saving the project")
	case err := <-saved:
		say(s.lastWords())
		return err
	}
}

func (s *saver) hold(_ []byte, verdict *guard.Verdict) {
	if !verdict.Allowed {
		return
	}
	err := s.gate.Pass(snapshotPatience)
	if err == nil {
		return
	}
	next := "Ask the user to fix this, then try again: " + voice.Fix(err)
	if errors.Is(err, snapshot.ErrNotReady) {
		next = "Nothing is wrong with the call: try again."
	}
	reason := fmt.Sprintf("cordon refused this call (rule %s): %v. %s", ruleSnapshot, err, next)
	*verdict = guard.Verdict{Tool: verdict.Tool, Rule: ruleSnapshot, Reason: voice.Printable(reason)}
}

func (s *saver) lastWords() (lines []string) {
	if err := s.gate.Close(); errors.Is(err, snapshot.ErrNotReady) {
		lines = append(lines, "no tool call ran, because "+err.Error()+"; to save it beforehand: cordon run --snapshot -- true")
	} else if err != nil {
		lines = append(lines, "no tool call ran: "+err.Error(), "fix: "+voice.Fix(err))
	}
	if line := s.omitted.Swap(nil); line != nil {
		lines = append(lines, *line)
	}
	return lines
}

// Snapshots is what `cordon undo` works on.
type Snapshots struct {
	*snapshot.Store
	scope *Scope
	rules snapshot.Rules
}

// Snapshots finds the project's. Once a repository's .git is gone, its folders
// look like projects of their own, or like part of the one around it.
func (s *Scope) Snapshots() (Snapshots, error) {
	if s.Project.Root == "" {
		return Snapshots{}, s.notAProject()
	}
	scope, store := *s, snapshot.Open(s.Dirs, s.Project.Root, s.Project.Main)
	for dir := range policy.Upward(s.Dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil || dir == s.Project.Root && store.Exists() {
			break
		}
		if other := snapshot.Open(s.Dirs, dir, dir); other.HadGit() {
			scope.Project, store = project.Project{Root: dir, Main: dir}, other
			break
		}
	}
	// The policy is not read: the launch that is being undone may have broken it.
	return Snapshots{store, &scope, snapshot.Rules{Ignores: snapshot.UserIgnores(s.Dirs), Hidden: s.closed}}, nil
}

// Preview says what putting a snapshot back would do. Number 0 chooses one.
func (s Snapshots) Preview(number int) (snapshot.Report, error) {
	return s.Store.Preview(s.rules, number)
}

// Idle fails while a launch runs in the project.
func (s Snapshots) Idle() error {
	presence, err := snapshot.Undoing(s.scope.Dirs, s.scope.Project.Root)
	presence.Leave()
	return err
}

// Undo puts a snapshot back, and returns what the user should hear beside the report.
func (s Snapshots) Undo(to snapshot.Snapshot, agreed *snapshot.Report) (report snapshot.Report, notes []string, err error) {
	presence, err := snapshot.Undoing(s.scope.Dirs, s.scope.Project.Root)
	if err != nil {
		return report, nil, err
	}
	defer presence.Leave()
	// The snapshot knows the project better than a wrecked .git does.
	scope := *s.scope
	scope.Project = project.Project(to.Project)
	// One that was taken beside a running launch may hold what that had planted.
	notes, err = scope.underReview(func() (err error) {
		report, err = s.Store.Undo(s.rules, to.Number, agreed)
		return err
	})
	if report.Saved != 0 {
		change := audit.Change{Kind: kindUndo, Subject: fmt.Sprint("snapshot ", to.Number), Detail: fmt.Sprint("what it replaced is snapshot ", report.Saved)}
		if err != nil {
			change.Detail += "; not finished"
		}
		err = errors.Join(err, s.scope.Note(change, true))
	}
	return report, notes, err
}

package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"cordon/internal/claude"
	"cordon/internal/home"
	"cordon/internal/plan"
	"cordon/internal/voice"
)

// How soon a refresh in one place holds back the clients elsewhere.
const turnInterval = 50 * time.Millisecond

// clientLink keeps the client's state in step with the host's.
type clientLink struct {
	*live
	request     Request
	private     home.Home
	login       *claude.Login
	preferences *claude.Preferences
	editors     editorLink
	handBack    func()
	began       time.Time
	takingTurns atomic.Bool
}

func (l *live) clientFeature(request Request) feature {
	c := &clientLink{live: l, request: request}
	return feature{
		arrive: func() error {
			if !request.Client {
				return nil
			}
			return claude.CheckForeground(request.Args)
		},
		prepare:  c.prepare,
		start:    c.start,
		services: map[string]service{browserService: (&browser{live: l}).open, clipboardService: (&clipboard{live: l}).paste},
		brief:    c.brief,
		tick:     c.tick,
		finish:   c.finish,
		release: func() {
			if c.login != nil {
				c.login.Close()
			}
		},
	}
}

func (s *Scope) planClient(p *plan.Plan, a *Access, draft Draft) error {
	p.Nested = s.nested(a)
	planDesktop(p, a, draft)
	return s.client.AddTo(p, draft.Client)
}

func (c *clientLink) prepare(p *plan.Plan) error {
	c.private, c.began = c.home(c.access), time.Now()
	c.login, c.preferences = c.client.Login(c.private), c.client.Preferences(c.private)
	err := c.takeTurns(c.request.Client)
	if errors.Is(err, claude.ErrKeychain) {
		reportLogin(err) // the project's own copy may still be good
		err = nil
	}
	// The client cannot log in without a listener, which on macOS no other launch gets unasked.
	p.MacOS.Listens = c.MacOS && c.request.Client && (claude.OnlyLogsIn(c.request.Args) || claude.Interactive(c.request.Args) && c.login.FirstRun())
	if c.request.Client && claude.Converses(c.request.Args) {
		say(c.setupProblems(c.access))
	}
	return voice.Advise(errors.Join(err, c.client.Setup().Save(c.private.State), c.editors.begin(c.live, p)), c.stateFix())
}

func (c *clientLink) start() error {
	c.editors.follow(c.live)
	c.handBack = c.shareConversations(c.request)
	return nil
}

// takeTurns syncs the login, and watches it closely while a refresh is due.
func (c *clientLink) takeTurns(clientStarts bool) error {
	due, err := c.login.TakeTurns(clientStarts)
	if due && c.takingTurns.CompareAndSwap(false, true) {
		go func() {
			defer c.takingTurns.Store(false)
			for due := true; due; due, _ = c.login.TakeTurns(false) {
				time.Sleep(turnInterval)
			}
		}()
	}
	return err
}

// tick leaves errors to finish, which tries again.
func (c *clientLink) tick() {
	_ = c.takeTurns(false)
	_ = c.preferences.Sync(c.login.Renewed())
	c.editors.follow(c.live)
}

func reportLogin(err error) {
	if err != nil {
		voice.Report(os.Stderr, fmt.Errorf("could not keep your login in step: %w", err))
	}
}

func (c *clientLink) finish() (lines []string) {
	reportLogin(c.login.Sync())
	c.login.Close()
	if err := c.preferences.Sync(c.login.Renewed()); err != nil {
		voice.Report(os.Stderr, err)
	}
	c.handBack()
	if effect := claude.StaysInside(c.request.Args); c.request.Client && effect != "" {
		lines = append(lines, effect+"; for all projects, run the same with "+voice.Word(c.access.Client.Path))
	}
	return append(lines, c.jobLines()...)
}

func (c *clientLink) jobLines() (lines []string) {
	const maxNamed = 3
	jobs := claude.UnfinishedJobs(c.private, c.began)
	for _, job := range jobs[:min(len(jobs), maxNamed)] {
		next := "it had saved no conversation yet, so start it again"
		if job.SavedIn(c.private) {
			next = "take it up with: claude --resume " + job.Session
		}
		lines = append(lines, fmt.Sprintf("background job %.40q cannot go on after its launch; %s", cmp.Or(job.Name, job.Intent), next))
	}
	if len(jobs) > maxNamed {
		lines = append(lines, fmt.Sprintf("and %d more; `claude agents` lists them", len(jobs)-maxNamed))
	}
	return lines
}

func (c *clientLink) brief() []string {
	lines := []string{
		"You run in cordon, a sandbox. You can write the project; the rest of the user's files, their credentials and most hosts are absent unless granted.",
		"Nothing in here can lift a refusal, so do not work around one. Ask the user to run `cordon allow KIND VALUE` in another terminal, " +
			"such as `cordon allow net example.com`: hosts (net, tcp, ssh) apply at once; read, write and env from the next launch.",
	}
	if c.MacOS && presetOn(c.access.Policy, presetClipboard) {
		lines = append(lines, "To see an image that the user has copied, save it with `xclip -o -t image/png > FILE`, and read that.")
	}
	return lines
}

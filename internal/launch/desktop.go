package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/claude"
	"cordon/internal/desktop"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

const (
	browserService   = "browser"
	clipboardService = "clipboard"

	kindPage      audit.Kind = "page"
	kindClipboard audit.Kind = "clipboard"

	// More pages than this in a minute are no person's doing.
	maxUnaskedPages = 5
	callbackWait    = time.Second
)

// planDesktop puts the helpers where programs look for a browser and for the clipboard.
func planDesktop(p *plan.Plan, a *Access, draft Draft) {
	add := func(name, service string) {
		tool := serviceTool(p, name, service)
		tool.Content = strings.TrimSuffix(tool.Content, "\n") + " </dev/null\n" // what is typed is not for them
		p.Tools = append(p.Tools, tool)
	}
	if ask.Desktop() || os.Getenv("BROWSER") != "" || os.Getenv("WSL_DISTRO_NAME") != "" {
		add("xdg-open", browserService)
		add("open", browserService)
		p.Command.Setenv("BROWSER", p.ToolDir()+"/xdg-open")
	}
	// Without the grant too, so that a paste is answered with the command that allows it.
	if presetOn(a.Policy, presetClipboard) || draft.Client && ask.Desktop() {
		add("xclip", clipboardService)
	}
}

// browser opens pages on the host.
type browser struct {
	*live
	guard   sync.Mutex
	agreed  []policy.Endpoint // for this launch
	unasked []time.Time
}

func (b *browser) open(args []string) (func(*net.UnixConn), error) {
	if len(args) != 1 {
		return nil, errors.New("give one http or https address to open on the host")
	}
	page, err := desktop.ParsePage(args[0])
	if err != nil {
		return nil, err
	}
	// The path and query may hold secrets.
	event := audit.Event{Kind: kindPage, Outcome: audit.Refused, Subject: page.Server.String()}
	if err = b.permit(page); err == nil {
		b.awaitServer(page.LocalPort())
		event.Outcome, err = audit.Allowed, desktop.Open(b.Dirs, page)
	}
	if err != nil && event.Outcome == audit.Allowed {
		event.Outcome = audit.Failed
	}
	b.record(event)
	return nil, err
}

func (b *browser) permit(page desktop.Page) error {
	p, _ := b.inForce()
	if rule := p.Connect(page.Server).Rule; rule != nil && rule.Deny {
		return fmt.Errorf("%s is refused by %s", page.Server, rule)
	}
	if b.needsNoQuestion(page) {
		return nil
	}
	answer, err := b.ask(context.Background(), ask.Question{
		Title:   "Open a page in your browser, which is outside the sandbox?",
		Facts:   []ask.Fact{{Label: "server", Value: page.Server.String()}, {Label: "address", Value: page.URL.String()}},
		Choices: []ask.Answer{ask.Once, ask.Launch},
	})
	if err != nil {
		return voice.Advise(fmt.Errorf("the page was not opened: %w", err), "give the user the address; questions wait in `cordon requests`")
	}
	if answer == ask.Launch {
		b.guard.Lock()
		defer b.guard.Unlock()
		b.agreed = append(b.agreed, page.Server)
	}
	return nil
}

func (b *browser) needsNoQuestion(page desktop.Page) bool {
	b.guard.Lock()
	defer b.guard.Unlock()
	b.unasked = slices.DeleteFunc(b.unasked, func(at time.Time) bool { return time.Since(at) > time.Minute })
	if len(b.unasked) >= maxUnaskedPages || !claude.IsLoginPage(page.URL) && !slices.Contains(b.agreed, page.Server) {
		return false
	}
	b.unasked = append(b.unasked, time.Now())
	return true
}

// awaitServer gives a listener that has just begun inside the time to appear on the host's loopback.
func (b *browser) awaitServer(port uint16) {
	for deadline := time.Now().Add(callbackWait); port != 0 && b.engine == plan.Namespace && time.Now().Before(deadline); time.Sleep(30 * time.Millisecond) {
		if hostListens(plan.Localhost4(), port) {
			return
		}
	}
}

// clipboard passes in the image that the user has copied.
type clipboard struct {
	*live
	guard sync.Mutex
	last  []byte // shared by all who read the same, which bounds memory
}

func (c *clipboard) paste(args []string) (func(*net.UnixConn), error) {
	paste, err := desktop.ParsePaste(args)
	if err != nil {
		return nil, err
	}
	grant := preset(presetClipboard)
	if verdict := c.access.Decide(grant); !verdict.Allowed {
		event := audit.Event{Kind: kindClipboard, Outcome: audit.Refused, Subject: "the clipboard", Verdict: verdict}
		if verdict.Grantable() {
			event.Grant = grant
		}
		c.record(event)
		return nil, voice.Advise(errors.New("the clipboard is not granted"), grant.Command("allow"))
	}
	c.guard.Lock()
	defer c.guard.Unlock()
	data, err := paste.Answer(c.Dirs)
	if err != nil {
		return nil, err
	}
	if !paste.List {
		c.record(audit.Event{Kind: kindClipboard, Outcome: audit.Allowed, Subject: "the clipboard", Detail: fmt.Sprintf("%s, %d bytes", paste.Type, len(data))})
		if !bytes.Equal(data, c.last) {
			c.last = data
		}
		data = c.last
	}
	return func(conn *net.UnixConn) { _, _ = conn.Write(data) }, nil
}

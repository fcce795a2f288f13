package launch

import (
	"os"
	"slices"
	"strconv"
	"time"

	"cordon/internal/claude"
	"cordon/internal/host"
	"cordon/internal/plan"
	"cordon/internal/policy"
)

const whyEditor = "your editor, by preset editor"

func rulesFor(editors []claude.Window) (rules []policy.Rule) {
	for _, e := range editors {
		rules = append(rules, policy.ByDefault(whyEditor).Rule(e.Grant()))
	}
	return rules
}

// editorRules is for macOS, where ports are fixed at launch. On Linux they follow the editor.
func (s *Scope) editorRules(chosen []policy.Rule) []policy.Rule {
	if !s.MacOS || !presetOn(policy.New(chosen, time.Now()), presetEditor) {
		return nil
	}
	return rulesFor(s.client.EditorWindows(s.Project.Root))
}

// editorLink shows the client the editor windows that have its project open.
type editorLink struct {
	on    bool
	seen  host.Stamps
	ports []policy.Rule
}

func (e *editorLink) begin(l *live, p *plan.Plan) error {
	if e.on = presetOn(l.access.Policy, presetEditor); !e.on {
		return claude.ShowWindows(l.home(l.access), nil)
	}
	editors := l.client.EditorWindows(l.Project.Root)
	if port := os.Getenv(claude.EditorPort); slices.ContainsFunc(editors, func(e claude.Window) bool { return strconv.Itoa(int(e.Port)) == port }) {
		p.Command.Setenv(claude.EditorPort, port)
	}
	// The extension is installed from outside.
	p.Command.Setenv("CLAUDE_CODE_IDE_SKIP_AUTO_INSTALL", "1")
	return claude.ShowWindows(l.home(l.access), editors)
}

// follow opens and closes ports as windows come and go, or die.
func (e *editorLink) follow(l *live) {
	if !e.on || l.MacOS {
		return
	}
	changed := e.seen == nil || e.seen.Changed()
	e.seen = host.Stamps{}
	e.seen.Add(l.client.EditorLocks())
	editors := l.client.EditorWindows(l.Project.Root)
	if ports := rulesFor(editors); !slices.Equal(ports, e.ports) {
		// A failure is tried again, and reported, as for any change of policy.
		_ = l.changePassing(func(rules []policy.Rule) []policy.Rule {
			return append(slices.DeleteFunc(rules, func(r policy.Rule) bool { return r.Source.Why == whyEditor }), ports...)
		})
		changed, e.ports = true, ports
	}
	if changed {
		_ = claude.ShowWindows(l.home(l.access), editors) // it worked at launch, so the launch has put something in the way
	}
}

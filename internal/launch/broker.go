package launch

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/term"

	"cordon/internal/ask"
	"cordon/internal/broker"
	"cordon/internal/broker/link"
	"cordon/internal/claude"
	"cordon/internal/guard"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// ruleFetch is the guard's rule for a fetch that the user did not agree to.
const ruleFetch guard.Rule = "new-host"

func (l *live) brokerFeature(request Request) feature {
	served := sync.OnceValue(func() *broker.Broker { return broker.New(&brokerSite{live: l}, l.Dirs, true) })
	attended := func() bool {
		return request.Client && claude.Interactive(request.Args) && term.IsTerminal(int(os.Stdout.Fd()))
	}
	var registered bool
	return feature{
		prepare: func(p *plan.Plan) error {
			// A program that cordon does not know as a release of the client may not know the flag.
			if l.evidence.Version == "" || !claude.TakesBroker(request.Args) {
				return nil
			}
			program, err := l.mcpProgram()
			if registered = err == nil; registered {
				p.Command.Args = claude.WithBroker(p.Command.Args, []string{program, "door", p.Door(), policy.MainRole})
			} else {
				voice.Report(os.Stderr, err)
			}
			return nil
		},
		services: map[string]service{link.Service: func(args []string) (func(*net.UnixConn), error) {
			if len(args) != 1 {
				return nil, errors.New("the broker takes one role")
			}
			return func(conn *net.UnixConn) { served().Serve(conn, args[0]) }, policy.CheckRole(args[0])
		}},
		brief: func() (lines []string) {
			if p, _ := l.inForce(); registered {
				lines = broker.Briefing(p)
			}
			// With no dialog, nothing else would show the user that a question waits.
			if attended() && !ask.Desktop() {
				lines = append(lines, "a "+claude.Fetch+" to a new host waits for the user; before one, tell them to answer with `cordon requests` in another terminal")
			}
			return lines
		},
		toolCall: func(payload []byte, verdict *guard.Verdict) {
			switch {
			case !verdict.Allowed:
			case claude.OfServer(verdict.Tool): // under any name, since the user may have added `cordon broker`
				caller := claude.CallerOf(payload)
				served().Expect(caller.UseID, caller.Agent)
			case verdict.Tool == claude.Fetch && attended():
				if reason, fix := served().Fetch(broker.RoleOf(claude.CallerOf(payload).Agent), claude.FetchedURL(payload)); reason != "" {
					*verdict = guard.Verdict{Tool: verdict.Tool, Rule: ruleFetch, Reason: reason, Grant: fix}
				}
			}
		},
	}
}

func (s *Scope) mcpPath() string { return filepath.Join(filepath.Dir(s.Self), link.Program) }

func (s *Scope) mcpProgram() (string, error) {
	if _, err := os.Stat(s.mcpPath()); err != nil {
		return "", voice.Advise(errors.New("the broker is not available, since "+s.mcpPath()+" is missing"), "build all of cordon's programs, and install them again")
	}
	return s.mcpPath(), nil
}

// planBroker shares cordon-mcp with the client. Once installed, it can be read anyway.
func (s *Scope) planBroker(p *plan.Plan, a *Access, draft Draft) error {
	if !draft.Client {
		return nil
	}
	place, err := s.Resolve(s.mcpPath())
	if err != nil || !place.Exists || a.File(policy.Read, place.Path).Allowed {
		return err
	}
	p.Paths = slices.DeleteFunc(p.Paths, func(other plan.Path) bool { return other.Path == place.Path })
	p.Paths = append(p.Paths, plan.Path{Path: place.Path, Access: plan.Read, Why: "the broker's MCP server"})
	return nil
}

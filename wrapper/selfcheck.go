package wrapper

import (
	"fmt"
	"slices"
	"syscall"

	"cordon/internal/kernel"
	"cordon/internal/voice"
	"cordon/internal/wire"
)

const selfCheckFix = "cordon cannot confine a program on this machine as it is; `cordon verify` and docs/troubleshooting.md say more"

// trial is a probe, and what the kernel must answer.
type trial struct {
	wire.Probe
	what     string
	refusals []syscall.Errno // none: it must work
	granted  bool            // it is about a folder of the host that the policy shares
}

func mustWork(what string, probe wire.Probe) trial { return trial{Probe: probe, what: what} }

func mustFail(what string, probe wire.Probe, refusals ...syscall.Errno) trial {
	return trial{Probe: probe, what: what, refusals: refusals}
}

// judge accepts only the answers that it expects: a timeout or an odd error
// proves nothing.
func judge(trials []trial, results []syscall.Errno) error {
	if len(results) != len(trials) {
		return voice.Advise(fmt.Errorf("%w: %d of %d probes were answered", ErrUnconfined, len(results), len(trials)), selfCheckFix)
	}
	for i, t := range trials {
		var surprise string
		switch got := results[i]; {
		case t.refusals == nil && got == 0, slices.Contains(t.refusals, got):
			continue
		case t.refusals == nil && t.granted:
			err := fmt.Errorf("%w: the grant to %s has no effect on %s: %w", ErrUnconfined, t.what, kernel.FilesystemOf(t.Text), got)
			return voice.Advise(err, "move that folder to a local Linux or macOS filesystem; in WSL, out of /mnt/c and into your Linux home")
		case t.refusals == nil:
			surprise = fmt.Sprintf("the sandbox could not %s: %v", t.what, got)
		case got == 0:
			surprise = "the sandbox could " + t.what
		default:
			surprise = fmt.Sprintf("an attempt to %s ended in %q, which is no refusal", t.what, got)
		}
		return voice.Advise(fmt.Errorf("%w: %s", ErrUnconfined, surprise), selfCheckFix)
	}
	return nil
}

package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"cordon/internal/claude"
	"cordon/internal/voice"
)

// Long enough for the launch to finish first, and too short to type /resume.
const importDelay = 200 * time.Millisecond

// shareConversations brings in the host's conversations and prompts, and returns
// what takes the launch's conversations out. A launch waits only for those that it resumes.
func (l *live) shareConversations(request Request) (finish func()) {
	if !request.Client || l.Project.Root == "" {
		return func() {}
	}
	private := l.home(l.access)
	transcripts := l.client.Transcripts(private, l.Project.Root, l.Dir)
	var said error
	report := func(err error) {
		if err != nil && (said == nil || err.Error() != said.Error()) {
			voice.Report(os.Stderr, fmt.Errorf("could not share all conversations with the client outside: %w", err))
			said = err
		}
	}
	wanted := claude.Resumes(request.Args[1:])
	if wanted != (claude.Wanted{}) {
		report(transcripts.InFor(wanted))
	}
	before, imported := transcripts.Stamp(), make(chan error, 1)
	ctx, cancel := context.WithCancel(context.Background())
	timer := time.AfterFunc(importDelay, func() {
		imported <- errors.Join(l.client.ImportHistory(ctx, private, l.Project.Root), transcripts.In(ctx))
	})
	return func() {
		cancel()
		if !timer.Stop() {
			report(<-imported)
		} else if wanted == (claude.Wanted{}) && transcripts.Stamp() == before {
			return // it began no conversation, and had no time to take one up
		}
		report(transcripts.Out())
	}
}

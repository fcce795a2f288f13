package launch

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"cordon/internal/claude"
	"cordon/internal/voice"
)

// Long enough for the launch to finish first, and too short to type /resume.
const importDelay = 200 * time.Millisecond

// shareConversations brings in the host's conversations, and returns what takes
// the launch's out. Only a launch that resumes one waits for the copy.
func (l *live) shareConversations(request Request) (finish func()) {
	if !request.Client || l.Project.Root == "" {
		return func() {}
	}
	transcripts := l.client.Transcripts(l.home(l.access), l.Project.Root, l.Dir)
	ctx, cancel := context.WithCancel(context.Background())
	resumes := claude.Resumes(request.Args[1:])
	bringIn := sync.OnceValue(func() error { return transcripts.In(ctx, resumes) })
	report := func(err error) {
		if err != nil {
			voice.Report(os.Stderr, fmt.Errorf("could not share all conversations with the client outside: %w", err))
		}
	}
	if resumes {
		report(bringIn())
		bringIn = func() error { return nil }
	}
	time.AfterFunc(importDelay, func() { _ = bringIn() })
	return func() {
		cancel()
		report(bringIn())
		report(transcripts.Out())
	}
}

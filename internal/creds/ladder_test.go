package creds

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"cordon/internal/ask"
	"cordon/internal/audit"
	"cordon/internal/host"
	"cordon/internal/policy"
)

func TestUsesShareAQuestionThatOutlastsTheFirst(t *testing.T) {
	dirs := host.Dirs{State: t.TempDir()}
	synctest.Test(t, func(t *testing.T) {
		var desk ask.Desk
		ladder := Ladder{Dirs: dirs, Ask: desk.Ask, Record: func(audit.Event) {}, Granted: func(*policy.Rule) bool { return true }}
		use := Use{Grant: new(policy.Rule{}.With(policy.Terms{Ask: policy.AskLaunch}))}
		first, giveUp := context.WithCancel(t.Context())
		outcomes := make(chan error)
		for _, ctx := range []context.Context{first, t.Context(), t.Context()} {
			go func() { outcomes <- ladder.Permit(ctx, use) }()
			synctest.Wait()
		}
		giveUp()
		require.ErrorIs(t, <-outcomes, ask.ErrNoAnswer)
		synctest.Wait()
		require.Len(t, desk.Open(), 1)
		require.NoError(t, desk.Answer(desk.Open()[0].ID, ask.Launch))
		require.NoError(t, <-outcomes)
		require.NoError(t, <-outcomes)
		require.NoError(t, ladder.Permit(t.Context(), use))
	})
}

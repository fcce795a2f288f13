package snapshot

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// slowGate counts its snapshots, each of which takes so long and ends with the next of errs.
func slowGate(takes time.Duration, errs ...error) (*Gate, *int) {
	runs := 0
	return &Gate{Save: func(ctx context.Context) error {
		runs++
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(takes):
		}
		if runs <= len(errs) {
			return errs[runs-1]
		}
		return nil
	}}, &runs
}

func TestGateRefusesUntilTheSnapshotIsReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, runs := slowGate(25 * time.Second)
		require.ErrorIs(t, g.Pass(10*time.Second), ErrNotReady)
		require.ErrorIs(t, g.Pass(10*time.Second), ErrNotReady)
		require.NoError(t, g.Pass(10*time.Second))
		time.Sleep(time.Hour)
		g.Start()
		require.NoError(t, g.Pass(0))
		require.NoError(t, g.Close())
		require.Equal(t, 1, *runs, "a later snapshot would hold the agent's work")
	})
}

func TestGateSavesAgainWhatTheUserMayHaveEdited(t *testing.T) {
	for idle, want := range map[time.Duration]int{time.Second: 1, time.Minute: 2} {
		synctest.Test(t, func(t *testing.T) {
			g, runs := slowGate(time.Millisecond)
			g.Start()
			time.Sleep(idle)
			require.NoError(t, g.Pass(time.Second))
			require.Equal(t, want, *runs)
		})
	}
}

func TestGateTriesAgainAfterAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		full := errors.New("disk full")
		g, _ := slowGate(time.Millisecond, full)
		require.ErrorIs(t, g.Pass(time.Second), full)
		require.NoError(t, g.Pass(time.Second))
	})
}

func TestClosingTheGateDoesNotWaitForTheSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _ := slowGate(time.Hour)
		start := time.Now()
		g.Start()
		require.NoError(t, g.Close())
		require.Zero(t, time.Since(start))
		require.Error(t, g.Pass(time.Second))
	})
}

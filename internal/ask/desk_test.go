package ask

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// asking puts a question, and returns its id and where its outcome will be.
func asking(t *testing.T, d *Desk) (string, <-chan error) {
	outcome := make(chan error, 1)
	go func() {
		_, err := d.Ask(t.Context(), Question{Choices: []Answer{Once}})
		outcome <- err
	}()
	synctest.Wait()
	if open := d.Open(); len(open) > 0 {
		return open[len(open)-1].ID, outcome
	}
	return "", outcome
}

func TestOnlyAYesInTimeIsAYes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d Desk
		id, outcome := asking(t, &d)
		require.ErrorContains(t, d.Answer(id, Project), "takes one of [once]")
		require.NoError(t, d.Answer(id, Once))
		require.NoError(t, <-outcome)
		require.ErrorContains(t, d.Answer(id, Once), "is waiting")

		id, outcome = asking(t, &d)
		require.NoError(t, d.Answer(id, No))
		require.ErrorIs(t, <-outcome, ErrDeclined)

		id, outcome = asking(t, &d)
		require.ErrorIs(t, <-outcome, ErrNoAnswer)
		require.Error(t, d.Answer(id, Once))
	})
}

func TestOnlyUnwantedQuestionsAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d Desk
		for _, answer := range []Answer{Once, Once, No} {
			for range maxUnwanted {
				id, _ := asking(t, &d)
				require.NoError(t, d.Answer(id, answer))
			}
		}
		_, outcome := asking(t, &d)
		require.ErrorIs(t, <-outcome, ErrTooMany)
		time.Sleep(limitWindow + time.Second)
		id, _ := asking(t, &d)
		require.NoError(t, d.Answer(id, Once))
	})
}

func TestADialogThatFailsLeavesTheQuestionOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := Desk{Dialog: func(context.Context, Question) Answer { return "" }}
		id, outcome := asking(t, &d)
		require.NoError(t, d.Answer(id, Once))
		require.NoError(t, <-outcome)
	})
}

func TestTheAgentsWordsStayText(t *testing.T) {
	q := Question{Title: "Allow?", Facts: []Fact{{"url", "a\n  project safe"}}, Claim: "\"\n<b>\x1b[2J\\074"}
	text := strings.Join(q.Lines(), "\n")
	require.Equal(t, 2, strings.Count(text, "\n"))
	require.NotContains(t, text, "\x1b")
	for _, program := range dialogPrograms(text, []Answer{No}) {
		if args := strings.Join(program.Args, " "); !strings.HasSuffix(program.Name, "osascript") {
			require.NotContains(t, args, "<b>")
			require.NotContains(t, args, `\`)
		}
	}
}

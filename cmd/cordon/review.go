package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/ask"
	"cordon/internal/launch"
	"cordon/internal/review"
	"cordon/internal/voice"
)

type reviewOptions struct{ accept, drop, all, dropped, json bool }

func reviewCommand() *cobra.Command {
	var o reviewOptions
	cmd := &cobra.Command{
		Use:   "review [ID|PATH...]",
		Short: "Accept or drop what launches left that could run outside the sandbox",
		Long: "Show each change that was held back as a diff, and on a terminal ask whether to accept or drop it.\n" +
			"A dropped change can be accepted for 30 days.",
		Example: "  cordon review\n  cordon review --json\n  cordon review --accept .mcp.json\n  cordon review --drop --all\n  cordon review --dropped",
		ValidArgsFunction: completeIn(func(scope *launch.Scope, _ []string) (words []string) {
			desk := scope.ReviewDesk()
			changes, _ := desk.Shelf.List(o.dropped) // then there is nothing to offer
			for _, change := range changes {
				words = append(words, change.Short()+"\t"+voice.Printable(desk.Name(change)))
			}
			return words
		}),
	}
	cmd.Flags().BoolVar(&o.accept, "accept", false, "accept the named changes without asking")
	cmd.Flags().BoolVar(&o.drop, "drop", false, "drop the named changes without asking")
	cmd.Flags().BoolVar(&o.all, "all", false, "with --accept or --drop: every change that waits")
	cmd.Flags().BoolVar(&o.dropped, "dropped", false, "the dropped changes instead of those that wait")
	asJSON := jsonFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("accept", "drop")
	cmd.MarkFlagsMutuallyExclusive("dropped", "drop")
	cmd.MarkFlagsMutuallyExclusive("dropped", "all")
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		switch decides := o.accept || o.drop; {
		case decides && o.all == (len(args) > 0):
			return errors.New("name the changes by id or path, or else give --all")
		case !decides && o.all:
			return errors.New("--all goes with --accept or --drop")
		}
		o.json = *asJSON
		return nil
	}
	cmd.RunE = inScope(o.run)
	return cmd
}

// reviewed is a change as --json prints it.
type reviewed struct {
	ID    string    `json:"id"`
	Path  string    `json:"path"`
	Key   string    `json:"key,omitempty"`
	Kind  string    `json:"kind"`
	Why   string    `json:"why"`
	Time  time.Time `json:"time"`
	State string    `json:"state"` // waiting, dropped or accepted
	Diff  string    `json:"diff"`
}

func (o *reviewOptions) run(scope *launch.Scope, args []string) error {
	desk := scope.ReviewDesk()
	changes, err := o.choose(scope, desk.Shelf, args)
	if err != nil {
		return err
	}
	if !o.json && len(changes) == 0 {
		say(map[bool]string{false: "nothing waits for review", true: "nothing was dropped"}[o.dropped])
		return nil
	}
	if !o.json && !o.accept && !o.drop {
		o.show(desk, changes)
		return nil
	}
	report, failed := []reviewed{}, false
	for _, c := range changes {
		entry := reviewed{c.ID, c.Path, c.Key(), string(c.Kind), c.Why, c.Time, map[bool]string{false: "waiting", true: "dropped"}[c.Dropped], ""}
		if o.json {
			entry.Diff = strings.Join(desk.Shelf.Diff(c), "\n")
		}
		if o.accept || o.drop {
			line, err := desk.Decide(c, o.accept)
			if line != "" {
				if entry.State, _, _ = strings.Cut(line, " "); !o.json {
					say(line)
				}
			}
			if err != nil {
				voice.Report(os.Stderr, err)
				failed = true
			}
		}
		report = append(report, entry)
	}
	if o.json {
		err = printJSON(report)
	}
	if failed {
		return exit(exitFailure)
	}
	return err
}

func (o *reviewOptions) choose(scope *launch.Scope, shelf review.Shelf, args []string) (changes []review.Change, err error) {
	if len(args) == 0 && o.dropped {
		return shelf.List(true)
	} else if len(args) == 0 {
		return shelf.Waiting()
	}
	for _, word := range args {
		found, err := shelf.Find(word, scope.Base().Abs(word), o.dropped)
		if err != nil {
			return nil, err
		}
		for _, c := range found {
			if !slices.ContainsFunc(changes, func(have review.Change) bool { return have.ID == c.ID }) {
				changes = append(changes, c)
			}
		}
	}
	// Of several dropped versions of one file, the latest is accepted last.
	slices.SortStableFunc(changes, func(a, b review.Change) int { return a.Time.Compare(b.Time) })
	return changes, nil
}

func (o *reviewOptions) show(desk review.Desk, changes []review.Change) {
	if !o.dropped {
		if tty, err := ask.OpenForOffer(); err == nil {
			defer tty.Close()
			desk.Ask(tty, changes)
			return
		}
	}
	for _, change := range changes {
		desk.Show(os.Stdout, change)
		fmt.Println()
	}
	if o.dropped {
		say("to bring one back: cordon review --accept ID")
	} else {
		say("to decide: cordon review --accept ID, or cordon review --drop ID")
	}
}

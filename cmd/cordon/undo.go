package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/ask"
	"cordon/internal/launch"
	"cordon/internal/snapshot"
	"cordon/internal/voice"
)

// undoOptions is the command line of `cordon undo`.
type undoOptions struct {
	number                    int
	limit                     *snapshot.Size
	yes, json                 *bool
	list, dryRun, all, forget bool
}

func undoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "undo [NUMBER]", Short: "Put the project back as it was before a launch", Args: cobra.MaximumNArgs(1),
		Long: "Put files, refs, index and history back as they were before a launch. With no number,\n" +
			"the newest snapshot that differs from the project is taken. What undo replaces is\nsaved first, so running it again takes it back.",
		Example: "  cordon undo\n  cordon undo --list\n  cordon undo 3 --dry-run\n  cordon undo --limit 8G",
	}
	o := undoOptions{yes: yesFlag(cmd), json: jsonFlag(cmd)}
	flags := cmd.Flags()
	flags.BoolVar(&o.list, "list", false, "show the snapshots")
	flags.BoolVarP(&o.dryRun, "dry-run", "n", false, "show what would change, and stop")
	flags.BoolVar(&o.all, "all", false, "show every path, however many there are")
	flags.BoolVar(&o.forget, "forget", false, "delete this project's snapshots")
	limit := flags.String("limit", "", "set the most that a snapshot holds (default 2G); 0 takes none")
	cmd.MarkFlagsMutuallyExclusive("list", "dry-run", "forget", "limit")
	cmd.PreRunE = func(_ *cobra.Command, args []string) (err error) {
		if flags.Changed("limit") {
			o.limit = new(snapshot.Size)
			*o.limit, err = snapshot.ParseSize(*limit)
		}
		if len(args) == 0 || err != nil {
			return err
		}
		if o.list || o.forget || o.limit != nil {
			return errors.New("--list, --forget and --limit are for all snapshots, and take no number")
		}
		if o.number, err = strconv.Atoi(args[0]); err != nil || o.number < 1 {
			return fmt.Errorf("%.40q is not the number of a snapshot", args[0])
		}
		return nil
	}
	cmd.ValidArgsFunction = completeIn(func(scope *launch.Scope, _ []string) (numbers []string) {
		if store, err := scope.Snapshots(); err == nil {
			list, _ := store.List() // nothing to offer
			for _, s := range list {
				numbers = append(numbers, cobra.CompletionWithDesc(strconv.Itoa(s.Number), voice.Printable(takenText(s))))
			}
		}
		return numbers
	})
	cmd.RunE = inScope(func(scope *launch.Scope, _ []string) error {
		store, err := scope.Snapshots()
		switch {
		case err != nil:
			return err
		case o.limit != nil:
			return o.setLimit(store)
		case o.forget:
			return o.forgetAll(store)
		case o.list:
			return o.show(store)
		}
		return o.undo(store)
	})
	return cmd
}

func (o undoOptions) undo(store launch.Snapshots) error {
	if !o.dryRun && store.Exists() {
		if err := store.Idle(); err != nil {
			return err
		}
	}
	report, err := store.Preview(o.number)
	if err != nil {
		return err
	}
	if o.dryRun || !report.Needed {
		if *o.json {
			return printJSON(report)
		}
		o.describe(os.Stdout, report)
		return nil
	}
	var agreed *snapshot.Report
	if !*o.yes {
		agreed = new(report)
		if *o.json {
			o.describe(os.Stderr, report)
		} else {
			o.describe(os.Stdout, report)
		}
		if err := confirmUndo("Put it back?", fmt.Sprint("cordon undo --yes ", report.To.Number)); err != nil {
			return err
		}
	}
	report, notes, err := store.Undo(report.To, agreed)
	defer func() {
		for _, note := range notes {
			voice.Say(os.Stderr, note)
		}
	}()
	if err != nil {
		return err
	} else if *o.json {
		return printJSON(report)
	}
	if agreed == nil {
		o.describe(os.Stdout, report)
	} else {
		for _, c := range report.Changes {
			if c.Action == snapshot.Renamed {
				say(changeText(c))
			}
		}
	}
	say(fmt.Sprintf("put back snapshot %d; to take that back: cordon undo %d", report.To.Number, report.Saved))
	return nil
}

func confirmUndo(question, command string) error {
	if agreed, err := ask.Confirm(question, false); err != nil {
		return voice.Advise(err, "run: "+command)
	} else if !agreed {
		return errors.New("nothing was changed")
	}
	return nil
}

func takenText(s snapshot.Snapshot) string {
	return s.Time.Local().Format(time.DateTime) + ", before " + s.Before
}

func changeText(c snapshot.Change) string {
	if c.Detail != "" {
		c.Path += " (" + c.Detail + ")"
	}
	return fmt.Sprintf("  %-9s %s", c.Action, c.Path)
}

func refText(value string) string {
	if name, symbolic := strings.CutPrefix(value, "ref: "); symbolic {
		return strings.TrimPrefix(name, "refs/heads/")
	} else if value == "" {
		return "none"
	}
	return value[:min(len(value), 10)]
}

// describe shows a few lines for each action, so that a thousand new files do not hide one that is lost.
func (o undoOptions) describe(out *os.File, r snapshot.Report) {
	const most = 20
	line := func(text string) { fmt.Fprintln(out, voice.Printable(text)) }
	line(fmt.Sprintf("snapshot %d of %s, taken %s", r.To.Number, r.To.Project.Root, takenText(r.To)))
	for _, action := range []snapshot.Action{snapshot.Restore, snapshot.Recreate, snapshot.Remove, snapshot.Renamed, snapshot.Left, snapshot.NotSaved} {
		changes := r.Listed(action, !o.all)
		for i, c := range changes {
			if i == most && !o.all {
				line(fmt.Sprintf("  %-9s %d more; --all shows them", action, len(changes)-most))
				break
			}
			line(changeText(c))
		}
	}
	for i, ref := range r.Refs {
		if i == most && !o.all {
			line(fmt.Sprintf("  %-9s %d more; --all shows them", "move", len(r.Refs)-most))
			break
		}
		if ref.GitDir != ".git" && ref.GitDir != r.To.Project.GitDir {
			ref.Name += " in " + ref.GitDir
		}
		line(fmt.Sprintf("  %-9s %s: %s -> %s", "move", ref.Name, refText(ref.From), refText(ref.To)))
	}
	if !r.Needed {
		line("there is nothing to put back; other snapshots are in: cordon undo --list")
	}
}

func (o undoOptions) show(store launch.Snapshots) error {
	list, err := store.List()
	if err != nil {
		return err
	}
	limit, err := store.Limit()
	if err != nil {
		return err
	}
	if *o.json {
		return printJSON(struct {
			Limit     snapshot.Size       `json:"limit"`
			Snapshots []snapshot.Snapshot `json:"snapshots"`
		}{limit, list})
	}
	if len(list) == 0 {
		say(snapshot.ErrNone.Error())
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, s := range list {
		fmt.Fprintf(table, "%d\t%s\t%d files\t%s", s.Number, voice.Printable(takenText(s)), s.Files, s.Bytes)
		if s.Undo != nil && !s.Undo.Finished {
			fmt.Fprint(table, "; that undo did not finish")
		}
		if s.Omitted.Count > 0 {
			fmt.Fprint(table, voice.Printable("; lacks "+s.Omitted.String()))
		}
		fmt.Fprintln(table)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	say(limitText(limit) + "; to change that: cordon undo --limit SIZE")
	return nil
}

func limitText(limit snapshot.Size) string {
	if limit == 0 {
		return snapshot.ErrOff.Error()
	}
	return "a snapshot holds up to " + limit.String()
}

func (o undoOptions) setLimit(store launch.Snapshots) error {
	if err := store.SetLimit(*o.limit); err != nil {
		return err
	}
	if *o.json {
		return o.show(store)
	}
	limit, err := store.Limit()
	if err == nil {
		say(limitText(limit))
	}
	return err
}

func (o undoOptions) forgetAll(store launch.Snapshots) error {
	if !*o.yes && store.Exists() {
		if err := confirmUndo("Delete all snapshots of this project?", "cordon undo --forget --yes"); err != nil {
			return err
		}
	}
	if err := store.Forget(); err != nil {
		return err
	}
	return o.show(store)
}

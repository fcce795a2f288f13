package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/audit"
	"cordon/internal/launch"
	"cordon/internal/policy"
	"cordon/internal/project"
	"cordon/internal/voice"
)

const followInterval = 200 * time.Millisecond

func logCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:       "log [launches|activity]",
		Short:     "Show which builds ran and what they did",
		Example:   "  cordon log launches --since 7d\n  cordon log --project . --outcome refused\n  cordon log activity --follow --since 0s",
		ValidArgs: []string{string(audit.Launches), string(audit.Activity)},
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
	}
	var filter audit.Filter
	flags := cmd.Flags()
	flags.StringVar(&filter.Project, "project", "", "only the project that this `folder` is in")
	flags.StringVar(&filter.Launch, "launch", "", "only the launch with this `id`")
	flags.Func("since", "from this `time` on: 2h or 7d ago, 2027-01-31, \"2027-01-31 14:00\"", func(text string) (err error) {
		filter.Since, err = parseMoment(text)
		return err
	})
	flags.Func("until", "before this `time`", func(text string) (err error) {
		filter.Until, err = parseMoment(text)
		return err
	})
	flags.Func("outcome", "only these `outcomes`: allowed, refused, failed, started, exited, killed, done", func(text string) error {
		for name := range strings.SplitSeq(text, ",") {
			if !slices.Contains(audit.Outcomes(), audit.Outcome(name)) {
				return fmt.Errorf("did you mean %q?", voice.Nearest(name, audit.Outcomes()))
			}
			filter.Outcomes = append(filter.Outcomes, audit.Outcome(name))
		}
		return nil
	})
	follow := flags.BoolP("follow", "f", false, "go on showing records as they are written")
	key := flags.String("key", "", "read with the age key in this `file`")
	from, asJSON := fromFlag(cmd), jsonFlag(cmd)
	cmd.RunE = inScope(func(scope *launch.Scope, args []string) error {
		log, err := chooseLog(scope, *from)
		if err != nil {
			return err
		}
		if *key != "" {
			log.Key = scope.Base().Abs(*key)
		}
		if len(args) > 0 {
			filter.Journal = audit.Journal(args[0])
		}
		if filter.Project != "" {
			if filter.Project, err = projectAt(scope, filter.Project); err != nil {
				return err
			}
		}
		return printLog(log.Reader(filter), *asJSON, *follow)
	})
	return cmd
}

// parseMoment reads a time ago, or a date and time that is local unless it has a zone.
func parseMoment(text string) (time.Time, error) {
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Now().AddDate(0, 0, -int(days)), nil
	}
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return time.Now().Add(-ago), nil
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime, time.RFC3339} {
		if moment, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, errors.New(`give a time such as 30m, 7d, 2027-01-31 or "2027-01-31 14:00"`)
}

// projectAt also takes a project that has since been deleted.
func projectAt(scope *launch.Scope, dir string) (string, error) {
	place, err := scope.Resolve(scope.Base().Abs(dir))
	if err != nil || !place.Exists {
		return place.Path, err
	}
	found := project.Find(place.Path, func(dir string) bool { return policy.Within(scope.Dirs.Home, dir) })
	if found.Root == "" {
		return "", voice.Advise(fmt.Errorf("%s is not a project", place.Path), "name a project's folder, or leave out --project")
	}
	return found.Root, nil
}

// printLog fails after showing all that it can, if that was not everything.
func printLog(reader *audit.Reader, asJSON, follow bool) error {
	out := bufio.NewWriter(os.Stdout)
	show := func(e audit.Entry) error {
		_, err := fmt.Fprintln(out, e)
		return err
	}
	if asJSON {
		lines := json.NewEncoder(out)
		show = func(e audit.Entry) error { return lines.Encode(e) }
	}
	for ; ; time.Sleep(followInterval) {
		warnings, err := reader.Read(show)
		if err := out.Flush(); err != nil {
			return err
		}
		for _, warning := range warnings {
			voice.Report(os.Stderr, warning)
		}
		switch {
		case err == nil && follow:
		case err == nil && len(warnings) > 0:
			return exit(exitFailure)
		default:
			return err
		}
	}
}

package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/internal/engine/tuning"
	"github.com/sqskit/sqskit/internal/tool/ops"
)

type jobsFlags struct {
	targetFlags
	filter ops.Filter
}

func jobsCommand() *cobra.Command {
	var f jobsFlags
	cmd := f.group("jobs", "See what each job is doing and why, and mend its record",
		f.list(), f.summary(), f.show(), f.forget(), f.settle(), f.amend())
	cmd.Long = `Jobs reads and changes the table of job records. JOB is a job's key or its id.

By default only jobs that have failed are read, from the table's index. Those that
are finished, or in their first attempt, need --state or --full-scan.`
	cmd.PersistentFlags().StringVar(&f.filter.Handler, "handler", "", "only the jobs of the handler with this `name`")
	return cmd
}

func (f *jobsFlags) filterFlags(flags *pflag.FlagSet) {
	flags.StringVar((*string)(&f.filter.State), "state", "", fmt.Sprint("only jobs in one of the states ", ops.States()))
	flags.StringVar(&f.filter.Key, "key", "", "only keys that contain this `text`")
	flags.Func("older-than", "only jobs first sent over this `age` ago, such as 90m or 2d", ageFlag(&f.filter.OlderThan))
	flags.Func("newer-than", "only jobs first sent within this `age`", ageFlag(&f.filter.NewerThan))
	flags.BoolVar(&f.filter.Owing, "owing", false, "only jobs with a step that could not be undone")
	causeFlags(flags, &f.filter.CauseFilter)
}

func ageFlag(age *time.Duration) func(string) error {
	return func(value string) (err error) {
		*age, err = tuning.ParseDuration(value)
		return err
	}
}

func (f *jobsFlags) list() *cobra.Command {
	var after string
	var limit int
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List jobs, the newest first",
		Example: `  sqskit jobs list --stack shop --state dead --class permanent
  sqskit jobs list --stack shop --state stalled`,
		Args: cobra.NoArgs,
		RunE: f.on(func(cmd *cobra.Command, site *ops.Site, _ []string) error {
			l, err := site.List(cmd.Context(), f.filter, after, limit)
			switch {
			case err != nil:
				return err
			case f.json:
				return printJSON(cmd.OutOrStdout(), l.Page)
			}
			printJobs(cmd.OutOrStdout(), l)
			return nil
		}),
	}
	f.filterFlags(cmd.Flags())
	cmd.Flags().IntVar(&limit, "limit", 50, "jobs on a page")
	cmd.Flags().StringVar(&after, "after", "", "continue from the `cursor` that the last page gave")
	return f.reads(cmd)
}

type jobsSummary struct {
	ops.Summary
	FullScan bool        `json:"fullScan"`
	Queues   []ops.Depth `json:"queues"`
}

func (f *jobsFlags) summary() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "summary",
		Short:   "Count jobs by state, and failures by cause",
		Example: `  sqskit jobs summary --stack shop`,
		Args:    cobra.NoArgs,
		RunE: f.on(func(cmd *cobra.Command, site *ops.Site, _ []string) error {
			l, err := site.List(cmd.Context(), f.filter, "", 1)
			if err != nil {
				return err
			}
			s := jobsSummary{Summary: l.Summary, FullScan: l.FullScan}
			if s.Queues, err = site.Depths(cmd.Context()); err != nil {
				return err
			}
			if f.json {
				return printJSON(cmd.OutOrStdout(), s)
			}
			printJobsSummary(cmd.OutOrStdout(), s)
			return nil
		}),
	}
	f.filterFlags(cmd.Flags())
	return f.reads(cmd)
}

func (f *jobsFlags) show() *cobra.Command {
	return f.reads(&cobra.Command{
		Use:     "show JOB",
		Short:   "Show one job's cause, steps and timeline",
		Example: `  sqskit jobs show A-1017 --stack shop`,
		Args:    cobra.ExactArgs(1),
		RunE: f.on(func(cmd *cobra.Command, site *ops.Site, args []string) error {
			id, err := site.Find(cmd.Context(), f.filter.Handler, args[0])
			if err != nil {
				return err
			}
			d, err := site.Detail(cmd.Context(), id)
			switch {
			case err != nil:
				return err
			case f.json:
				return printJSON(cmd.OutOrStdout(), d)
			}
			printJob(cmd.OutOrStdout(), d)
			return nil
		}),
	})
}

// change runs a command that alters the record of the job in its first argument.
func (f *jobsFlags) change(done string, change func(r *record.Record, args []string, now time.Time) error) func(*cobra.Command, []string) error {
	return f.on(func(cmd *cobra.Command, site *ops.Site, args []string) error {
		id, err := site.Find(cmd.Context(), f.filter.Handler, args[0])
		if err != nil {
			return err
		}
		d, err := site.Change(cmd.Context(), id, func(r *record.Record, now time.Time) error { return change(r, args, now) })
		switch {
		case err != nil:
			return err
		case f.json:
			return printJSON(cmd.OutOrStdout(), struct {
				DryRun bool       `json:"dryRun"`
				Job    ops.Detail `json:"job"`
			}{f.dryRun, d})
		case f.dryRun:
			printLine(cmd.OutOrStdout(), "Dry run: %s would be %s.", id, done)
		default:
			printLine(cmd.OutOrStdout(), "%s is %s.", id, done)
		}
		if d.State != record.None {
			printSteps(cmd.OutOrStdout(), d)
		}
		if d.Unsettled != "" {
			printLine(cmd.OutOrStdout(), "Settle step %s before a redrive.", d.Unsettled)
		}
		return nil
	})
}

func (f *jobsFlags) forget() *cobra.Command {
	return f.changes(&cobra.Command{
		Use:   "forget JOB",
		Short: "Drop a job's record, so that its key runs as new and its FIFO group goes on",
		Long: `Forget drops a job's record. The next message with its key runs from the start,
even if the job had succeeded, and a FIFO group that it stopped goes on.`,
		Args: cobra.ExactArgs(1),
		RunE: f.change("forgotten, so its key runs as new", func(r *record.Record, _ []string, now time.Time) error { return r.Forget(now) }),
	})
}

func (f *jobsFlags) settle() *cobra.Command {
	var done, notDone bool
	var result string
	cmd := &cobra.Command{
		Use:   "settle JOB STEP",
		Short: "Record whether a step of a dead job took effect",
		Example: `  sqskit jobs settle post-7 publish --stack shop --done --result '"https://example.com/7"'
  sqskit jobs settle post-7 publish --stack shop --not-done`,
		Args: cobra.ExactArgs(2),
		PreRunE: func(*cobra.Command, []string) error {
			if done == notDone || notDone && result != "" {
				return errors.New("say either --done, with or without --result, or --not-done")
			}
			return nil
		},
		RunE: f.change("settled", func(r *record.Record, args []string, now time.Time) error {
			var raw json.RawMessage
			if result != "" {
				raw = json.RawMessage(result)
			}
			return r.Settle(args[1], done, raw, now)
		}),
	}
	cmd.Flags().BoolVar(&done, "done", false, "it took effect, so a redrive skips it")
	cmd.Flags().BoolVar(&notDone, "not-done", false, "it did not, or was undone, so a redrive runs it")
	cmd.Flags().StringVar(&result, "result", "", "what the step should have returned, as `JSON` (default the stored result, or null)")
	return f.changes(cmd)
}

func (f *jobsFlags) amend() *cobra.Command {
	var steps string
	var resetAge bool
	cmd := &cobra.Command{
		Use:   "amend JOB",
		Short: "Ready a dead job for a message that the console or its producer will send",
		Args:  cobra.ExactArgs(1),
		RunE: f.change("amended", func(r *record.Record, _ []string, now time.Time) (err error) {
			switch steps {
			case "":
			case "keep", "clear":
				err = r.Amend(steps == "keep", now)
			default:
				err = errors.New("--steps is keep or clear")
			}
			if resetAge {
				err = cmp.Or(err, r.ResetAge(now))
			}
			return err
		}),
	}
	amendFlags(cmd.Flags(), &steps, &resetAge)
	cmd.MarkFlagsOneRequired("steps", "reset-age")
	return f.changes(cmd)
}

func amendFlags(flags *pflag.FlagSet, steps *string, resetAge *bool) {
	flags.StringVar(steps, "steps", "", "`keep` or clear the job's finished steps; cleared ones run again, and are not compensated")
	flags.BoolVar(resetAge, "reset-age", false, "count the job's age from now, so that it does not expire again")
}

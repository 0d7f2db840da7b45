package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sqskit/sqskit/internal/text"
	"github.com/sqskit/sqskit/internal/tool/ops"
)

const (
	errorWidth  = 100 // in a list; "jobs show" and --json have all of it
	shownCauses = 20
	indexOnly   = "Only jobs that have failed were read; --full-scan reads the rest."
)

func printJobs(w io.Writer, l ops.Listing) {
	rows := [][]string{{"HANDLER", "KEY", "STATE", "ATTEMPT", "SENT", "NEXT", "REASON", "CLASS", "STEP", "ERROR"}}
	for _, j := range l.Page.Jobs {
		rows = append(rows, []string{j.Handler, j.Key, string(j.State), strconv.Itoa(j.Attempt), ops.Ago(j.FirstSent), ops.Ago(j.NextAttempt),
			string(j.Reason), string(j.Class), j.Step, text.Clip(j.Problem(), errorWidth)})
	}
	if len(rows) > 1 {
		printTable(w, rows)
		fmt.Fprintln(w)
	}
	printLine(w, "%d of %d jobs.", len(l.Page.Jobs), l.Page.Total)
	if l.Page.Next != "" {
		printLine(w, "For more, add --after %s", l.Page.Next)
	}
	if !l.FullScan {
		printLine(w, indexOnly)
	}
}

func printJobsSummary(w io.Writer, s jobsSummary) {
	var counts []string
	for _, state := range ops.States() {
		if n := s.States[state]; n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", state))
		}
	}
	printLine(w, "Jobs: %s.", cmp.Or(strings.Join(counts, ", "), "none"))
	if !s.FullScan {
		printLine(w, indexOnly)
	}
	if s.Owing > 0 {
		printLine(w, "Jobs with a step that could not be undone: %d. List them with --owing.", s.Owing)
	}
	for _, handler := range s.OpenBreakers {
		printLine(w, "The breaker of %s is open: its jobs wait, spending no attempts, until a probe succeeds.", handler)
	}

	causes := [][]string{{"JOBS", "HANDLER", "STATE", "REASON", "CLASS", "STEP", "ERROR"}}
	for _, c := range s.Causes[:min(len(s.Causes), shownCauses)] {
		causes = append(causes, []string{strconv.Itoa(c.Jobs), c.Handler, string(c.State), string(c.Reason), string(c.Class), c.Step, c.Error})
	}
	queues := [][]string{{"MESSAGES", "QUEUE", "ROLE"}}
	for _, q := range s.Queues {
		queues = append(queues, []string{strconv.Itoa(q.Messages), q.Name, string(q.Role)})
	}
	printSection(w, causes)
	if more := len(s.Causes) - shownCauses; more > 0 {
		printLine(w, "--json has %d rarer causes.", more)
	}
	printSection(w, queues)
}

// printSection prints a table after a blank line, unless it has only its heading.
func printSection(w io.Writer, rows [][]string) {
	if len(rows) > 1 {
		fmt.Fprintln(w)
		printTable(w, rows)
	}
}

func printJob(w io.Writer, d ops.Detail) {
	e := ops.Explain(d.Job)
	printLine(w, "%s (%s): %s.", d.ID, d.State, e.Meaning)
	fmt.Fprintln(w)
	printTable(w, slices.DeleteFunc([][]string{
		{"Error", d.Error}, {"Reason", string(d.Reason)}, {"Class", string(d.Class)}, {"Step", d.Step},
		{"Compensation", d.CompensationError}, {"Messages", strings.Join(d.Messages, " ")}, {"Next", e.Action},
	}, func(row []string) bool { return row[1] == "" }))

	printSteps(w, d)
	events := [][]string{{"TIME", "EVENT"}}
	for _, e := range d.Timeline() {
		row := []string{"", strings.TrimSuffix(e.Title+": "+e.Error, ": ")}
		if !e.Time.IsZero() {
			row[0] = e.Time.UTC().Format(time.RFC3339)
		}
		events = append(events, row)
	}
	printSection(w, events)
}

func printSteps(w io.Writer, d ops.Detail) {
	steps := [][]string{{"STEP", "STATUS", "RESULT"}}
	for _, s := range d.Steps {
		steps = append(steps, []string{s.Name, s.Status, text.Clip(string(s.Result), errorWidth)})
	}
	printSection(w, steps)
}

package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/sqskit/sqskit/internal/text"
	"github.com/sqskit/sqskit/internal/tool/ops"
)

func messages(n int) string {
	if n == 1 {
		return "1 message"
	}
	return fmt.Sprint(n, " messages")
}

func printLetters(w io.Writer, look ops.Look, hasTable bool) {
	rows := [][]string{{"ID", "QUEUE", "GROUP", "SENT", "KEY", "REASON", "CLASS", "STEP", "ERROR"}}
	for _, l := range look.Letters {
		key, problem := l.Job.Key, l.Job.Problem()
		if l.Job.Stray() {
			key = ""
		}
		if l.Job.State == "" && hasTable {
			problem = ops.Explain(l.Job).Meaning
		}
		rows = append(rows, []string{l.MessageID, l.Queue, l.Group, ops.Ago(l.Sent), key, l.Cause(), string(l.Job.Class), l.Job.Step, text.Clip(problem, errorWidth)})
	}
	if len(rows) > 1 {
		printTable(w, rows)
		fmt.Fprintln(w)
	}
	printLine(w, "%s.", messages(len(look.Letters)))
	printUnseen(w, look.Queues)
}

func printUnseen(w io.Writer, queues []ops.Coverage) {
	for _, q := range queues {
		if q.Unseen > 0 {
			printLine(w, "%s", q.Note())
		}
	}
}

func printOutcome(w io.Writer, verb string, out ops.Outcome) {
	for _, h := range out.Done {
		printLine(w, "%s  %s  %s", h.MessageID, h.Queue, cmp.Or(h.Job, "-"))
	}
	for _, h := range out.Left {
		printLine(w, "%s stays in %s: %s.", h.MessageID, h.Queue, h.Why)
	}
	how := ""
	if out.Moved > 0 {
		how = fmt.Sprintf(", %d by SQS's move task", out.Moved)
	}
	printLine(w, "%s %s%s.", verb, messages(out.Moved+len(out.Done)), how)
	if out.Moved > 0 {
		printLine(w, "A move task checks no job: one with an unsettled step, a bad body or an expired age comes back.")
	}
	printUnseen(w, out.Queues)
}

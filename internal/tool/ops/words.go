package ops

import (
	"fmt"
	"slices"
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

// An Explanation is what a job's standing means, and what to do about it.
type Explanation struct{ Meaning, Action string }

var byReason = map[record.Reason]Explanation{
	record.Rejected:       {"it failed in a way that a retry cannot mend", "Correct the body, or mend what refused it, then redrive."},
	record.Exhausted:      {"it used up its attempts", "Check that the cause is gone, then redrive."},
	record.Expired:        {"it grew older than its policy allows", "If it is still wanted, redrive it with its age reset."},
	record.OutOfReceives:  {"its message ran out of receives while it waited", "Redrive. If it happens again, raise the queue's maxReceiveCount."},
	record.Retention:      {"SQS would have deleted its message before the next attempt", "Redrive. If it happens again, lengthen the queue's retention."},
	record.BadBody:        {"its body did not decode or validate", "Correct the body, then redrive."},
	record.Conflict:       {"its key belongs to a job with another payload", "Correct its key and redrive, or delete it if the first payload stands."},
	record.Blocked:        {"an earlier job of its FIFO group failed", "Redrive or forget that job first, then redrive this one."},
	record.UnknownOutcome: {"nobody knows whether an at-most-once step took effect", "Find out whether the step took effect, settle it, then redrive."},
	record.BadResult:      {"the result of a finished step cannot be read, and nothing was undone", "Deploy a type that reads it, or settle the step with a result, then redrive."},
}

var byState = map[record.State]Explanation{
	record.None:         {"no failed job on record has this message", "Redrive it. If its job has succeeded since, it is dropped as a duplicate."},
	record.Running:      {"an attempt is in progress", "Nothing to do."},
	record.Retrying:     {"it is waiting for its next attempt", "Nothing to do yet: it is retried by itself."},
	record.Compensating: {"its finished steps are being undone", "Nothing to do until that ends."},
	record.Succeeded:    {"its work is done", "Nothing to do. A copy of its message is dropped as a duplicate."},
	record.Skipped:      {"the function found nothing to do", "Nothing to do. A copy of its message is dropped as a duplicate."},
	Stalled:             {"it is over an hour overdue", "Redrive its dead letter. If it has none, check that the function's trigger is on."},
	Unreadable:          {"its record is damaged, or from a later release", "Read it with the release of sqskit that the function uses."},
}

// Explain puts a job's standing in words. They hold none of the user's text.
func Explain(j Job) Explanation {
	switch e, known := byReason[j.Reason]; {
	case j.Owed != "" && j.State == record.Dead:
		return Explanation{"it died, and one of its steps could not be undone", "Mend the compensation, or undo the step by hand and settle it as not done. A redrive then runs the job again."}
	case j.settled && j.State == record.Dead:
		return Explanation{"the outcome of a step was unknown, and is now settled", "Redrive it."}
	case j.Class == retry.Auth && j.State == record.Dead && j.Reason != record.UnknownOutcome:
		return Explanation{"its credentials were refused", "Mend the credential or the permission, then redrive."}
	case known && j.State == record.Dead:
		return e
	}
	return byState[j.State]
}

// ExplainLetter is [Explain] for a job that has a letter with this id.
func (d Detail) ExplainLetter(id string) Explanation {
	unfinished := d.State == record.Running || d.State == record.Retrying || d.State == record.Compensating
	if unfinished && slices.Index(d.Messages, id) == len(d.Messages)-1 {
		return Explanation{"its message reached the DLQ without the handler seeing it go", "Redrive it unchanged."}
	}
	return Explain(d.Job)
}

// Ago says roughly how far t is from now, as in "5m ago" or "in 2h".
func Ago(t time.Time) string {
	d, format := time.Since(t), "%d%s ago"
	if d < 0 {
		d, format = -d, "in %d%s"
	}
	switch {
	case t.IsZero():
		return ""
	case d < time.Minute:
		return fmt.Sprintf(format, d/time.Second, "s")
	case d < 2*time.Hour:
		return fmt.Sprintf(format, d/time.Minute, "m")
	case d < 48*time.Hour:
		return fmt.Sprintf(format, d/time.Hour, "h")
	}
	return fmt.Sprintf(format, d/(24*time.Hour), "d")
}

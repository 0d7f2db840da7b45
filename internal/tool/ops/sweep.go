package ops

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqskit/sqskit/internal/engine/record"
)

// A sweep handles the selected letters, and deletes each that it has handled.
type sweep struct {
	*Site
	sel       Selection
	each      time.Duration
	handle    func(context.Context, Letter) (sentAs string, err error)
	deleted   func(context.Context, Letter) // if set, it follows each deletion
	ordered   bool                          // no letter may overtake another of its FIFO group
	corrected bool                          // the letter gets a new body
	moveRate  int                           // if set, DLQs go by move task

	out     Outcome
	jobs    map[string]*Job
	missing []string        // the selected ids that are yet to be seen
	sent    map[string]bool // ids in the source queue, in case one dies again at once
}

func (w *sweep) all(ctx context.Context) (Outcome, error) {
	w.out = w.newOutcome()
	w.missing, w.sent = slices.Clone(w.sel.IDs), map[string]bool{}
	queues, err := w.letterQueues(ctx)
	if err != nil {
		return w.out, err
	}
	for _, q := range queues {
		if w.moveRate > 0 && q.Role == DLQ && !q.shared() {
			err = w.moveAll(ctx, q)
		} else {
			err = w.queue(ctx, q, time.Time{})
		}
		if err != nil {
			return w.out, err
		}
	}
	w.leaveUnseenJobs()
	if len(w.missing) > 0 {
		return w.out, notSeen(w.missing, w.out.Queues)
	}
	return w.out, nil
}

// leaveUnseenJobs accounts for each job that was named, and had no letter.
func (w *sweep) leaveUnseenJobs() {
	handled := slices.Concat(w.out.Done, w.out.Left)
	for _, id := range w.sel.Jobs {
		if !slices.ContainsFunc(handled, func(h Handled) bool { return h.Job == id }) {
			w.out.Left = append(w.out.Left, Handled{Job: id, Why: "no letter of it was seen"})
		}
	}
}

func (w *sweep) foundAll() bool { return len(w.sel.IDs) > 0 && len(w.missing) == 0 }

// queue goes through one queue. If before is set, it takes only the letters that were
// sent, and died, earlier. LocalStack keeps the time of a message that it moves.
func (w *sweep) queue(ctx context.Context, q Depth, before time.Time) (err error) {
	if w.jobs == nil {
		if w.jobs, err = w.jobsByMessage(ctx, w.sel); err != nil {
			return err
		}
	}
	ahead := waiting{}
	c, err := w.run(ctx, pass{Depth: q, each: w.each, limit: math.MaxInt, done: w.foundAll,
		visit: func(ctx context.Context, m types.Message) (bool, error) {
			l := letterOf(m, q.Queue, w.jobs)
			var taken bool
			var err error
			if before.IsZero() || l.Sent.Before(before) && l.Job.DiedAt.Before(before) {
				taken, err = w.take(ctx, l, ahead)
			}
			if !taken && w.ordered && q.FIFO() {
				ahead.add(l)
			}
			return taken && !w.DryRun, err
		},
	})
	if !w.foundAll() && err == nil { // otherwise it is clear why it saw no more
		w.out.Queues = append(w.out.Queues, c)
	}
	return err
}

// take reports whether the letter is gone from its queue, or would be.
func (w *sweep) take(ctx context.Context, l Letter, ahead waiting) (bool, error) {
	if w.sent[l.originID] || w.foundAll() || !w.sel.matches(l) {
		return false, nil
	}
	w.missing = slices.DeleteFunc(w.missing, func(id string) bool { return id == l.MessageID || id == l.originID })
	h := Handled{MessageID: l.MessageID, Queue: l.Queue, Job: l.Job.ID}
	var sentAs string
	err := ahead.check(l, w.corrected)
	if err == nil {
		sentAs, err = w.handle(ctx, l)
	}
	if err != nil {
		if err = w.out.add(h, err); err != nil {
			err = fmt.Errorf("message %s stays in %s: %w", l.MessageID, l.Queue, err)
		}
		return false, err
	}
	if !w.DryRun {
		w.sent[sentAs] = true
		if _, err := w.SQS.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &l.from.url, ReceiptHandle: l.message.ReceiptHandle}); err != nil {
			if sentAs != "" {
				err = fmt.Errorf("it was sent back, and this copy stays: %w", err)
			}
			return false, fmt.Errorf("delete message %s from %s: %w", l.MessageID, l.Queue, err)
		}
	}
	if w.deleted != nil {
		w.deleted(ctx, l)
	}
	w.out.Done = append(w.out.Done, h)
	return true, nil
}

// waiting is the letters that stay in a FIFO queue, by group.
type waiting map[string][]Letter

func (w waiting) add(l Letter) {
	w[l.Group] = append(w[l.Group], Letter{MessageID: l.MessageID, Job: l.Job})
}

// check refuses a letter that would overtake another. A head that was redriven
// and died again is behind the letters that it blocks, and still goes first.
// So does one that was forgotten, to be corrected under another key.
func (w waiting) check(l Letter, corrected bool) error {
	head := l.Job.halted && l.Job.Reason != record.Blocked || corrected && l.Job.State == record.None
	for _, ahead := range w[l.Group] {
		if ahead.Job.Reason != record.Blocked || !head {
			return refusal{fmt.Errorf("message %s is ahead of it in the FIFO group %q; redrive or delete that first", ahead.MessageID, l.Group)}
		}
	}
	return nil
}

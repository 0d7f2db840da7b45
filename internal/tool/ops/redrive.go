package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqskit/sqskit/internal/engine/record"
)

// DefaultRate is in messages a second.
const DefaultRate = 50

// A Redrive says which letters to send back, and how. The zero Selection is all of them.
type Redrive struct {
	Selection
	Rate     int     // a second, at most; 0 is DefaultRate
	Body     *string // replaces the body of the one selected letter
	Steps    string  // "keep" or "clear", for the finished steps of that letter's job
	ResetAge bool
}

func (r Redrive) validate() error {
	switch {
	case r.Rate < 0 || r.Rate > maxRate:
		return fmt.Errorf("the rate must be 1 to %d a second", maxRate)
	case (r.Body != nil || r.Steps != "") && len(r.IDs) != 1:
		return errors.New("a corrected body, or a choice about steps, is for one message id")
	}
	return cmp.Or(oneOf("choice about steps", r.Steps, "keep", "clear"), r.Selection.validate())
}

// An Outcome is what became of the selected letters, or would after a dry run.
type Outcome struct {
	DryRun bool       `json:"dryRun"`
	Moved  int        `json:"moved"` // by SQS's move task, which does not say which
	Done   []Handled  `json:"done"`
	Left   []Handled  `json:"left"`
	Queues []Coverage `json:"queues"`
}

// Handled is one letter of an [Outcome].
type Handled struct {
	MessageID string `json:"messageId"`
	Queue     string `json:"queue"`
	Job       string `json:"job,omitempty"` // its id
	Why       string `json:"why,omitempty"` // it was left
}

// A refusal leaves one letter where it is. Any other error ends the work.
type refusal struct{ error }

// Redrive sends letters back to the queues that they came from. All of a DLQ
// goes by SQS's move task, unless it is shared. Otherwise each letter is deleted
// only after it was sent. The outcome is valid with an error too.
func (s *Site) Redrive(ctx context.Context, r Redrive) (Outcome, error) {
	if err := r.validate(); err != nil {
		return Outcome{}, err
	}
	r.Rate = cmp.Or(r.Rate, DefaultRate)
	snd := &sender{Site: s, Redrive: r, urls: map[string]string{}}
	w := sweep{Site: s, sel: r.Selection, each: 300*time.Millisecond + time.Second/time.Duration(r.Rate), handle: snd.send, ordered: true, corrected: r.Body != nil}
	if len(r.IDs) == 0 && r.CauseFilter == (CauseFilter{}) && !r.ResetAge {
		w.moveRate = r.Rate
	}
	return w.all(ctx)
}

// Delete removes letters for good. It leaves their records alone.
func (s *Site) Delete(ctx context.Context, ids []string) (Outcome, error) {
	if len(ids) == 0 {
		return Outcome{}, errors.New("name the messages to delete")
	}
	w := sweep{Site: s, sel: Selection{IDs: ids}, each: 300 * time.Millisecond, handle: func(context.Context, Letter) (string, error) { return "", nil }}
	return w.all(ctx)
}

// A sweep handles the selected letters, and deletes each that it has handled.
type sweep struct {
	*Site
	sel       Selection
	each      time.Duration
	handle    func(context.Context, Letter) (sentAs string, err error)
	ordered   bool // no letter may overtake another of its FIFO group
	corrected bool // the letter gets a new body
	moveRate  int  // if set, DLQs go by move task

	out     Outcome
	jobs    map[string]*Job
	missing []string        // the selected ids that are yet to be seen
	sent    map[string]bool // ids in the source queue, in case one dies again at once
}

func (w *sweep) all(ctx context.Context) (Outcome, error) {
	w.out = Outcome{DryRun: w.DryRun, Done: []Handled{}, Left: []Handled{}, Queues: []Coverage{}}
	w.missing, w.sent = slices.Clone(w.sel.IDs), map[string]bool{}
	queues, err := w.letterQueues(ctx)
	if err != nil {
		return w.out, err
	}
	for _, q := range queues {
		if w.moveRate > 0 && q.Role == DLQ && !q.shared() {
			moved, err := w.move(ctx, q, w.moveRate)
			if w.out.Moved += moved; err == nil {
				continue
			} else if !errors.Is(err, errNoSource) {
				return w.out, err
			}
			q.Messages -= moved
		}
		if err := w.queue(ctx, q); err != nil {
			return w.out, err
		}
	}
	if len(w.missing) > 0 {
		return w.out, notSeen(w.missing, w.out.Queues)
	}
	return w.out, nil
}

func (w *sweep) foundAll() bool { return len(w.sel.IDs) > 0 && len(w.missing) == 0 }

func (w *sweep) queue(ctx context.Context, q Depth) (err error) {
	if w.jobs == nil {
		if w.jobs, err = w.jobsByMessage(ctx, w.sel); err != nil {
			return err
		}
	}
	ahead := waiting{}
	c, err := w.run(ctx, pass{Depth: q, each: w.each, limit: math.MaxInt, done: w.foundAll,
		visit: func(ctx context.Context, m types.Message) (bool, error) {
			l := letterOf(m, q.Queue, w.jobs)
			taken, err := w.take(ctx, l, ahead)
			if !taken && w.ordered && q.FIFO() {
				ahead.add(l)
			}
			return taken && !w.DryRun, err
		},
	})
	if !w.foundAll() { // otherwise what it did not see is of no concern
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
	if r, ok := errors.AsType[refusal](err); ok {
		h.Why = r.Error()
		w.out.Left = append(w.out.Left, h)
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("message %s stays in %s: %w", l.MessageID, l.Queue, err)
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
	head := l.Job.Halted() && l.Job.Reason != record.Blocked || corrected && l.Job.State == record.None
	for _, ahead := range w[l.Group] {
		if ahead.Job.Reason != record.Blocked || !head {
			return refusal{fmt.Errorf("message %s is ahead of it in the FIFO group %q; redrive or delete that first", ahead.MessageID, l.Group)}
		}
	}
	return nil
}

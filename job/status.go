package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqskit/sqskit/internal/engine/codec"
	"github.com/sqskit/sqskit/internal/engine/ledger"
	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/internal/engine/rules"
	"github.com/sqskit/sqskit/retry"
)

var (
	// ErrRunning means that a job cannot be cancelled now. Try again later.
	ErrRunning = record.ErrRunning
	// ErrFinished means that a job has succeeded, or was skipped, before it could be cancelled.
	ErrFinished = record.ErrFinished
	// ErrNoResult means that a step has not finished, or has been compensated.
	ErrNoResult = errors.New("the step has no result")
)

// A Status is what the table knows of a job.
type Status struct {
	// State is one of this package's states. It is [NotSeen] until the handler
	// has first written the job, and again once its record has expired.
	State string
	// Attempts were spent since the send or the last redrive.
	Attempts int
	// Cancelling says that a cancel has yet to finish its compensations.
	Cancelling bool

	// Reason says why it is dead or cancelled.
	Reason string
	// Class, Step and Error describe the latest failure, unless the job then succeeded.
	Class retry.Class
	Step  string
	Error string

	// Waiting says what it waits for, as in the log: "retry", "sleep",
	// "scheduled", "breaker_open" and so on. Gate names the gate, if one is the cause.
	Waiting, Gate string
	// Until is when the wait ends, if that is known.
	Until time.Time

	steps []record.Step
}

// Status returns what is known of the job with this key. It is one consistent read.
func (k Kind[T]) Status(ctx context.Context, c *Client, key string) (Status, error) {
	entry, err := k.load(ctx, c, key)
	if err != nil {
		return Status{}, fmt.Errorf("job: status of %s: %w", k.Name, err)
	}
	r := entry.Value
	s := Status{
		State: cmp.Or(string(r.State), NotSeen), Attempts: r.Attempt, Cancelling: r.Cancelling, steps: r.Steps,
		Reason: string(r.Cause.Reason), Class: r.Cause.Class, Step: r.Cause.Step, Error: r.Cause.Error,
	}
	if r.Waits() {
		s.Waiting = cmp.Or(string(r.Waiting.Why), "retry")
		if r.Waiting.Why != "" {
			s.Gate = record.HandlerOf(r.Waiting.Gate.ID)
		}
		if r.NextAttempt.After(time.Now()) {
			s.Until = r.NextAttempt
		}
	}
	return s, nil
}

// StepResult returns the saved result of one of a job's steps.
func StepResult[R any](s Status, step string) (result R, err error) {
	saved := record.Record{Steps: s.steps}.Step(step)
	if !saved.Finished() || saved.Result == nil {
		err = ErrNoResult
	} else {
		result, err = codec.LoadResult[R](saved.Result)
	}
	if err != nil {
		return result, fmt.Errorf("job: step %s: %w", step, err)
	}
	return result, nil
}

// Cancel ends the job with this key for good. Once it has returned nil, no step
// of the job starts. The handler compensates the finished ones, and acknowledges
// the job's message and any later copy. It also works before the message has
// arrived, and again on a cancelled job.
//
// It returns [ErrRunning] or [ErrFinished], and changes nothing, if it comes too late.
func (k Kind[T]) Cancel(ctx context.Context, c *Client, key string) error {
	entry, err := k.load(ctx, c, key)
	for err == nil && entry.Value.State != record.Cancelled {
		r, now := entry.Value.Clone(), time.Now()
		r.Handler, r.Kind, r.Key = c.handler(), k.Name, record.ShortKey(key)
		if err = r.Cancel(now); errors.Is(err, ErrRunning) && r.Cancelling {
			return nil // what runs is the compensation of an earlier cancel
		} else if err != nil {
			break
		}
		if expiry := rules.Expiry(r, record.DefaultRetention, now); r.Parked == nil && entry.Value.Parked != nil || expiry.After(r.ExpiresAt) {
			r.ExpiresAt = expiry
		}
		if err = entry.Save(ctx, r); !errors.Is(err, ledger.ErrOvertaken) {
			break
		}
		err = nil // the job has moved on, so decide again
	}
	if err != nil {
		return fmt.Errorf("job: cancel %s: %w", k.Name, err)
	}
	return nil
}

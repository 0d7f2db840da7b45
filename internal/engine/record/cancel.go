package record

import (
	"errors"
	"slices"
	"time"
)

// Why a job cannot be cancelled.
var (
	ErrRunning  = errors.New("the job is running, or its last attempt is not accounted for yet")
	ErrFinished = errors.New("the job has finished")
)

// CauseOfCancel is the cause of a job that was cancelled from outside.
var CauseOfCancel = Cause{Reason: CancelledByUser, Error: "it was cancelled"}

// Cancel ends the job for good, so that no step of it starts again. If there is
// nothing to undo, it is cancelled at once. Otherwise it is made due, since
// compensations need the function and the message.
//
// A record that holds no job becomes a cancelled one, and its Handler and Key must be set.
func (r *Record) Cancel(now time.Time) error {
	halted := r.State == Dead || r.Stalled(now)
	switch {
	case r.State == Cancelled:
		return nil
	case r.Done():
		return ErrFinished
	case r.Leased(now), !halted && (r.Interrupted || r.Crashed(now)):
		return ErrRunning
	}

	r.Cancelling = true
	switch {
	case !r.HasCompensations() && !r.inDoubt() && (!r.Crashed(now) || len(r.Steps) == 0):
		if r.Cause = CauseOfCancel; r.Interrupted || r.Crashed(now) {
			r.Cause.Error += " after a crash, so its work may have taken effect"
		}
		r.close(Attempt{Why: WhyCancelled}, now)
		r.nameDoubts()
		r.finishCancel()
	case r.State == Retrying:
		r.Wait(now, time.Time{})
		if r.Waiting = (Waiting{}); r.Parked != nil {
			r.Reschedule(now)
		}
	}
	return nil
}

func (r Record) inDoubt() bool {
	return r.Interrupted && len(r.Steps) > 0 || slices.ContainsFunc(r.Steps, Step.Unknown)
}

// endCancel makes a dead job cancelled, if that was asked for and nothing is
// left for a person to see to.
func (r *Record) endCancel() {
	switch {
	case !r.Cancelling || r.State != Dead || r.HasCompensations():
	case r.inDoubt():
		r.Cause.Reason = UnknownOutcome
	default:
		r.finishCancel()
	}
}

func (r *Record) finishCancel() {
	r.State, r.Cancelling, r.Interrupted, r.Hook = Cancelled, false, false, Hook{}
	r.NextAttempt, r.NotBefore, r.DiedAt, r.DeadLetters = time.Time{}, time.Time{}, time.Time{}, nil
	r.stopWaiting()
}

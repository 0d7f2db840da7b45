package handler

import (
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sqskit/sqskit/internal/engine/ledger"
	"github.com/sqskit/sqskit/internal/engine/metrics"
	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

// attempt runs the job that was just claimed, or its compensations, and records
// the result. It also reports whether the job can go straight on: to
// compensate, or to the run that was waiting for that.
func (d *delivery) attempt() (res result, more bool) {
	claimed := d.entry.Value
	r := &run{delivery: d, rec: claimed.Clone(), saving: semaphore.NewWeighted(1)}
	ctx, observed := d.enter(d.work, scope{r.job(record.Step{}, nil), r})
	started := time.Now()

	work, judge, number := d.call, r.judge, claimed.Attempt
	if claimed.State == record.Compensating {
		work, judge, number = r.compensate, r.judgeCompensation, 0
	}
	end := r.execute(ctx, work)
	duration := time.Since(started)
	planned := judge(end)
	if end.abandoned {
		r.rec.Lease = claimed.Lease
	}

	res = r.commit(end, planned)
	res.attempt, res.duration = number, duration
	if p, ok := errors.AsType[*panicError](end.err); ok {
		res.stack = p.stack
	}
	observed(Result{Outcome: string(res.outcome), Class: res.cause.Class, Error: res.cause.Error})
	return res, (res.outcome == compensating || res.outcome == retrying) && res.wait == 0 && !end.abandoned
}

// judge applies the function's ending to the record. It returns the wait, and
// the reason for it if no attempt was spent.
func (r *run) judge(end ending) result {
	now, f := time.Now(), end.failure
	unsettled := r.rec.Unsettled() != ""
	if end.err == nil && !unsettled {
		r.rec.Succeed(now)
		r.tellBreaker("")
		return result{}
	}
	if end.err == nil {
		end.err, f = errors.New("the function returned while an at-most-once step was running"), retry.Failure{Class: retry.Permanent}
	}
	cause := r.causeOf(end.err, f.Class)
	if f.Class == retry.Skip && !unsettled {
		r.rec.Skip(cause.Error, now)
		return result{}
	}

	var next result
	switch {
	case f.Postponed:
		next, cause.Class = r.deferFor(whyPostponed, f.Wait), retry.Transient
	case end.cutOff && (r.late || r.progressed), f.Class == retry.Timeout && r.heldUp:
		next = r.deferFor(whyNoTime, max(time.Second, f.Wait))
	default:
		r.measured.Count(metrics.Failures(f.Class))
		if r.tellBreaker(f.Class) {
			next = r.deferFor(whyBreaker, max(r.openEndedWait(longestDeferral), f.Wait))
		}
	}
	if next.why != "" {
		r.rec.Refund(cause, now)
	} else {
		next.wait, cause.Reason = r.spend(end.err, f, cause, now)
		next.until = r.after(next.wait)
	}

	if cause.Reason == "" {
		cause.Reason = r.cannotWait(r.rec, next.until)
	}
	if cause.Reason != "" || unsettled {
		r.rec.Die(cause, now)
		return result{}
	}
	r.rec.Wait(next.until, r.notBefore(f, now))
	return next
}

// spend counts a failure. It returns the backoff, or the reason to try no more.
func (r *run) spend(err error, f retry.Failure, cause record.Cause, now time.Time) (time.Duration, record.Reason) {
	policy := r.tune(r.policy)
	step, _ := errors.AsType[*stepError](err)
	own := step != nil && step.policy != nil
	if own {
		policy = r.guard(*step.policy)
	}
	wait, ok := policy.Next(r.rec.Fail(cause, own, now), f, r.random())
	switch {
	case ok && r.fatal == nil:
		return wait, ""
	case errors.Is(err, errBadResult):
		return 0, record.BadResult
	case f.Class == retry.Permanent || f.Class == retry.Auth:
		return 0, record.Rejected
	case f.Class == retry.Expired:
		return 0, record.Expired
	}
	return 0, record.Exhausted
}

func (r *run) notBefore(f retry.Failure, now time.Time) time.Time {
	if f.Wait == 0 {
		return time.Time{}
	}
	return now.Add(f.Wait / r.speedup)
}

// commit writes the judged record, and returns what that means for the message.
func (r *run) commit(end ending, planned result) result {
	err := ledger.ErrOvertaken
	if !errors.Is(end.err, ledger.ErrOvertaken) {
		err = r.entry.Persist(r.settle, r.stamp(r.rec))
	}
	res := resultOf(r.rec)
	switch refused := ledger.Refused(err); {
	case refused && r.entry.Value.Done():
		return result{outcome: duplicate, ack: true}
	case refused:
		return r.deferFor(whyBusy, r.openEndedWait(longestDeferral))
	case err != nil && res.ack: // a retry would be a certain repeat
		r.toolkitError("record a finished job, which is acknowledged all the same", err)
		r.measured.Count(metrics.Unrecorded)
	case err != nil:
		r.toolkitError("record a failure", err)
		res = r.deferUntil(whyToolkit, r.deadline.Add(max(record.LeaseMargin, end.failure.Wait/r.speedup)))
		res.cause = r.rec.Cause
		return res
	}
	if res.why, res.wait = planned.why, planned.wait; res.why != "" {
		res.outcome = deferred
	}
	r.measureJob(r.rec)
	return res
}

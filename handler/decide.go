package handler

import (
	"fmt"
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

type action int

const (
	answer action = iota // with the result; nothing is written
	write                // the record, then answer
	claim                // the record, then run
	reject               // the message under its own id, with the result's cause
)

// A plan is what a delivery does about the record that it found.
type plan struct {
	action  action
	record  record.Record
	result  result
	crashed bool // the record now tells of a process's death
}

// decide holds the rules for a message that meets the record r, which it may change.
func (d *delivery) decide(r record.Record, now time.Time) plan {
	me, redriven := d.identify(r, now)
	if r.Message.ID == me.ID { // its body cannot have changed, but Config.Fingerprint can
		r.Fingerprint = d.fingerprint
	}
	switch correctable := redriven && (r.State == record.Dead || r.Stalled(now)); {
	case r.State == record.None:
	case r.Fingerprint != d.fingerprint && !correctable:
		return conflict(r, "")
	case r.Fingerprint != d.fingerprint && r.HasEffects() && !r.Amendable:
		return conflict(r, "; to correct it, first keep or clear its finished steps")
	case r.Done():
		return plan{result: result{outcome: duplicate, ack: true}}
	case r.Leased(now):
		return plan{result: d.deferForLease(r.Lease)}
	}

	wasDead, crashed := r.State == record.Dead, r.Crashed(now)
	if crashed {
		d.recordCrash(&r, now)
	}
	if r.State == record.None || redriven && r.Unsettled() == "" {
		r.Handler, r.Key, wasDead = d.queue.scope, record.ShortKey(d.key), false
		r.Begin(me, d.fingerprint, d.sent, now)
	}
	if r.State == record.Retrying {
		cause, err := d.doom(r, now)
		if err != nil {
			return plan{result: d.deferForToolkit("read the FIFO group's record", err)}
		}
		if cause.Reason != "" {
			r.Die(cause, now)
		}
	}

	for r.State != record.Dead {
		wait, waits := d.mustWait(r, me, now)
		if !waits {
			r.Claim(me, now, d.deadline)
			return plan{action: claim, record: r, crashed: crashed}
		}
		reason := d.cannotWait(r, wait.until)
		if reason == "" || r.Message.ID != me.ID {
			return plan{result: wait}
		}
		giveUp(&r, reason, wait.why, now)
	}

	p := plan{action: write, record: r, result: resultOf(r), crashed: crashed}
	changed, hasRoom := p.record.AddDeadLetter(me)
	if wasDead {
		p.result.outcome = deadLetter
		if !hasRoom {
			p.action = reject
		} else if !changed {
			p.action = answer
		}
	}
	return p
}

func conflict(r record.Record, advice string) plan {
	return plan{action: reject, result: result{outcome: dead, cause: record.Cause{
		Reason: record.Conflict,
		Class:  retry.Permanent,
		Error:  fmt.Sprintf("the key %q belongs to a %s job with another payload%s", r.Key, r.State, advice),
	}}}
}

// identify returns this message as the record should know it, and whether it
// asks for a new run. AWS gives a redriven message a new id and time.
// LocalStack keeps both, and betrays it by a count past the queue's maximum.
func (d *delivery) identify(r record.Record, now time.Time) (me record.Message, redriven bool) {
	me, known, returned := d.receivesIn(r)
	switch {
	case r.State == record.Dead || r.State == record.Compensating && !r.Compensation.Rerun:
		return me, returned || !known && d.sent.After(r.DiedAt)
	case r.Stalled(now):
		return me, returned || !known && d.sent.After(r.Due())
	}
	return me, returned && r.Message.ID == me.ID
}

// recordCrash closes an attempt whose process died. The job has waited out the
// queue's visibility timeout, so it gets no backoff.
func (d *delivery) recordCrash(r *record.Record, now time.Time) {
	cause := record.Cause{Class: retry.Crash, Step: r.Unsettled(), Error: "the process died, or could not record the attempt"}
	if r.State == record.Compensating {
		if owed := r.Owed(); len(owed) > 0 { // an operator may have settled them
			cause.Step = owed[0]
		}
		r.CompensationFailed(cause, true, r.Lease)
		if r.Wait(now, time.Time{}); r.Compensation.Failures >= compensationAttempts {
			r.StopCompensating(now)
		}
		return
	}
	failures := r.Fail(cause, false, r.Lease)
	if _, ok := d.tune(d.policy).Next(failures, retry.Failure{Class: retry.Crash}, 0); ok && r.Unsettled() == "" {
		r.Wait(now, time.Time{})
		return
	}
	cause.Reason = record.Exhausted
	r.Die(cause, now)
}

// doom returns the cause for which a job must die without running, if any.
func (d *delivery) doom(r record.Record, now time.Time) (record.Cause, error) {
	if maxAge := d.tune(d.policy).MaxAge; maxAge > 0 && now.Sub(r.FirstSent) > maxAge {
		return record.Cause{Reason: record.Expired, Class: retry.Expired, Error: fmt.Sprintf("the job is older than its MaxAge of %v", maxAge)}, nil
	}
	head, err := d.blocker()
	if err != nil || head == "" {
		return record.Cause{}, err
	}
	return record.Cause{Reason: record.Blocked, Error: fmt.Sprintf("%q failed before it in its FIFO group, and must succeed or be forgotten", head)}, nil
}

// mustWait returns the deferral of a job that may not start now.
func (d *delivery) mustWait(r record.Record, me record.Message, now time.Time) (result, bool) {
	if wait, waits := d.obstacle(); waits {
		return wait, true
	}
	if now.Before(r.NotBefore) {
		return d.deferUntil(whyEarly, r.NextAttempt), true
	}
	lastChance := func() bool { return r.Message.ID == me.ID && d.onLastReceive(r) }
	var wait result
	switch end, _ := d.work.Deadline(); {
	case lastChance():
		return wait, false
	case now.Before(r.NextAttempt):
		wait = d.deferUntil(whyEarly, r.NextAttempt)
	case r.State == record.Compensating:
		return wait, false
	case d.late && now.Add(d.timeout).After(end):
		wait = d.deferFor(whyNoTime, time.Second)
	case !d.admitted():
		wait = d.deferForBreaker()
	default:
		return wait, false
	}
	d.readLimits() // a first delivery has not, and may be the last as well
	return wait, !lastChance()
}

// obstacle returns the deferral of a message that nothing can make start.
func (d *delivery) obstacle() (result, bool) {
	switch {
	case !d.heldUntil.IsZero():
		return d.deferUntil(whyHeld, d.heldUntil), true
	case d.work.Err() != nil:
		return d.deferFor(whyNoTime, time.Second), true
	}
	return result{}, false
}

// giveUp ends a job that has to wait and cannot. It keeps the last failure.
func giveUp(r *record.Record, reason record.Reason, why string, now time.Time) {
	if r.State == record.Compensating {
		r.StopCompensating(now)
		return
	}
	cause := r.Cause
	if cause.Reason = reason; cause.Error == "" {
		cause.Error = "its message could not wait any longer: " + why
	}
	r.Die(cause, now)
}

package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/retry"
)

// An Arrival is what is known of a message when it meets its job's record.
type Arrival struct {
	Handler, Key           string // as the record keeps them
	Kind                   string
	Fingerprint, EventType string
	// Start is when the message asks for its job to start, or zero.
	Start time.Time
	// Unusable is set for a wake whose body can no longer be run.
	Unusable record.Cause

	// Deadline is when the invocation ends.
	Deadline time.Time
	// TimeLeft is for the function, and TimeNeeded is how much it needs to start.
	TimeLeft, TimeNeeded time.Duration
	// HeldUntil is set behind a FIFO message that must come back.
	HeldUntil time.Time
	// BlockedBy is the key of the failed job that has stopped the FIFO group.
	BlockedBy string
	// Refusal is set once a gate has refused the job.
	Refusal record.Refusal
}

// Arrive decides what a message does about the record that it finds.
func Arrive(r record.Record, a Arrival, f Facts) Plan {
	r = r.Clone()
	me, redriven := identify(r, f)
	if r.Awaits(f.Message.Wake) { // this counts only if the plan is written
		r.Message, r.Parked = me, nil
	}
	if plan, settled := withoutRunning(&r, a, f, redriven); settled {
		return plan
	}

	wasDead, crashed := r.State == record.Dead, r.Crashed(f.Now)
	if crashed {
		recordCrash(&r, f)
	}
	if r.State == record.None || redriven && r.Unsettled() == "" {
		wasDead = false
		begin(&r, me, a, f)
	}
	if cause := causeOfDeath(r, a, f); cause.Reason != "" {
		r.Die(cause, f.Now)
	}

	plan := start(r, me, a, f)
	plan.Crashed = crashed && plan.Action != Answer
	if plan.Record.State != record.Dead {
		return plan
	}
	changed, hasRoom := plan.Record.AddDeadLetter(me)
	if wasDead {
		plan.Verdict.Outcome = DeadLetter
		if !hasRoom {
			plan.Action = Reject
		} else if !changed {
			plan.Action = Answer
		}
	}
	return plan
}

// begin starts a run. A job that was sent to start later waits until then, and its age counts from then.
func begin(r *record.Record, me record.Message, a Arrival, f Facts) {
	r.Handler, r.Kind, r.Key, r.EventType = a.Handler, a.Kind, a.Key, a.EventType
	start := f.Message.Sent
	if a.Start.After(start) {
		start = start.Add(f.Speedup.Real(a.Start.Sub(start)))
	}
	if !r.FirstSent.IsZero() && start.After(r.FirstSent) { // it is sent again, and keeps the age that it has
		r.Slept += min(start.Sub(f.Message.Sent), start.Sub(r.FirstSent))
	}
	r.Begin(me, a.Fingerprint, start, f.Now)
	if !a.Start.IsZero() {
		r.Schedule(start, f.Now)
	}
}

// identify returns the message as the record should know it, and whether it
// asks for a new run. AWS gives a redriven message a new id and time.
// LocalStack keeps both, and gives it away by a count past the queue's maximum.
func identify(r record.Record, f Facts) (me record.Message, redriven bool) {
	me, known, pastMaximum := f.receivesIn(r)
	// The clock can send a wake after its job died. Only one that was seen before has been redriven.
	sameWake := func(m record.Message) bool { return m.Wake == me.Wake }
	sentAnew := !known && (me.Wake == "" || sameWake(r.Message) || slices.ContainsFunc(r.DeadLetters, sameWake))
	switch {
	case r.State == record.Dead || r.State == record.Compensating && !r.Compensation.Rerun:
		return me, pastMaximum || sentAnew && f.Message.Sent.After(lastHeardOf(r, me))
	case r.Stalled(f.Now):
		return me, pastMaximum || sentAnew && f.Message.Sent.After(r.Due())
	}
	return me, pastMaximum && r.Message.ID == me.ID
}

// lastHeardOf returns the time before which no redrive of a dead job can have
// sent me. Compensations may be parked and woken long after the death, and SQS
// may hold two messages for one send.
func lastHeardOf(r record.Record, me record.Message) time.Time {
	if me.Wake == "" {
		return r.DiedAt
	}
	times := []time.Time{r.DiedAt, r.Started}
	for _, a := range r.History {
		times = append(times, a.Start.Add(a.Duration))
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// withoutRunning answers a message that is a conflict or a copy, or whose key is busy.
func withoutRunning(r *record.Record, a Arrival, f Facts, redriven bool) (_ Plan, settled bool) {
	// The job's own message cannot have changed, though Config.Fingerprint can.
	own := r.Message.ID == f.Message.ID || r.Sent(f.Message.Wake) && !redriven
	if own && a.Unusable.Reason == "" {
		r.Fingerprint = a.Fingerprint
	}
	var differs string
	switch {
	case r.State == record.None || r.Run == 0 || own || a.Unusable.Reason != "":
	case r.Fingerprint != a.Fingerprint:
		differs = "payload"
	case r.EventType != "" && r.EventType != a.EventType:
		differs = "event type"
	}

	// A new message may correct a dead job's payload, but another event is no correction.
	correctable := differs == "payload" && (r.EventType == "" || r.EventType == a.EventType) &&
		redriven && (r.State == record.Dead || r.Stalled(f.Now))
	switch {
	case differs != "" && !correctable:
		return conflict(*r, differs, ""), true
	case differs != "" && r.HasEffects() && !r.Amendable:
		return conflict(*r, differs, "; to correct it, first keep or clear its finished steps"), true
	case r.State == record.Cancelled:
		return answer(Verdict{Outcome: Cancelled, Way: Acknowledge, Cause: r.Cause}), true
	case r.Done() || r.Parked != nil && !redriven:
		return answer(Verdict{Outcome: Duplicate, Way: Acknowledge}), true
	case r.Leased(f.Now):
		return answer(Defer(f.forLease(r.Lease))), true
	}
	return Plan{}, false
}

func conflict(r record.Record, differs, advice string) Plan {
	return Plan{Action: Reject, Verdict: Verdict{Outcome: Dead, Way: Release, Cause: record.Cause{
		Reason: record.Conflict,
		Class:  retry.Permanent,
		Error:  fmt.Sprintf("the key %q belongs to a %s job with another %s%s", r.Key, r.State, differs, advice),
	}}}
}

// recordCrash closes an attempt whose process died. The job has waited out the
// queue's visibility timeout, so it gets no backoff.
func recordCrash(r *record.Record, f Facts) {
	cause := record.Cause{Class: retry.Crash, Step: r.Unsettled(), Error: "the process died, or could not record the attempt"}
	last := retry.Failure{Class: retry.Crash}
	switch owed := r.Owed(); {
	case r.Replaying():
		r.Replayed(false, r.Lease)
		return
	case r.State != record.Compensating:
		r.Interrupted = true
	case len(owed) > 0:
		cause.Step, last.Class = owed[0], retry.Transient
	default: // an operator has settled them
		last.Class = retry.Transient
	}
	r.Fail(cause, false, r.Lease)
	if _, more := f.policy(*r, nil).Next(r.Spend(retry.Crash, ""), last, 0); more && r.Unsettled() == "" {
		r.Wait(f.Now, time.Time{})
		return
	}
	cause.Reason = record.Exhausted
	r.Die(cause, f.Now)
}

// causeOfDeath returns the cause for which a job must die without running, if any.
func causeOfDeath(r record.Record, a Arrival, f Facts) record.Cause {
	switch {
	case r.State == record.Dead:
	case a.Unusable.Reason != "":
		return a.Unusable
	case r.State == record.Compensating:
	case r.Cancelling:
		return record.CauseOfCancel
	case f.expiredAt(r, f.Now):
		return record.Cause{Reason: record.Expired, Class: retry.Expired, Error: fmt.Sprintf("the job is older than its MaxAge of %v", f.Policy.MaxAge)}
	case a.BlockedBy != "":
		return record.Cause{Reason: record.Blocked, Error: fmt.Sprintf("%q failed before it in its FIFO group, and must succeed or be forgotten", a.BlockedBy)}
	}
	return record.Cause{}
}

// start claims the job or has it wait. One that cannot wait dies, which may
// leave compensations to start.
func start(r record.Record, me record.Message, a Arrival, f Facts) Plan {
	for r.State != record.Dead && !r.Done() {
		w, refusal := mustWait(r, a, f)
		if w.Why == "" {
			r.Claim(me, f.Now, a.Deadline)
			return Plan{Action: Claim, Record: r}
		}
		if refusal.Why != "" {
			noteWaiting(&r, w.Why, refusal.Gate, f.Now)
		}
		switch way, reason := f.wait(&r, w, refusal); {
		case way == Park:
			r.Message = me
			w.Why = underlying(w.Why, r)
			return Plan{Action: Write, Record: r, Verdict: Verdict{Outcome: Parked, Way: Park, Wait: w}}
		case reason == "" || r.Message.ID != me.ID: // a copy leaves the job to its owner
			return answer(Defer(w))
		default:
			giveUp(&r, reason, w.Why, f.Now)
			a.Refusal = record.Refusal{} // it was for the work that has now ended
		}
	}
	return write(r)
}

// Obstacle returns the wait of a message that nothing can make start, or the zero Wait.
func Obstacle(a Arrival, f Facts) Wait {
	switch {
	case !a.HeldUntil.IsZero():
		return f.Until(record.WhyHeld, a.HeldUntil)
	case a.TimeLeft <= 0:
		return f.For(record.WhyNoTime, time.Second)
	}
	return Wait{}
}

// mustWait returns why the job may not start now, or the zero Wait. If a gate
// is the cause, it also returns its refusal.
func mustWait(r record.Record, a Arrival, f Facts) (w Wait, _ record.Refusal) {
	switch w = Obstacle(a, f); {
	case w.Why != "":
	case f.Now.Before(r.NotBefore):
		w = f.Until(record.WhyEarly, r.NextAttempt)
	case a.Refusal.Why != "" && !f.MayPass(r, a.Refusal):
		return f.atGate(r, a.Refusal, time.Time{}), a.Refusal
	case f.lastChance(r):
	case f.Now.Before(r.NextAttempt):
		w = f.Until(record.WhyEarly, r.NextAttempt)
	case r.State != record.Compensating && a.TimeLeft < a.TimeNeeded:
		w = f.For(record.WhyNoTime, time.Second)
	}
	return w, record.Refusal{}
}

// TimeNeeded returns the time that must be left for a job to start after
// others: its timeout, but at most three quarters of the invocation's time for
// work, so that quick jobs with a long timeout share an invocation.
func TimeNeeded(timeout, work time.Duration) time.Duration { return min(timeout, work*3/4) }

package rules

import (
	"time"

	"github.com/sqskit/sqskit/internal/engine/record"
	"github.com/sqskit/sqskit/internal/engine/tuning"
	"github.com/sqskit/sqskit/retry"
)

const (
	longestDeferral = 15 * time.Minute
	longestHiding   = 12 * time.Hour
	// longWait is where a sleep, a postponement or a Retry-After starts to be parked.
	longWait = 5 * time.Minute
)

// For returns a wait of the given length. It lasts at least a second.
func (f Facts) For(why record.Why, length time.Duration) Wait {
	return Wait{Why: why, Until: f.Now.Add(max(f.Speedup.Real(length), time.Second)), Length: length}
}

// Until returns a wait that ends at t.
func (f Facts) Until(why record.Why, t time.Time) Wait {
	return Wait{Why: why, Until: t, Length: f.Speedup.Nominal(max(t.Sub(f.Now), 0))}
}

// OpenEnded returns a wait with no known end: half the message's age, up to 15
// minutes, times 0.5 to 1. That outlasts a two-hour outage in 30 receives.
func (f Facts) OpenEnded(why record.Why) Wait {
	first, _ := retry.Policy{Backoff: f.Policy.Backoff, Jitter: retry.NoJitter}.Next(nil, retry.Failure{Class: retry.Transient}, 0)
	halfAge := f.Speedup.Nominal(f.Now.Sub(f.Message.Sent) / 2)
	return f.For(why, time.Duration(float64(min(max(halfAge, first), longestDeferral))*(1-f.Random/2)))
}

// forLease waits for another owner. A speedup cannot shorten a lease, so a
// sped-up run looks again at doubling intervals.
func (f Facts) forLease(end time.Time) Wait {
	w := Wait{Why: record.WhyBusy, Until: end, Length: end.Sub(f.Now)}
	if look := time.Second << min(f.Message.Receives-1, 10); f.Speedup > 1 && look < w.Length {
		w.Until = f.Now.Add(look)
	}
	return w
}

// atGate returns the wait that a refusal asks for. It never ends before notBefore.
func (f Facts) atGate(r record.Record, refusal record.Refusal, notBefore time.Time) Wait {
	w := f.Until(refusal.Why, refusal.Until)
	if refusal.Why == record.WhyRate || refusal.Why == record.WhyConcurrency { // no speedup shortens these
		w.Length = f.Speedup.Real(w.Length)
	}
	if refusal.Until.IsZero() && !f.CanPark(r) {
		w = f.OpenEnded(refusal.Why)
	}
	if notBefore.After(f.Now) && notBefore.After(w.Until) {
		return f.Until(refusal.Why, notBefore)
	}
	return w
}

// MayPass reports whether the job goes on despite a gate's refusal, because
// this receive is its last chance.
func (f Facts) MayPass(r record.Record, refusal record.Refusal) bool {
	return !refusal.Firm && f.lastChance(r)
}

func (f Facts) lastChance(r record.Record) bool {
	return r.Message.ID == f.Message.ID && f.OnLastReceive(r) && !f.CanPark(r)
}

// cannotWait returns the reason why the message cannot come back at until, if any.
func (f Facts) cannotWait(r record.Record, until time.Time) record.Reason {
	if f.OnLastReceive(r) {
		return record.OutOfReceives
	}
	if f.ClockDown && until.After(f.Now.Add(longestHiding)) { // it may be parked when SQS brings it back
		until = f.Now.Add(longestHiding)
	}
	margin := tuning.RetentionMargin(f.Queue.Retention)
	if r.State == record.Compensating { // compensations may use half of it
		margin /= 2
	}
	if f.Queue.MaxReceives > 0 && f.Queue.Retention > 0 && until.After(f.Message.Sent.Add(f.Queue.Retention-margin)) {
		return record.Retention
	}
	return ""
}

// shouldPark reports whether a wait is spent in the table. One receive is kept
// spare, so that a crash or a throttle does not carry the job to the DLQ.
func (f Facts) shouldPark(r record.Record, w Wait) bool {
	long := w.Until.IsZero() || f.Speedup.Nominal(r.NotBefore.Sub(f.Now)) > longWait
	return f.CanPark(r) && (long || !f.canAfford(r, 2) || f.cannotWait(r, w.Until) != "")
}

// wait decides where the job spends w, and parks it in r if that is the table.
// It returns a reason instead if the job cannot wait. refusal is zero unless a
// gate is the cause.
func (f Facts) wait(r *record.Record, w Wait, refusal record.Refusal) (Way, record.Reason) {
	endless := w.Why == record.WhyBreaker || w.Why == record.WhyPostponed
	if endless && f.CanPark(*r) && r.WaitedFor(refusal.Opened, f.Now) > f.Speedup.Real(f.MaxWait) {
		return Release, record.WaitedTooLong
	}
	if !f.shouldPark(*r, w) {
		return Hide, f.cannotWait(*r, w.Until)
	}

	p := *f.Parkable
	p.At = w.Until
	if w.Until.IsZero() {
		p.InLine, p.At = true, r.Waiting.Since
		p.MaxWait, p.Expires = f.Speedup.Real(f.MaxWait), f.expiry(*r)
		if n := len(r.History); n > 0 && r.History[n-1].Class != "" && r.History[n-1].Start.After(p.At) {
			p.At = r.History[n-1].Start // a failed probe goes to the back, so that the next is another job
		}
	}
	r.Park(p, f.Secret)
	return Park, ""
}

// noteWaiting records what the job waits for. The time counts on while it
// waits at one gate, or is postponed again and again.
func noteWaiting(r *record.Record, why record.Why, gate record.Gate, now time.Time) {
	was := r.Waiting
	r.Waiting = record.Waiting{Why: why, Gate: gate}
	switch {
	case why == "":
	case was.Why != "" && was.Gate.Same(gate) && (was.Why == record.WhyPostponed) == (why == record.WhyPostponed):
		r.Waiting.Since = was.Since
	default:
		r.Waiting.Since = now.UTC()
	}
}

// underlying returns what a job that is not due waits for.
func underlying(why record.Why, r record.Record) record.Why {
	if why == record.WhyEarly && r.Waiting.Why != "" {
		return r.Waiting.Why
	}
	return why
}

// giveUp ends a job that has to wait and cannot. It keeps the last failure.
func giveUp(r *record.Record, reason record.Reason, why record.Why, now time.Time) {
	cause, what := r.Cause, string(underlying(why, *r))
	if gate := r.Waiting.Gate; gate.ID != "" {
		what += " at the gate " + record.HandlerOf(gate.ID)
	}
	switch cause.Reason = reason; {
	case reason == record.WaitedTooLong && cause.Error != "":
		cause.Error = "it has waited too long: " + what + "; " + cause.Error
	case reason == record.WaitedTooLong:
		cause.Error = "it has waited too long: " + what
	case cause.Error == "":
		cause.Error = "its message could not wait any longer: " + what
	}
	r.Die(cause, now)
}

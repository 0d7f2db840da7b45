package record

import (
	"slices"
	"time"

	"github.com/sqskit/sqskit/retry"
)

// Begin starts a run with fresh attempts: the first, or a redrive. History,
// finished steps and age stay. Compensations that are owed come first.
func (r *Record) Begin(m Message, fingerprint string, sent, now time.Time) {
	r.Message, r.Fingerprint, r.Amendable = m, fingerprint, false
	r.NextAttempt, r.NotBefore = now.UTC(), time.Time{}
	r.Hook = Hook{}
	r.stopWaiting()
	if r.FirstSent.IsZero() {
		r.FirstSent = sent.UTC()
	}
	if len(r.Owed()) > 0 {
		r.State, r.Compensation = Compensating, Compensation{Error: r.Compensation.Error, Rerun: true}
		return
	}
	r.restart()
}

// Schedule has a run that has just begun wait for its start, if that is ahead.
// Compensations that are owed do not wait for it.
func (r *Record) Schedule(start, now time.Time) {
	switch {
	case !start.After(now):
	case r.State == Compensating:
		r.Compensation.RerunAt = start.UTC()
	default:
		r.Wait(start, start)
		r.Waiting = Waiting{Why: WhyScheduled, Since: now.UTC()}
	}
}

func (r *Record) restart() {
	r.State, r.Attempt, r.Failures, r.Excused = Retrying, 0, nil, 0
	r.Cause, r.Compensation, r.DiedAt = Cause{}, Compensation{}, time.Time{}
	r.Run++
	for i := range r.Steps {
		r.Steps[i].Failures = nil
	}
	// Earlier letters may still be in the DLQ, but this run needs room for its own.
	r.DeadLetters = r.DeadLetters[max(len(r.DeadLetters)-maxDeadLetters/2, 0):]
}

// Claim opens an attempt, at the job or at its compensations, and makes m the
// run's message. Nobody else may write until the lease ends.
func (r *Record) Claim(m Message, now, deadline time.Time) {
	if r.State != Compensating {
		r.State = Running
		r.Attempt++
	}
	r.Message, r.Started, r.Lease = m, now.UTC(), deadline.Add(LeaseMargin).UTC()
	r.NextAttempt, r.NotBefore, r.Parked = time.Time{}, time.Time{}, nil
}

// Succeed closes the attempt and the job.
func (r *Record) Succeed(now time.Time) { r.finish(Succeeded, Cause{}, now) }

// Skip closes the job as having had nothing to do.
func (r *Record) Skip(why string, now time.Time) {
	r.finish(Skipped, Cause{Class: retry.Skip, Error: why}.Bounded(), now)
}

func (r *Record) finish(state State, c Cause, now time.Time) {
	if r.Replaying() { // it was to die, and has turned out to be done
		r.State, r.DiedAt = Running, time.Time{}
		r.DeadLetters = slices.DeleteFunc(r.DeadLetters, func(m Message) bool { return m.ID == r.Message.ID })
	}
	r.close(Attempt{}.of(c), now)
	r.State, r.Cause, r.Failures, r.NextAttempt = state, c, nil, time.Time{}
	r.Interrupted, r.Cancelling, r.Excused = false, false, 0
	r.stopWaiting()
}

// Fail closes an attempt that failed. [Record.Spend] or [Record.Refund] follows.
func (r *Record) Fail(c Cause, noEffect bool, now time.Time) {
	c = c.Bounded()
	r.close(Attempt{NoEffect: noEffect}.of(c), now)
	if r.State == Compensating { // the cause of death stays
		r.Compensation.Error = c.Error
	} else {
		r.Cause = c
	}
}

// Spend counts a failure, against a step's own count if one is named, and
// returns that count. [Record.Wait] or [Record.Die] follows.
func (r *Record) Spend(class retry.Class, step string) Failures {
	r.Excused = 0
	if r.State == Compensating {
		r.Compensation.Failures++
		return Failures{retry.Transient: r.Compensation.Failures}
	}
	failures := &r.Failures
	if step != "" {
		failures = &r.step(step).Failures
	}
	*failures = failures.Plus(class)
	return *failures
}

// Refund gives back the attempt that was just closed. [Record.Wait] or [Record.Die] follows.
func (r *Record) Refund() {
	r.History[len(r.History)-1].Uncounted = true
	if r.State != Compensating {
		r.Attempt--
	}
}

// Suspend closes an attempt that stopped in order to wait, and spends none.
// [Record.Wait] or [Record.Die] follows.
func (r *Record) Suspend(why Why, step string, noEffect bool, now time.Time) {
	r.close(Attempt{Why: why, Step: StepName(step), NoEffect: noEffect}, now)
	r.Refund()
}

// HadNoEffect reports whether every attempt so far is known to have changed nothing.
func (r Record) HadNoEffect() bool {
	complete := len(r.History) < maxHistory
	return complete && !slices.ContainsFunc(r.History, func(a Attempt) bool { return !a.NoEffect && !a.Compensation })
}

// Wait sets the time of the next attempt. It never comes before notBefore,
// even on a message's last receive.
func (r *Record) Wait(next, notBefore time.Time) {
	if r.State != Compensating {
		r.State = Retrying
	}
	r.NextAttempt, r.NotBefore = next.UTC(), notBefore.UTC()
}

// AddDeadLetter notes that m is bound for the DLQ. It reports whether the
// record changed, and whether it had room.
func (r *Record) AddDeadLetter(m Message) (changed, ok bool) {
	switch i := r.letter(m.ID); {
	case i >= 0:
		changed = r.DeadLetters[i] != m
		r.DeadLetters[i] = m
		return changed, true
	case len(r.DeadLetters) >= maxDeadLetters:
		return false, false
	}
	r.DeadLetters = append(r.DeadLetters, m)
	return true, true
}

func (a Attempt) of(c Cause) Attempt {
	a.Step, a.Class, a.Error = c.Step, c.Class, c.Error
	return a
}

// close ends the open attempt, if any, and writes it into the history, which
// keeps the first attempt and the latest ones.
func (r *Record) close(a Attempt, now time.Time) {
	if r.Started.IsZero() {
		return
	}
	if len(r.History) >= maxHistory {
		r.History = slices.Delete(r.History, 1, 2)
	}
	a.Run, a.Number, a.Compensation = r.Run, r.Attempt, r.State == Compensating
	a.Start, a.Duration = r.Started, now.Sub(r.Started)
	r.History = append(r.History, a)
	r.Started, r.Lease = time.Time{}, time.Time{}
}

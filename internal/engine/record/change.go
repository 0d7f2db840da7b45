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
	if r.FirstSent.IsZero() {
		r.FirstSent = sent.UTC()
	}
	if len(r.Owed()) > 0 {
		r.State, r.Compensation.Failures, r.Compensation.Rerun = Compensating, 0, true
		return
	}
	r.restart()
}

func (r *Record) restart() {
	r.State, r.Attempt, r.Failures = Retrying, 0, nil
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
	r.NextAttempt, r.NotBefore = time.Time{}, time.Time{}
}

// Succeed closes the attempt and the job.
func (r *Record) Succeed(now time.Time) { r.finish(Succeeded, Cause{}, now) }

// Skip closes the job as having had nothing to do.
func (r *Record) Skip(why string, now time.Time) {
	r.finish(Skipped, Cause{Class: retry.Skip, Error: why}.Bounded(), now)
}

func (r *Record) finish(state State, c Cause, now time.Time) {
	r.close(c, false, now)
	r.State, r.Cause, r.Failures, r.NextAttempt = state, c, nil, time.Time{}
}

// Fail closes the attempt as spent, against the failing step's own count if
// ownPolicy is set. It returns that count. [Record.Wait] or [Record.Die] follows.
func (r *Record) Fail(c Cause, ownPolicy bool, now time.Time) Failures {
	r.Cause = c.Bounded()
	r.close(r.Cause, false, now)
	failures := &r.Failures
	if ownPolicy {
		failures = &r.step(c.Step).Failures
	}
	*failures = failures.Plus(c.Class)
	return *failures
}

// Refund closes the attempt without spending it. [Record.Wait] or [Record.Die] follows.
func (r *Record) Refund(c Cause, now time.Time) {
	r.Cause = c.Bounded()
	r.close(r.Cause, true, now)
	r.Attempt--
}

// Wait sets the time of the next attempt. It never comes before notBefore,
// even on a message's last receive.
func (r *Record) Wait(next, notBefore time.Time) {
	if r.State != Compensating {
		r.State = Retrying
	}
	r.NextAttempt, r.NotBefore = next.UTC(), notBefore.UTC()
}

// Die ends the run. The job is compensating first if finished steps can be
// undone. Nothing is undone if a step's outcome is unknown or its result cannot
// be read, since the job may yet go on once a person has mended that.
func (r *Record) Die(c Cause, now time.Time) {
	r.State, r.Cause, r.DiedAt = Dead, c.Bounded(), now.UTC()
	r.NextAttempt, r.NotBefore = time.Time{}, time.Time{}
	r.AddDeadLetter(r.Message)
	if name := r.Unsettled(); name != "" {
		r.Cause.Reason, r.Cause.Step = UnknownOutcome, name
		return
	}
	if c.Reason == BadResult {
		return
	}
	for i, s := range r.Steps {
		if s.Status == StepDone && s.Compensable {
			r.Steps[i].Status = StepOwed
			r.State, r.NextAttempt = Compensating, now.UTC()
		}
	}
}

// Compensated closes an attempt that left no compensation owed. The job is
// dead, or starts a new run if a redrive is waiting.
func (r *Record) Compensated(now time.Time) {
	r.close(Cause{}, false, now)
	if r.Compensation.Rerun {
		r.restart()
		r.NextAttempt = now.UTC()
		return
	}
	r.Compensation = Compensation{}
	r.StopCompensating(now)
}

// CompensationFailed closes an attempt that left some compensation owed.
// [Record.Wait] or [Record.StopCompensating] follows.
func (r *Record) CompensationFailed(c Cause, counted bool, now time.Time) {
	c = c.Bounded()
	r.close(c, !counted, now)
	r.Compensation.Error = c.Error
	if counted {
		r.Compensation.Failures++
	}
}

// StopCompensating makes the job dead. What is still owed waits for a redrive.
func (r *Record) StopCompensating(now time.Time) {
	if r.Compensation.Rerun { // the redrive has failed too
		r.DiedAt, r.Compensation.Rerun = now.UTC(), false
	}
	r.State, r.NextAttempt, r.NotBefore = Dead, time.Time{}, time.Time{}
	r.AddDeadLetter(r.Message)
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

// close ends the open attempt, if any, and writes it into the history, which
// keeps the first attempt and the latest ones.
func (r *Record) close(c Cause, uncounted bool, now time.Time) {
	if r.Started.IsZero() {
		return
	}
	if len(r.History) >= maxHistory {
		r.History = slices.Delete(r.History, 1, 2)
	}
	r.History = append(r.History, Attempt{
		Run: r.Run, Number: r.Attempt, Step: c.Step, Class: c.Class, Error: c.Error,
		Start: r.Started, Duration: now.Sub(r.Started),
		Uncounted: uncounted, Compensation: r.State == Compensating,
	})
	r.Started, r.Lease = time.Time{}, time.Time{}
}
